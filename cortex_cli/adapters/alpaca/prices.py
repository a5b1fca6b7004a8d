"""Quotes, corporate actions and daily bars from Alpaca's market data."""

from collections.abc import Callable, Collection
from datetime import date, datetime, time, timedelta
from typing import Any

from cortex_cli.adapters.alpaca.actions import read_actions
from cortex_cli.adapters.alpaca.api import AlpacaApi, AlpacaError, Params, unreadable
from cortex_cli.adapters.alpaca.rows import AlpacaBar, AlpacaSnapshot
from cortex_cli.adapters.common.bars.remote import calendar_days, last_bars
from cortex_cli.adapters.common.quotes import choose_price, quote_in_batches, quote_or_none
from cortex_cli.adapters.common.side_by_side import batches
from cortex_cli.domain.calendar import NEW_YORK
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes
from cortex_cli.domain.times import rfc3339

BATCH_SYMBOLS = 100
PAGE_BARS = 10_000
HALVINGS_MAX = 24
FREE_PLAN_DELAY = timedelta(minutes=16)
"""The free plan may read all exchanges' history only when it is more than 15 minutes old."""
PROCESSED_EARLY_MAX = timedelta(days=7)
PROCESSED_LATE_MAX = timedelta(days=75)
"""Corporate actions are selected by the day they are processed. For a dividend that is its pay date."""


class AlpacaPrices:
    remote = True

    def __init__(self, api: AlpacaApi, age_max: timedelta) -> None:
        self.api, self.age_max = api, age_max

    def quotes(self, symbols: Collection[str]) -> Quotes:
        return quote_in_batches("Alpaca", self._quotes, symbols, BATCH_SYMBOLS)

    def _quotes(self, symbols: list[str]) -> Quotes:
        snapshots: dict[str, Any] = {}
        refused = _in_batches(
            symbols, lambda batch: snapshots.update(self.api.data("/v2/stocks/snapshots", {"symbols": batch}))
        )
        now = self.api.clock.now()
        return {
            symbol: NoQuote(refused[symbol].message) if symbol in refused else self._price(snapshots.get(symbol), now)
            for symbol in symbols
        }

    def actions(self, symbols: Collection[str], since: date, until: date) -> list[CorporateAction]:
        params: Params = {
            "start": (since - PROCESSED_EARLY_MAX).isoformat(),
            "end": (until + PROCESSED_LATE_MAX).isoformat(),
            "limit": 1000,
        }
        rows = self._rows("/v1/corporate-actions", "corporate_actions", symbols, params)
        return read_actions(rows, symbols, since, until)

    def symbols_per_call(self, count: int) -> int:
        """As many as have their bars on one page."""
        return max(1, min(BATCH_SYMBOLS, PAGE_BARS // (calendar_days(count) * 5 // 7 + 2)))

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        if count < 1:
            return {}
        midnight = datetime.combine(before, time(), NEW_YORK)
        end = min(midnight - timedelta(seconds=1), self.api.clock.now() - FREE_PLAN_DELAY).replace(microsecond=0)
        start = end - timedelta(days=calendar_days(count))
        params: Params = {
            "timeframe": "1Day",
            "adjustment": "split",
            "feed": "sip",
            "start": rfc3339(start),
            "end": rfc3339(end),
            "limit": PAGE_BARS,
        }
        found: dict[str, list[Bar | None]] = {}
        for symbol, row in self._rows("/v2/stocks/bars", "bars", symbols, params):
            if symbol in symbols:
                found.setdefault(symbol, []).append(AlpacaBar.read(row).to_bar())
        return {symbol: last for symbol, bars in found.items() if (last := last_bars(bars, count, before))}

    def _price(self, row: object, now: datetime) -> Quote | NoQuote:
        if not row:
            return NoQuote("Alpaca has no price for this symbol")
        snapshot = AlpacaSnapshot.read(row)
        trade, quote = snapshot.trade, snapshot.quote
        bid, ask = quote_or_none(quote.bid, quote.at), quote_or_none(quote.ask, quote.at)
        return choose_price(quote_or_none(trade.price, trade.at), bid, ask, now, self.age_max)

    def _rows(self, path: str, key: str, symbols: Collection[str], params: Params) -> list[tuple[str, Any]]:
        """Every row of a paged reply that holds named lists under `key`, with the name of its list."""
        rows: list[tuple[str, Any]] = []

        def read(batch: str) -> None:
            for page in self.api.data_pages(path, {**params, "symbols": batch}):
                groups = page.get(key) or {}
                if key not in page or not isinstance(groups, dict):
                    raise unreadable(f"a page of {key}")
                for name, group in groups.items():
                    # A group that is not a list becomes one unreadable row, so the other groups are still read.
                    listed = group if isinstance(group, list | None) else [None]
                    rows.extend((name, row) for row in listed or ())

        for error in _in_batches(symbols, read).values():
            if "symbol" not in error.reason.lower():
                raise error
        return rows


def _in_batches(symbols: Collection[str], read: Callable[[str], None]) -> dict[str, AlpacaError]:
    """Returns the refused symbols. One bad symbol may fail its whole batch, so a refused batch is halved."""
    unread = batches(sorted(symbols), BATCH_SYMBOLS)
    refused: dict[str, AlpacaError] = {}
    halvings = 0
    while unread:
        batch = unread.pop()
        try:
            read(",".join(batch))
        except AlpacaError as error:
            if error.status not in (400, 422):
                raise
            if len(batch) > 1 and halvings < HALVINGS_MAX:
                halvings += 1
                unread += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                refused |= dict.fromkeys(batch, error)
    return refused
