"""Each symbol's bars, lined up with the sessions of a replay. The runs of a sweep share one."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import date
from functools import cached_property, lru_cache
from itertools import compress, count, pairwise, repeat
from math import inf
from operator import ge, le
from typing import TypeVar

from cortex_cli.adapters.files.charts import FileCharts
from cortex_cli.domain.calendar import Calendar
from cortex_cli.replay.bar_path import Path
from cortex_cli.strategy.chart import NO_CHART, Chart

T = TypeVar("T")

_NO_BAR = -1


class Rows:
    """Where the bar of each of some days is in a chart."""

    def __init__(self, in_chart: Sequence[date], wanted: Sequence[date]) -> None:
        row_of = dict(zip(in_chart, count()))
        self.rows = [row_of.get(day, _NO_BAR) for day in wanted]
        self.missing = [index for index, row in enumerate(self.rows) if row == _NO_BAR]
        self._are_in_a_run = not self.missing and self.rows[-1] - self.rows[0] == len(self.rows) - 1

    def pick(self, column: Sequence[T], filler: T) -> Sequence[T]:
        """The column's value for each day. `filler` stands for a missing bar."""
        if self._are_in_a_run:
            return column[self.rows[0] : self.rows[-1] + 1]
        return [filler if row == _NO_BAR else column[row] for row in self.rows]


class Track:
    """One symbol's bars by the index of their session. `eves` has the bar that each open looks back on."""

    def __init__(self, chart: Chart, days: Rows, eves: Rows) -> None:
        self.chart, self.eves, self._days = chart, eves, days

    def path(self, index: int) -> Path | None:
        chart, row = self.chart, self._days.rows[index]
        return None if row == _NO_BAR else (chart.opens[row], chart.lows[row], chart.highs[row], chart.closes[row])

    @cached_property
    def closes(self) -> Sequence[float]:
        """A session without a bar has the close before it."""
        closes, last = self._days.pick(self.chart.closes, 0.0), 0.0
        return [last := close or last for close in closes] if self._days.missing else closes

    @cached_property
    def _lows(self) -> Sequence[float]:
        return self._extremes(self.chart.lows, min, le, inf)

    @cached_property
    def _highs(self) -> Sequence[float]:
        return self._extremes(self.chart.highs, max, ge, -inf)

    def _extremes(
        self, column: Sequence[float], pick: Callable[..., float], is_past: Callable[..., bool], filler: float
    ) -> Sequence[float]:
        """A faulty bar may open or close outside its own range."""
        others = self.chart.opens, self.chart.closes
        is_sound = all(all(map(is_past, column, each)) for each in others)
        return self._days.pick(column if is_sound else list(map(pick, column, *others)), filler)

    def first_outside(self, floor: float, ceiling: float, start: int, end: int) -> int:
        """The first session from `start` in which a price is not between the two, or `end` if none before it is."""
        if ceiling < inf:
            end = next(compress(count(start), map(le, repeat(ceiling), self._highs[start:end])), end)
        return next(compress(count(start), map(ge, repeat(floor), self._lows[start:end])), end)

    @cached_property
    def _last_bars(self) -> list[int]:
        missing = self._days.missing
        return [*(index - 1 for before, index in pairwise([-1, *missing]) if before < index - 1), len(self._days.rows)]

    def next_last_bar(self, start: int) -> int:
        """The first session from `start` that has a bar while the next has none, or one past the last session."""
        return self._last_bars[bisect_left(self._last_bars, start)]


class Timeline:
    def __init__(self, charts: FileCharts, calendar: Calendar, days: tuple[date, ...]) -> None:
        self.charts, self.days = charts, days
        self._eves = (calendar.previous_trading_day(days[0]), *days[:-1])
        self._rows: dict[Sequence[date], tuple[Rows, Rows]] = {}
        self._tracks: dict[str, Track] = {}

    def track(self, symbol: str) -> Track:
        if symbol not in self._tracks:
            chart = self.charts.chart(symbol) or NO_CHART
            if chart.days not in self._rows:  # Most files of a folder have the same days.
                self._rows[chart.days] = Rows(chart.days, self.days), Rows(chart.days, self._eves)
            self._tracks[symbol] = Track(chart, *self._rows[chart.days])
        return self._tracks[symbol]

    def unreadable(self, symbol: str, bars: int) -> list[int]:
        """The sessions at whose open the engine refuses the symbol's last `bars` bars, as late or as having a gap."""
        late = self.track(symbol).eves.missing
        if not self.charts.gaps(symbol):
            return late
        return late + [index for index, day in enumerate(self.days) if self.charts.fault(symbol, bars, day)]


timeline_of = lru_cache(maxsize=32)(Timeline)
