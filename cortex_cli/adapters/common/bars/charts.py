"""Charts from a service's daily bars, each symbol fetched once a day."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple, Protocol

from cortex_cli.adapters.common.bars.remote import PartlyRead
from cortex_cli.adapters.common.bars.technical import holes_in
from cortex_cli.adapters.common.daily import DayCache, Pace
from cortex_cli.adapters.common.side_by_side import batches
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar
from cortex_cli.engine.ports import Clock, History
from cortex_cli.profile.schema import Profile
from cortex_cli.strategy.chart import Chart, chart_of


class BatchedHistory(History, Protocol):
    def symbols_per_call(self, count: int) -> int: ...


class _Fetched(NamedTuple):
    """`chart` is None for a symbol that the service has no bars of. `at` is in Unix seconds."""

    at: float
    asked: int
    chart: Chart | None


class RemoteCharts:
    """What was read before a failure is kept, so a universe too long for one tick is finished over several."""

    remote = True

    def __init__(
        self, history: BatchedHistory, cache: Callable[[date], DayCache], pace: Pace, clock: Clock, profile: Profile
    ) -> None:
        self._history, self._cache, self._pace, self._clock, self._profile = history, cache, pace, clock, profile
        self._known: dict[tuple[str, date], _Fetched] = {}

    def charts(self, symbols: Collection[str], count: int, before: date) -> dict[str, Chart]:
        """A symbol that lacks the last session's bar is asked for again after `cacheMinutes`, in case it was late."""
        count, eve = max(count, 1), self._profile.calendar.previous_trading_day(before)
        retry_up_to = self._clock.now().timestamp() - float(self._profile.enrichment.ta.cache_minutes) * 60
        missing, late = [], []
        for symbol in symbols:
            known = self._known.get((symbol, before)) or self._load(symbol, before)
            if known is None or known.asked < count:
                missing.append(symbol)
            elif known.at <= retry_up_to and not (known.chart and known.chart.days[-1] >= eve):
                late.append(symbol)
        self._fetch(missing, count, before)
        with suppress(ServiceError):
            self._fetch(late, count, before)
        found = {symbol: self._known[symbol, before].chart for symbol in symbols}
        return {symbol: chart for symbol, chart in found.items() if chart and not holes_in(tuple(chart.days[-count:]))}

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        """The History port, for a universe's `ta.*` and `ind.*` fields."""
        return {symbol: _last_bars(chart, count) for symbol, chart in self.charts(symbols, count, before).items()}

    def _fetch(self, symbols: list[str], count: int, before: date) -> None:
        size = self._history.symbols_per_call(count)
        for number, batch in enumerate(batches(symbols, size)):
            self._pace.wait(f"the bars of {len(symbols) - number * size} symbol(s)")
            try:
                answered = self._history.bars(batch, count, before)
            except PartlyRead as error:
                self._keep(error.answered, count, before)
                raise
            self._keep({symbol: answered.get(symbol, []) for symbol in batch}, count, before)

    def _keep(self, answered: dict[str, list[Bar]], count: int, before: date) -> None:
        at, cache = self._clock.now().timestamp(), self._cache(before)
        for symbol, bars in answered.items():
            chart = chart_of(bars) if bars else None
            self._known[symbol, before] = _Fetched(at, count, chart)
            figures = [chart.opens, chart.highs, chart.lows, chart.closes, chart.volumes] if chart else []
            cache.put(symbol, [at, count, [bar.day.isoformat() for bar in bars], *figures])

    def _load(self, symbol: str, before: date) -> _Fetched | None:
        with suppress(TypeError, ValueError):
            at, count, days, *figures = self._cache(before).get(symbol)
            chart = Chart(list(map(date.fromisoformat, days)), *figures) if days else None
            self._known[symbol, before] = _Fetched(float(at), int(count), chart)
        return self._known.get((symbol, before))


def _last_bars(chart: Chart, count: int) -> list[Bar]:
    bars = []
    for at in range(max(0, len(chart.days) - count), len(chart.days)):
        prices, volume = (chart.opens[at], chart.highs[at], chart.lows[at], chart.closes[at]), chart.volumes[at]
        opening, high, low, close = map(Decimal, map(repr, prices))
        bars.append(Bar(chart.days[at], opening, high, low, close, None if volume is None else int(volume)))
    return bars
