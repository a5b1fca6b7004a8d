"""A remote provider's bars, kept on disk between ticks."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

from pydantic import AwareDatetime

from cortex_cli.adapters.common.bars.remote import PartlyRead
from cortex_cli.domain.errors import Busy
from cortex_cli.domain.market import Bar
from cortex_cli.engine.ports import Clock, Document, History, Store

SHORT_BARS = 61
"""The most that the ATR stop asks for. Short histories have a file of their own, so `manage` never reads long ones."""
SYMBOLS_MAX = 1000
CHARACTERS_MAX = 4 << 20


@dataclass(slots=True)
class CachedBars:
    """One symbol's bars. `rows` is a single string, parsed only when asked for, and empty for an unknown symbol."""

    fetched_at: AwareDatetime
    before: date
    count: int
    rows: str


@dataclass(slots=True)
class BarCache:
    symbols: dict[str, CachedBars] = field(default_factory=dict)


class CachedHistory:
    remote = True

    def __init__(self, inner: History, provider: str, store: Store, clock: Clock, cache_minutes: Decimal) -> None:
        self._inner, self._provider, self._store, self._clock = inner, provider, store, clock
        self._life = timedelta(minutes=float(cache_minutes))

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        if not self._life or count < 1:
            return self._inner.bars(symbols, count, before)
        document = Document(f"bars-{self._provider}-{'short' if count <= SHORT_BARS else 'long'}", BarCache, cache=True)
        cached = self._store.read(document).symbols
        found: dict[str, list[Bar]] = {}
        for symbol in symbols:
            entry = cached.get(symbol)
            if entry and entry.count >= count and self._is_fresh(entry, before):
                with suppress(ValueError, ArithmeticError):
                    found[symbol] = [_decode(row) for row in entry.rows.split()[-count:]]
        if missing := [symbol for symbol in symbols if symbol not in found]:
            try:
                found |= self._inner.bars(missing, count, before)
            except PartlyRead as error:
                # Keep what was read, so that a list too long for the call budget is finished over several ticks.
                self._keep(document, error.answered, count, before)
                raise
            self._keep(document, {symbol: found.get(symbol, []) for symbol in missing}, count, before)
        return {symbol: bars for symbol, bars in found.items() if bars}

    def _is_fresh(self, entry: CachedBars, before: date) -> bool:
        return entry.before == before and timedelta() <= self._clock.now() - entry.fetched_at < self._life

    def _keep(self, document: Document[BarCache], bars: dict[str, list[Bar]], count: int, before: date) -> None:
        """Save `bars`, dropping the oldest entries that do not fit. Nothing is saved if the store is locked."""
        now = self._clock.now()
        fetched = {name: CachedBars(now, before, count, " ".join(map(_encode, days))) for name, days in bars.items()}
        with suppress(Busy), self._store.transaction() as transaction:
            cache, room = transaction.edit(document), CHARACTERS_MAX
            entries = sorted((cache.symbols | fetched).items(), key=lambda pair: pair[1].fetched_at, reverse=True)
            cache.symbols = {}
            for symbol, entry in entries[:SYMBOLS_MAX]:
                if self._is_fresh(entry, before) and len(entry.rows) <= room:
                    cache.symbols[symbol] = entry
                    room -= len(entry.rows)


def _encode(bar: Bar) -> str:
    return ",".join("" if value is None else str(value) for value in bar)


def _decode(row: str) -> Bar:
    day, opening, high, low, close, volume = row.split(",")
    prices = Decimal(opening), Decimal(high), Decimal(low), Decimal(close)
    return Bar(date.fromisoformat(day), *prices, int(volume) if volume else None)
