"""Scripted quotes: a list of prices for each symbol, one step further on each `manage`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cortex_cli.adapters.common.quotes import to_quote
from cortex_cli.adapters.common.tables.text import read_json, read_text
from cortex_cli.adapters.files.quotes import by_symbol
from cortex_cli.domain.market import NoQuote, Quotes, Split
from cortex_cli.engine.ports import Clock, Document, Store


@dataclass(slots=True)
class Playhead:
    step: int | None = None


PLAYHEAD = Document("fixture-quotes", Playhead, cache=True)


class QuoteFixture:
    """The first reading takes the first price, so none is skipped. The last price of a list holds."""

    def __init__(self, path: Path, store: Store, clock: Clock, *, advance: bool) -> None:
        self._path, self._store, self._clock, self._advance = path, store, clock, advance

    def quotes(self, symbols: Collection[str]) -> Quotes:
        scripts = by_symbol(self._path, read_json(self._path, read_text(self._path)))
        with self._store.transaction() as transaction:
            playhead = transaction.edit(PLAYHEAD)
            step = playhead.step = 0 if playhead.step is None else playhead.step + self._advance
        self._advance = False
        quotes: Quotes = {}
        for symbol in symbols:
            prices = scripts.get(symbol)
            if isinstance(prices, list) and prices:
                quotes[symbol] = to_quote(
                    f"{self._path}: {symbol}", prices[min(step, len(prices) - 1)], self._clock.now()
                )
            else:
                quotes[symbol] = NoQuote(f"{self._path} has no list of prices for {symbol}")
        return quotes

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """A fixture reports none; `cortex split` does."""
        return []
