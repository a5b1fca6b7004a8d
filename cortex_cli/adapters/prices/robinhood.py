"""Quotes and daily bars from Robinhood."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Any

from cortex_cli.adapters.prices.choice import choose_price
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi, rows_in
from cortex_cli.adapters.robinhood.replies import mapping, moment, symbol_of
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes, Split
from cortex_cli.domain.money import to_decimal

QUOTE_BATCH = 50
BAR_BATCH = 10
BARS_MAX = 4000
"""With the spare days that are asked for, this stays under Robinhood's cap of 5,000."""


def _batches(symbols: Collection[str], size: int) -> list[list[str]]:
    listed = list(dict.fromkeys(symbols))
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def _print(row: Mapping[str, Any], price_key: str, time_key: str) -> Quote | None:
    price, as_of = to_decimal(row.get(price_key)), moment(row.get(time_key))
    return Quote(price, as_of) if price and price > 0 and as_of else None


def _bar(symbol: str, row: Mapping[str, Any]) -> Bar:
    """A daily bar is stamped with midnight UTC of its trading date."""
    figures = [to_decimal(row.get(f"{name}_price")) for name in ("open", "high", "low", "close")]
    prices = [price for price in figures if price and price > 0]
    begins, volume = moment(row.get("begins_at")), to_decimal(row.get("volume"))
    if begins is None or len(prices) < len(figures):
        raise ValueError(f"a bar of {symbol} cannot be read")
    return Bar(begins.date(), prices[0], prices[1], prices[2], prices[3], None if volume is None else int(volume))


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
            for row in (mapping(result.get("quote")) for result in results):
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
            _print(row, "last_trade_price", "venue_last_trade_time"),
            _print(row, "last_non_reg_trade_price", "venue_last_non_reg_trade_time"),
        )
        trade = max(filter(None, trades), key=lambda each: each.as_of, default=None)
        bid, ask = _print(row, "bid_price", "venue_bid_time"), _print(row, "ask_price", "venue_ask_time")
        return choose_price(trade, bid, ask, self._api.clock.now(), self._age_max)

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """Robinhood has no tool for corporate actions. A split shows in the account's share count."""
        return []

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        """A symbol with an unreadable bar is left out, because a gap would skew every indicator."""
        start = before - timedelta(days=min(count, BARS_MAX) * 3 // 2 + 10)
        span = {"start_time": f"{start}T00:00:00Z", "end_time": f"{before}T00:00:00Z"}
        arguments = {**span, "interval": "day", "bounds": "regular", "adjustment_type": "split"}
        found = {}
        for batch in _batches(symbols, BAR_BATCH) if count > 0 else ():
            for result in self._results("get_equity_historicals", batch, arguments):
                symbol, rows = symbol_of(result), result.get("bars")
                if symbol is None or symbol not in batch or not isinstance(rows, list):
                    continue
                try:
                    bars = [_bar(symbol, row) for row in map(mapping, rows) if not row.get("interpolated")]
                except ValueError:
                    continue
                if by_day := {bar.day: bar for bar in bars if bar.day < before}:
                    found[symbol] = [by_day[day] for day in sorted(by_day)[-count:]]
        return found

    def _results(self, tool: str, symbols: list[str], arguments: Mapping[str, str]) -> list[Mapping[str, Any]]:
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
        return [mapping(result) for result in rows_in(data, "results")]
