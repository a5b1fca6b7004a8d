"""The ports that a replay's engine is handed."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.adapters.feeds.watchlist import Watchlist
from cortex_cli.adapters.files.bars import BarFiles
from cortex_cli.domain.market import NoQuote, Quote, Quotes, Split
from cortex_cli.domain.signals import Signal
from cortex_cli.engine.ports import BadRow, Poll
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import WatchlistSource
from cortex_cli.replay.inputs import Arrival

OPEN, LOW, HIGH, CLOSE = range(4)
Path = tuple[float, float, float, float]
"""A day's prices in the order that they are walked."""


class BarPrices:
    """Quotes at one point of the day's path, or at a level that a position meets on the way there."""

    def __init__(self, bars: BarFiles, clock: SetClock) -> None:
        self._bars, self._clock = bars, clock
        self._paths: dict[str, dict[date, Path]] = {}
        self.day, self.point = date.min, OPEN
        self.levels: dict[str, Decimal] = {}

    def paths(self, symbol: str) -> dict[date, Path]:
        if symbol not in self._paths:
            series = self._bars.series(symbol)
            columns = zip(series.opens, series.lows, series.highs, series.closes, strict=True) if series else ()
            self._paths[symbol] = dict(zip(series.days if series else (), columns, strict=True))
        return self._paths[symbol]

    def quotes(self, symbols: Collection[str]) -> Quotes:
        quotes: Quotes = {}
        for symbol in symbols:
            if path := self.paths(symbol).get(self.day):
                quotes[symbol] = Quote(self.levels.get(symbol) or Decimal(repr(path[self.point])), self._clock.moment)
            else:
                quotes[symbol] = NoQuote(f"there is no bar for {self.day}")
        return quotes

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """The bars are taken to be adjusted."""
        return []


class ReplaySources:
    """Hands each signal over at the first poll after its arrival."""

    def __init__(self, profile: Profile, arrivals: list[Arrival], *, watching: bool) -> None:
        self._waiting = arrivals[::-1]
        self._names = {*(source.label for source in profile.sources), *(each.signal.source for each in arrivals)}
        self._watchlists = [
            Watchlist(each) for each in profile.sources if watching and isinstance(each, WatchlistSource)
        ]

    def has_news(self, now: datetime) -> bool:
        return bool(self._watchlists or (self._waiting and self._waiting[-1].at <= now))

    def poll(self, cursors: Mapping[str, Mapping[str, Any]], now: datetime) -> dict[str, Poll]:
        due: dict[str, list[Signal | BadRow]] = {name: [] for name in sorted(self._names)}
        while self._waiting and self._waiting[-1].at <= now:
            signal = self._waiting.pop().signal
            due[signal.source].append(signal)
        polls = {name: Poll({"due": rows} if rows else {}) for name, rows in due.items()}
        return polls | {each.name: each.poll(cursors.get(each.name, {}), now) for each in self._watchlists}
