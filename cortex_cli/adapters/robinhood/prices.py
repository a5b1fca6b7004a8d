"""Quotes and daily bars from Robinhood."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Any

from cortex_cli.adapters.common.bars.remote import calendar_days, last_bars
from cortex_cli.adapters.common.quotes import choose_price, quote_or_none
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi, rows_in
from cortex_cli.adapters.robinhood.replies import BarsResult, QuoteResult, RobinhoodBar, RobinhoodQuote
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes, Split

QUOTE_BATCH = 50
BAR_BATCH = 10
BARS_MAX = 4000
"""With the spare days that are asked for, this stays under Robinhood's cap of 5,000."""


def _batches(symbols: Collection[str], size: int) -> list[list[str]]:
    listed = list(dict.fromkeys(symbols))
    return [listed[start : start + size] for start in range(0, len(listed), size)]


class RobinhoodPrices:
    remote = True

    def __init__(self, api: RobinhoodApi, age_max: timedelta) -> None:
        self._api, self._age_max = api, age_max

    def quotes(self, symbols: Collection[str]) -> Quotes:
        quotes: Quotes = dict.fromkeys(symbols, NoQuote("Robinhood has no quote for it"))
        batches, failures = _batches(symbols, QUOTE_BATCH), []
        for batch in batches:
            try:
                results = self._results("get_equity_quotes", batch, {})
            except LoginLost:
                raise
            except ServiceError as error:
                failures.append(error)
                quotes |= dict.fromkeys(batch, NoQuote(error.message))
                continue
            for result in QuoteResult.readable(results):
                if result.quote.symbol in quotes:
                    quotes[result.quote.symbol] = self._price(result.quote)
        if failures and len(failures) == len(batches):
            raise failures[0]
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
        return choose_price(trade, bid, ask, self._api.clock.now(), self._age_max)

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """Robinhood has no tool for corporate actions. A split shows in the account's share count."""
        return []

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        start = before - timedelta(days=calendar_days(min(count, BARS_MAX)))
        span = {"start_time": f"{start}T00:00:00Z", "end_time": f"{before}T00:00:00Z"}
        arguments = {**span, "interval": "day", "bounds": "regular", "adjustment_type": "split"}
        found = {}
        for batch in _batches(symbols, BAR_BATCH) if count > 0 else ():
            for result in BarsResult.readable(self._results("get_equity_historicals", batch, arguments)):
                traded = (row.to_bar() for row in map(RobinhoodBar.read, result.bars) if not row.interpolated)
                if result.symbol in batch and (bars := last_bars(traded, count, before)):
                    found[result.symbol] = bars
        return found

    def _results(self, tool: str, symbols: list[str], arguments: Mapping[str, str]) -> list[Any]:
        """The tool's results. One unknown symbol fails a batch, so retry without it, or in halves if unnamed."""
        try:
            data = self._api.read(tool, {"symbols": symbols, **arguments})
        except CallFailed as error:
            if error.status != 404:
                raise
            rest = [symbol for symbol in symbols if f'"{symbol}"' not in error.message]
            if len(symbols) == 1 or not rest:
                return []
            parts = [rest] if len(rest) < len(symbols) else _batches(rest, (len(rest) + 1) // 2)
            return [result for part in parts for result in self._results(tool, part, arguments)]
        return rows_in(data, "results")
