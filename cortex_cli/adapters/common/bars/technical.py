"""`ta.*` for rule cards, from any provider's bars."""

from collections.abc import Collection, Mapping
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Protocol, runtime_checkable

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote, Quote
from cortex_cli.domain.times import duration
from cortex_cli.engine.ports import Clock, History, Prices
from cortex_cli.strategy.cards import Enriched, Unavailable
from cortex_cli.strategy.indicators import bars_needed, indicator, needs_price

HISTORY_AGE_MAX = timedelta(days=7)
"""The longest that the exchange has been shut in modern times, from one session to the next."""


@runtime_checkable
class ReportsBadBars(Protocol):
    """A history, such as price files, that can say why a symbol's bars between two days are unusable."""

    def fault(self, symbol: str, since: date, before: date, /) -> str | None: ...


@lru_cache(maxsize=16)
def holes_in(days: tuple[date, ...]) -> list[tuple[date, date]]:
    """Each pair of neighbouring days that are too far apart for the exchange to have been shut in between."""
    return [(day, later) for day, later in pairwise(days) if later - day > HISTORY_AGE_MAX]


def history_fault(history: History, symbol: str, bars: list[Bar], count: int, today: date) -> Unavailable | None:
    """Why the last `count` bars are unusable (damaged, absent or stale), or None if they are fine."""
    if isinstance(history, ReportsBadBars):
        since = bars[-count].day if len(bars) >= count else date.min
        if fault := history.fault(symbol, since, today):
            return Unavailable(fault, failed=True)
    if not bars:
        return Unavailable(f"there are no daily bars for {symbol}")
    if today - bars[-1].day > HISTORY_AGE_MAX:
        return Unavailable(f"the daily bars are stale: the last is from {bars[-1].day}")
    return None


class TechnicalFields:
    def __init__(self, history: History, prices: Prices, clock: Clock, age_max: timedelta) -> None:
        self._history, self._prices, self._clock, self._age_max = history, prices, clock, age_max

    def fields(self, symbols: Collection[str], names: Collection[str]) -> Mapping[str, Enriched]:
        if not (symbols and names):
            return {}
        today = trading_date(self._clock.now())
        history = self._history.bars(symbols, max(map(bars_needed, names)), today)
        wants_prices = history and any(map(needs_price, names))
        prices = self._current_prices(list(history)) if wants_prices else {}
        found: dict[str, Enriched] = {}
        for symbol in symbols:
            bars = history.get(symbol, [])
            found[symbol] = {
                name: history_fault(self._history, symbol, bars, bars_needed(name), today)
                or indicator(name, bars, prices.get(symbol))
                for name in names
            }
        return found

    def _current_prices(self, symbols: list[str]) -> dict[str, float | Unavailable]:
        """Each symbol's price, or why it has none. It does not raise, so fields that need no price still work."""
        try:
            quotes = self._prices.quotes(symbols)
        except ServiceError as error:
            return dict.fromkeys(symbols, Unavailable(error.message, failed=True))
        now = self._clock.now()
        return {symbol: self._price(quote, now) for symbol, quote in quotes.items()}

    def _price(self, quote: Quote | NoQuote, now: datetime) -> float | Unavailable:
        if isinstance(quote, NoQuote):
            return Unavailable(quote.reason)
        if now - quote.as_of > self._age_max:
            return Unavailable(f"the quote is stale: {duration(now - quote.as_of)} old")
        if quote.as_of - now > self._age_max:
            return Unavailable(f"the quote is dated {duration(quote.as_of - now)} in the future")
        return float(quote.price)
