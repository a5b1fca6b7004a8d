"""One indicator over many symbols' history, at a bounded cost."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from time import monotonic

from cortex_cli.adapters.common.bars.technical import history_fault
from cortex_cli.domain.market import Bar
from cortex_cli.engine.ports import History
from cortex_cli.indicators.library import Indicator
from cortex_cli.indicators.sandbox import Sandbox
from cortex_cli.strategy.cards import Unavailable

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

    def __init__(self, history: History, sandbox: Sandbox) -> None:
        self._history, self._sandbox = history, sandbox
        self._overruns: defaultdict[str, list[str]] = defaultdict(list)

    def read(self, indicator: Indicator, symbols: Collection[str], today: date) -> dict[str, IndicatorReading]:
        history = self._history.bars(symbols, indicator.bars, today)
        deadline = monotonic() + _BATCH_SECONDS + _SECONDS_PER_SYMBOL * len(symbols)
        readings = {}
        for symbol in symbols:
            bars = history.get(symbol, [])
            missing = self._missing_history(symbol, bars, indicator.bars, today)
            readings[symbol] = IndicatorReading(missing) if missing else self._compute(indicator, bars, today, deadline)
        return readings

    def _compute(self, indicator: Indicator, bars: list[Bar], today: date, deadline: float) -> IndicatorReading:
        overruns, last = self._overruns[indicator.name], bars[-1].day
        if len(overruns) >= OVERRUNS_MAX:
            reason = f"not run, after {OVERRUNS_MAX} runs over a limit: {overruns[-1]}"
            return IndicatorReading(Unavailable(reason, failed=True), last, code_failed=True)
        if monotonic() > deadline:
            reason = f"not run: {indicator.name}.py is too slow for this many symbols"
            return IndicatorReading(Unavailable(reason, failed=True), last, code_failed=True)
        result = self._sandbox.compute(indicator.source, bars, today)
        if result.error:
            problem = result.problem(indicator.name)
            if result.exhausted:
                overruns.append(problem)
            return IndicatorReading(Unavailable(problem, failed=True), last, result.printed, code_failed=True)
        value = Unavailable(f"{indicator.name}.py returned None") if result.value is None else result.value
        return IndicatorReading(value, last, result.printed)

    def _missing_history(self, symbol: str, bars: list[Bar], count: int, today: date) -> Unavailable | None:
        if fault := history_fault(self._history, symbol, bars, count, today):
            return fault
        return Unavailable(f"it needs {count} daily bars, and there are {len(bars)}") if len(bars) < count else None
