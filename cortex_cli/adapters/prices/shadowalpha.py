"""Quotes and daily bars from ShadowAlpha, at one call for each symbol."""

from collections.abc import Collection
from datetime import date

from cortex_cli.adapters.prices.quote_file import to_quote
from cortex_cli.adapters.shadowalpha.transport import BadReply, Transport
from cortex_cli.adapters.shadowalpha.values import listed, moment, whole
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes, Split
from cortex_cli.domain.money import to_decimal
from cortex_cli.engine.ports import Clock

_DAYS_MAX = 365


class ShadowAlphaPrices:
    remote = True

    def __init__(self, transport: Transport, clock: Clock) -> None:
        self._transport, self._clock = transport, clock

    def quotes(self, symbols: Collection[str]) -> Quotes:
        """An outage part of the way through keeps the prices read so far, so that their stops are still checked."""
        quotes: Quotes = {}
        for symbol in symbols:
            try:
                quotes[symbol] = self._quote(symbol)
            except BadReply as error:
                quotes[symbol] = NoQuote(error.message)
            except ServiceError as error:
                if not quotes:
                    raise
                return {each: quotes.get(each, NoQuote(error.message)) for each in symbols}
        return quotes

    def _quote(self, symbol: str) -> Quote | NoQuote:
        reply, now = self._transport.call("get_price", {"symbol": symbol}), self._clock.now()
        if reply.get("known") is False:
            return NoQuote(f"ShadowAlpha does not know {symbol}")
        try:
            as_of = min(moment(reply.get("as_of")) or now, now)
        except ValueError as error:
            return NoQuote(f"ShadowAlpha: {symbol}: as_of {error}")
        price = reply.get("current_price")
        return to_quote(f"ShadowAlpha: {symbol}", reply.get("price") if price is None else price, as_of)

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """ShadowAlpha reports none; `cortex split` does."""
        return []

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        since_then = max(0, (trading_date(self._clock.now()) - before).days)
        days, found = min(_DAYS_MAX, since_then + count * 3 // 2 + 10), {}
        for symbol in symbols:
            reply = self._transport.call("get_price", {"symbol": symbol, "days": days})
            if reply.get("known") is not False:
                candles = listed("get_price", reply, "daily_candles")
                by_day = {bar.day: bar for bar in map(_bar, candles) if bar and bar.day < before}
                if by_day and count:
                    found[symbol] = sorted(by_day.values())[-count:]
        return found


def _bar(candle: object) -> Bar | None:
    """A candle with a gap in it is left out, since a zero would pass for a huge range."""
    if not isinstance(candle, dict):
        return None
    prices = [to_decimal(candle.get(key)) for key in ("open", "high", "low", "close")]
    try:
        day = date.fromisoformat(str(candle.get("date"))[:10])
        opening, high, low, close = (price for price in prices if price and price > 0)
    except ValueError:
        return None
    return Bar(day, opening, high, low, close, whole(candle.get("volume"))) if high >= low else None
