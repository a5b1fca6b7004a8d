"""Indicators over many symbols' history, at a bounded cost."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from time import monotonic

from cortex_cli.adapters.common.bars.technical import history_fault
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import DamagedState, ServiceError
from cortex_cli.domain.market import Bar
from cortex_cli.domain.signals import Scalar
from cortex_cli.engine.ports import Clock, History
from cortex_cli.indicators import PREFIX
from cortex_cli.indicators.library import LIBRARY, Indicator, Library
from cortex_cli.indicators.sandbox import Sandbox
from cortex_cli.store.disk import Disk
from cortex_cli.store.files import FileStore
from cortex_cli.strategy.cards import Enriched, Unavailable

OVERRUNS_MAX = 2
_BATCH_SECONDS = 5.0
_SECONDS_PER_SYMBOL = 0.02


@dataclass(frozen=True, slots=True)
class IndicatorReading:
    value: float | bool | Unavailable
    last_bar: date | None = None
    printed: str = ""
    code_failed: bool = False
    """Whether the indicator's code failed, rather than its prices being missing."""


class Runner:
    """An indicator that keeps using up its time or memory is not run again for as long as this object lives."""

    def __init__(self, history: History) -> None:
        self._history, self._sandbox = history, Sandbox()
        self._overruns: defaultdict[str, list[str]] = defaultdict(list)

    def read(self, indicator: Indicator, symbols: Collection[str], today: date) -> dict[str, IndicatorReading]:
        history = self._history.bars(symbols, indicator.bars, today)
        deadline = monotonic() + _BATCH_SECONDS + _SECONDS_PER_SYMBOL * len(symbols)
        return {symbol: self._read(indicator, symbol, history.get(symbol, []), today, deadline) for symbol in symbols}

    def _read(self, indicator: Indicator, symbol: str, bars: list[Bar], today: date, until: float) -> IndicatorReading:
        if fault := history_fault(self._history, symbol, bars, indicator.bars, today):
            return IndicatorReading(fault)
        if len(bars) < indicator.bars:
            return IndicatorReading(Unavailable(f"it needs {indicator.bars} daily bars, and there are {len(bars)}"))
        overruns, last, printed = self._overruns[indicator.name], bars[-1].day, ""
        if len(overruns) >= OVERRUNS_MAX:
            reason = f"not run, after {OVERRUNS_MAX} runs over a limit: {overruns[-1]}"
        elif monotonic() > until:
            reason = f"not run: {indicator.name}.py is too slow for this many symbols"
        elif (result := self._sandbox.compute(indicator.source, bars, today)).error:
            reason, printed = result.problem(indicator.name), result.printed
            if result.exhausted:
                overruns.append(reason)
        else:
            value = Unavailable(f"{indicator.name}.py returned None") if result.value is None else result.value
            return IndicatorReading(value, last, result.printed)
        return IndicatorReading(Unavailable(reason, failed=True), last, printed, code_failed=True)


class IndicatorFields:
    """`ind.*` for rule cards. The installed ones are read once, so an install does not change a running replay."""

    def __init__(self, home_folder: Path, history: History, clock: Clock) -> None:
        self._state, self._clock, self._runner = home_folder / "state", clock, Runner(history)

    @cached_property
    def _library(self) -> Library:
        try:
            return FileStore(Disk(self._state)).read(LIBRARY)
        except DamagedState as error:
            raise ServiceError(error.message) from None

    def fields(self, symbols: Collection[str], names: Collection[str]) -> Mapping[str, Enriched]:
        found: dict[str, dict[str, Scalar | Unavailable]] = {symbol: {} for symbol in symbols}
        today, installed = trading_date(self._clock.now()), self._library.indicators
        # The longest history is asked for first, so that a cache can serve the others.
        for name in sorted(names, key=lambda name: -getattr(installed.get(name.removeprefix(PREFIX)), "bars", 0)):
            if indicator := installed.get(name.removeprefix(PREFIX)):
                for symbol, reading in self._runner.read(indicator, symbols, today).items():
                    found[symbol][name] = reading.value
            else:
                missing = Unavailable(self._library.missing(name.removeprefix(PREFIX)), failed=True)
                for values in found.values():
                    values[name] = missing
        return found
