"""Quotes and daily bars from ShadowAlpha, at one call for each symbol."""

import sys
from collections.abc import Collection
from datetime import date
from typing import Annotated

from pydantic import BeforeValidator, Field

from cortex_cli.adapters.common.bars.remote import BarRow, PartlyRead, calendar_days, last_bars
from cortex_cli.adapters.common.quotes import to_quote
from cortex_cli.adapters.shadowalpha.rows import read_time
from cortex_cli.adapters.shadowalpha.transport import ToolFailed, Transport, ask_each, listed
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes
from cortex_cli.engine.ports import Clock

_DAYS_MAX = 365


class Candle(BarRow):
    day: Annotated[date, BeforeValidator(lambda day: date.fromisoformat(str(day)[:10]))] = Field(alias="date")


class ShadowAlphaPrices:
    remote = True

    def __init__(self, transport: Transport, clock: Clock) -> None:
        self._transport, self._clock = transport, clock

    def quotes(self, symbols: Collection[str]) -> Quotes:
        """An outage part of the way through keeps the prices read so far, so that their stops are still checked."""
        found = ask_each(symbols, self._quote)
        first = next(iter(found.values()), None)
        if isinstance(first, ServiceError) and not isinstance(first, ToolFailed):
            raise first
        return {key: NoQuote(each.message) if isinstance(each, ServiceError) else each for key, each in found.items()}

    def _quote(self, symbol: str) -> Quote | NoQuote:
        reply, now = self._transport.call("get_price", {"symbol": symbol}), self._clock.now()
        if reply.get("known") is False:
            return NoQuote(f"ShadowAlpha does not know {symbol}")
        try:
            as_of = min(read_time(reply.get("as_of")) or now, now)
        except ValueError as error:
            return NoQuote(f"ShadowAlpha: {symbol}: as_of {error}")
        price = reply.get("current_price")
        return to_quote(f"ShadowAlpha: {symbol}", reply.get("price") if price is None else price, as_of)

    def symbols_per_call(self, count: int) -> int:
        """All of them, since `bars` stops by itself when the call budget runs out."""
        return sys.maxsize

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        """Each symbol's bars. One whose call fails is left out, and if all fail the first error is raised."""
        since_then = max(0, (trading_date(self._clock.now()) - before).days)
        days = min(_DAYS_MAX, since_then + calendar_days(count))
        found = ask_each(symbols, lambda symbol: last_bars(self._candles(symbol, days), count, before))
        answered = {symbol: each for symbol, each in found.items() if isinstance(each, list)}
        faults = [each for each in found.values() if isinstance(each, ServiceError)]
        if faults and not isinstance(faults[-1], ToolFailed):
            raise PartlyRead(faults[-1], answered) if answered else faults[-1]
        if faults and not answered:
            raise faults[0]
        return {symbol: bars for symbol, bars in answered.items() if bars}

    def _candles(self, symbol: str, days: int) -> list[Bar]:
        """The symbol's daily bars, without those that lack a date or a price."""
        reply = self._transport.call("get_price", {"symbol": symbol, "days": days})
        candles = [] if reply.get("known") is False else listed("get_price", reply, "daily_candles")
        return [bar for candle in Candle.readable(candles) if (bar := candle.to_bar())]
