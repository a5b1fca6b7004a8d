"""One bullish signal for each symbol each day, so that chart rules need no feed."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.engine.ports import Poll
from cortex_cli.profile.sources import WatchlistSource


class Watchlist:
    def __init__(self, settings: WatchlistSource) -> None:
        self.name, self._settings = settings.label, settings

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        """Return the signals on the day's first poll, and again if the list of symbols changes."""
        day, symbols, strength = trading_date(now).isoformat(), self._settings.symbols, float(self._settings.strength)
        poll = Poll(cursor={"day": day, "symbols": symbols})
        if poll.cursor != cursor:
            poll.batches["today"] = [
                Signal(f"{symbol} {day}", self.name, symbol, Direction.BULLISH, now, "watchlist", strength)
                for symbol in symbols
            ]
        return poll
