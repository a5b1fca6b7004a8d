"""`ind.*` for rule cards."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import DamagedState, ServiceError
from cortex_cli.domain.signals import Scalar
from cortex_cli.engine.ports import Clock, History
from cortex_cli.indicators import PREFIX
from cortex_cli.indicators.library import LIBRARY, Library
from cortex_cli.indicators.runner import Runner
from cortex_cli.indicators.sandbox import Sandbox
from cortex_cli.store.disk import Disk
from cortex_cli.store.files import FileStore
from cortex_cli.strategy.cards import Enriched, Unavailable


class IndicatorFields:
    """The installed indicators are read once, so an install does not change a replay that is under way."""

    def __init__(self, home_folder: Path, history: History, clock: Clock) -> None:
        self._state, self._clock, self._runner = home_folder / "state", clock, Runner(history, Sandbox())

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
