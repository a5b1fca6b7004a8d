"""One symbol's daily bars, in columns of floats."""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from cortex_cli.domain.market import Bar

PRICE_MIN, PRICE_MAX = 1e-9, 1e12


@dataclass(slots=True)
class Series:
    """`days` ascend. `problems` describes each row left out; `gaps` has those that lost a bar, by the nearest day."""

    days: list[date]
    opens: list[float]
    highs: list[float]
    lows: list[float]
    closes: list[float]
    volumes: list[int | None]
    problems: list[str] = field(default_factory=list)
    gaps: dict[date, str] = field(default_factory=dict)
    _bars: dict[int, Bar] = field(default_factory=dict, repr=False, compare=False)

    def bar(self, index: int) -> Bar:
        """The bar in exact decimals. `repr` gives back the number in the file, for up to 15 digits."""
        if index not in self._bars:
            prices = self.opens[index], self.highs[index], self.lows[index], self.closes[index]
            opening, high, low, close = map(Decimal, map(repr, prices))
            self._bars[index] = Bar(self.days[index], opening, high, low, close, self.volumes[index])
        return self._bars[index]

    def last(self, count: int, before: date) -> list[Bar]:
        end = bisect_left(self.days, before)
        return [self.bar(index) for index in range(max(0, end - count), end)]
