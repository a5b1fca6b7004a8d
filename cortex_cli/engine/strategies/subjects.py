"""Reading what expressions need for some symbols, outside the state lock."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.fields import DAYS_TO_EARNINGS, ENRICHED, SECTOR
from cortex_cli.domain.signals import Signal
from cortex_cli.engine.admission import age_minutes
from cortex_cli.engine.context import Engine
from cortex_cli.strategy.cards import Enriched, Unavailable, Value, field_of_signals
from cortex_cli.strategy.chart import Chart
from cortex_cli.strategy.expressions.evaluation import Live, Subject, terms
from cortex_cli.strategy.expressions.parsing import Expression

_OF_A_COMPANY = (SECTOR, DAYS_TO_EARNINGS)
_NAMED_MAX = 5
_NONE = frozenset[str]()


class Subjects:
    """Raises ServiceError if the bars cannot be read. Bars that stop before yesterday count as none.

    A field that fails is unknown, and `faults` has the cause by symbol. If it fails for all of them that is an error
    too, except for `selling`: the rest of a rule must still be able to sell.
    """

    def __init__(
        self,
        engine: Engine,
        symbols: Collection[str],
        expressions: Sequence[Expression],
        *,
        with_sector: bool = False,
        selling: bool = False,
    ) -> None:
        self._engine, self._now = engine, engine.clock.now()
        self.day = trading_date(self._now)
        self.eve = engine.profile.calendar.previous_trading_day(self.day)
        self._count, others, names = 0, _NONE, frozenset({SECTOR}) if with_sector else _NONE
        for each in expressions:
            self._count = max(self._count, each.bars_needed)
            others |= each.other_symbols
            names |= each.fields
        self._others = sorted(others) if symbols else []
        self._charts = self._read_charts([*symbols, *self._others]) if self._count and symbols else {}
        self._fields: dict[str, dict[str, Value]] = {symbol: {} for symbol in symbols}
        self.faults: dict[str, str] = {}
        if names and symbols:
            wanted = sorted(name for name in names if name in _OF_A_COMPANY or name.startswith(ENRICHED))
            self._read_fields(wanted, selling=selling)

    def _read_charts(self, symbols: list[str]) -> dict[str, Chart]:
        assert self._engine.data is not None
        charts = self._engine.data.charts(dict.fromkeys(symbols), self._count, self.day)
        return {symbol: chart for symbol, chart in charts.items() if chart.last_day_before(self.day) == self.eve}

    def _read_fields(self, names: list[str], *, selling: bool) -> None:
        for group in dict.fromkeys(name.partition(".")[0] for name in names):
            assert self._engine.data is not None
            own = [each for each in names if each.partition(".")[0] == group]
            found = self._engine.data.fields(self._fields, own)
            for failed in filter(None, (_failures(name, found) for name in own)):
                problem = f"{group}: {next(iter(failed.values()))}"
                if not selling and len(failed) == len(found):
                    raise ServiceError(problem)
                if not selling and group not in _OF_A_COMPANY:
                    self._engine.degrade(f"{problem} (unknown for {listed(list(failed))})")
                self.faults |= failed
            for symbol, values in found.items():
                self._fields[symbol] |= {key: each for key, each in values.items() if not isinstance(each, Unavailable)}

    def without_bars(self) -> list[str]:
        return [symbol for symbol in self._fields if symbol not in self._charts] if self._count else []

    def others_without_bars(self) -> list[str]:
        return [symbol for symbol in self._others if symbol not in self._charts]

    def why_no_bars(self, symbols: list[str]) -> str:
        """Of these symbols that have none, with the cause for the first."""
        assert self._engine.data is not None
        cause = self._engine.data.why_no_chart(symbols[0], self._count, self.day)
        return f"there are no daily bars up to {self.eve} for {listed(symbols)}" + (f": {cause}" if cause else "")

    def close(self, symbol: str) -> float | None:
        chart = self._charts.get(symbol)
        return chart.closes[bisect_left(chart.days, self.day) - 1] if chart else None

    def sector(self, symbol: str) -> str | None:
        return str(sector) if (sector := self._fields[symbol].get(SECTOR)) else None

    def of(self, symbol: str, signals: Sequence[Signal] = ()) -> Subject:
        """A signal's fields are those of the first of `signals`."""
        fields = self._fields[symbol]
        if not signals:
            return Subject(symbol, self.day, self._charts, fields.get)
        age = partial(age_minutes, self._engine.profile, self._now)

        def field(name: str) -> Value:
            if name in fields or name.startswith(ENRICHED):
                return fields.get(name)
            return field_of_signals(list(signals), name, age)

        return Subject(symbol, self.day, self._charts, field)

    def evidence(self, expression: Expression | None, subject: Subject) -> str:
        """The expression, and the figures in it that are known before the open. A replay shows them nowhere."""
        if expression is None:
            return ""
        if self._engine.focus:
            return expression.one_line
        text, figures = expression.one_line, terms(expression, subject, Live())
        shown = ", ".join(f"{each.text} is {_figure(each.value)}" for each in figures if isinstance(each.value, float))
        return f"{text} ({shown})" if shown else text


def listed(symbols: list[str]) -> str:
    more = f" and {len(symbols) - _NAMED_MAX} more" if len(symbols) > _NAMED_MAX else ""
    return ", ".join(symbols[:_NAMED_MAX]) + more


def _failures(name: str, found: Mapping[str, Enriched]) -> dict[str, str]:
    values = ((symbol, fields.get(name)) for symbol, fields in found.items())
    return {symbol: value.reason for symbol, value in values if isinstance(value, Unavailable) and value.failed}


def _figure(value: float) -> str:
    """Six digits, or all of a large number such as a volume, which would otherwise get an exponent."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
