"""Quotes and daily bars from Robinhood."""

from collections.abc import Collection
from datetime import date, timedelta

from cortex_cli.adapters.common.bars.remote import calendar_days, last_bars
from cortex_cli.adapters.common.quotes import choose_price, quote_in_batches, quote_or_none
from cortex_cli.adapters.common.side_by_side import batches
from cortex_cli.adapters.robinhood.api import RobinhoodApi
from cortex_cli.adapters.robinhood.replies import BarsResult, QuoteResult, RobinhoodBar, RobinhoodQuote
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes

QUOTE_BATCH = 50
BAR_BATCH = 10
BARS_MAX = 4000
"""With the spare days that are asked for, this stays under Robinhood's cap of 5,000."""


class RobinhoodPrices:
    remote = True

    def __init__(self, api: RobinhoodApi, age_max: timedelta) -> None:
        self._api, self._age_max = api, age_max

    def quotes(self, symbols: Collection[str]) -> Quotes:
        return quote_in_batches("Robinhood", self._quotes, symbols, QUOTE_BATCH)

    def _quotes(self, symbols: list[str]) -> Quotes:
        quotes: Quotes = dict.fromkeys(symbols, NoQuote("Robinhood has no quote for it"))
        rows, _ = self._api.results("get_equity_quotes", symbols, {})
        for result in QuoteResult.readable(rows):
            if result.quote.symbol in quotes:
                quotes[result.quote.symbol] = self._price(result.quote)
        return quotes

    def _price(self, row: RobinhoodQuote) -> Quote | NoQuote:
        if not row.has_traded:
            return NoQuote("Robinhood says that it has never traded")
        if row.state not in (None, "active"):
            return NoQuote(f"Robinhood lists it as {excerpt(row.state)}")
        trades = (
            quote_or_none(row.last_trade_price, row.venue_last_trade_time),
            quote_or_none(row.last_non_reg_trade_price, row.venue_last_non_reg_trade_time),
        )
        trade = max(filter(None, trades), key=lambda each: each.as_of, default=None)
        bid, ask = quote_or_none(row.bid_price, row.venue_bid_time), quote_or_none(row.ask_price, row.venue_ask_time)
        now = self._api.clock.now()
        quote = choose_price(trade, bid, ask, now, self._age_max)
        is_earlier = row.previous_close_date and row.previous_close_date < trading_date(now)
        if isinstance(quote, Quote) and is_earlier and row.previous_close and row.adjusted_previous_close:
            return quote._replace(close=row.previous_close, adjusted_close=row.adjusted_previous_close)
        return quote

    def symbols_per_call(self, count: int) -> int:
        return BAR_BATCH

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        start = before - timedelta(days=calendar_days(min(count, BARS_MAX)))
        span = {"start_time": f"{start}T00:00:00Z", "end_time": f"{before}T00:00:00Z"}
        arguments = {**span, "interval": "day", "bounds": "regular", "adjustment_type": "split"}
        found = {}
        for batch in batches(symbols, BAR_BATCH) if count > 0 else ():
            rows, _ = self._api.results("get_equity_historicals", batch, arguments)
            for result in BarsResult.readable(rows):
                traded = (row.to_bar() for row in map(RobinhoodBar.read, result.bars) if not row.interpolated)
                if result.symbol in batch and (bars := last_bars(traded, count, before)):
                    found[result.symbol] = bars
        return found
