"""Scripted quotes: a list of prices for each symbol, one step further on each `manage`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cortex_cli.adapters.common.quotes import to_quote
from cortex_cli.adapters.files.quotes import read_by_symbol
from cortex_cli.domain.market import NoQuote, Quotes, Split
from cortex_cli.engine.ports import Clock, Document, Store


@dataclass(slots=True)
class FixtureStep:
    step: int | None = None


FIXTURE_STEP = Document("fixture-quotes", FixtureStep, cache=True)


class QuoteFixture:
    """Starts at the first price of each list, and stays at the last one once it is reached."""

    def __init__(self, path: Path, store: Store, clock: Clock, *, advance: bool) -> None:
        self._path, self._store, self._clock, self._advance = path, store, clock, advance

    def quotes(self, symbols: Collection[str]) -> Quotes:
        scripts = read_by_symbol(self._path)
        with self._store.transaction() as transaction:
            stored = transaction.edit(FIXTURE_STEP)
            step = stored.step = 0 if stored.step is None else stored.step + self._advance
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
