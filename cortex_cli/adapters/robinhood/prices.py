"""Quotes and daily bars from Robinhood."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Any

from cortex_cli.adapters.common.bars.remote import calendar_days, last_bars, read_bar
from cortex_cli.adapters.common.loose import member, moment, number
from cortex_cli.adapters.common.quotes import choose_price, read_quote
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi, rows_in
from cortex_cli.adapters.robinhood.replies import symbol_of
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes, Split

QUOTE_BATCH = 50
BAR_BATCH = 10
BARS_MAX = 4000
"""With the spare days that are asked for, this stays under Robinhood's cap of 5,000."""
_BAR_PRICES = ("open_price", "high_price", "low_price", "close_price")


def _batches(symbols: Collection[str], size: int) -> list[list[str]]:
    listed = list(dict.fromkeys(symbols))
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _bar(row: object) -> Bar | None:
    """A daily bar is stamped with midnight UTC of its trading date."""
    begins = moment(row, "begins_at")
    return read_bar(begins.date() if begins else None, row, _BAR_PRICES, number(row, "volume"))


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
            for row in (member(result, "quote") for result in results):
                if (symbol := symbol_of(row)) and symbol in quotes:
                    quotes[symbol] = self._price(row)
        if failures and len(failures) == len(batches):
            raise failures[0]
        return quotes

    def _price(self, row: Mapping[str, Any]) -> Quote | NoQuote:
        if row.get("has_traded") is False:
            return NoQuote("Robinhood says that it has never traded")
        if row.get("state") not in (None, "active"):
            return NoQuote(f"Robinhood lists it as {excerpt(row['state'])}")
        trades = (
            read_quote(row, "last_trade_price", "venue_last_trade_time"),
            read_quote(row, "last_non_reg_trade_price", "venue_last_non_reg_trade_time"),
        )
        trade = max(filter(None, trades), key=lambda each: each.as_of, default=None)
        bid, ask = read_quote(row, "bid_price", "venue_bid_time"), read_quote(row, "ask_price", "venue_ask_time")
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
            for result in self._results("get_equity_historicals", batch, arguments):
                symbol, rows = symbol_of(result), member(result, "bars")
                if symbol and symbol in batch and isinstance(rows, list):
                    traded = (_bar(row) for row in rows if not member(row, "interpolated"))
                    if bars := last_bars(traded, count, before):
                        found[symbol] = bars
        return found

    def _results(self, tool: str, symbols: list[str], arguments: Mapping[str, str]) -> list[Any]:
        """An unknown symbol may fail its whole batch. Then the rest are asked for without it, or else in halves."""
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
