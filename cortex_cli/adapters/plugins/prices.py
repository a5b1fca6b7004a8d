"""A plugin's quotes. A bad one costs only its own symbol."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime

from cortex_cli import plugin
from cortex_cli.adapters.plugins.guard import PluginBug, PluginCall
from cortex_cli.adapters.plugins.registry import Plugins
from cortex_cli.domain.market import NoQuote, Quote, Quotes, Split
from cortex_cli.domain.money import to_decimal
from cortex_cli.engine.ports import Clock

SECONDS_MAX = 15.0


class PluginPrices:
    def __init__(self, key: str, plugins: Plugins, clock: Clock) -> None:
        self._key, self._plugins, self._clock = key, plugins, clock

    def quotes(self, symbols: Collection[str]) -> Quotes:
        provider = self._plugins.find("prices", self._key)
        request = plugin.QuoteRequest(now=self._clock.now(), symbols=tuple(symbols))

        def read() -> Quotes:
            answer = provider(request)
            if not isinstance(answer, Mapping):
                raise PluginBug("it must return a mapping of symbols to Quote")
            return {symbol: self._checked(answer.get(symbol)) for symbol in symbols}

        return PluginCall(self._key, read, SECONDS_MAX).result()

    def _checked(self, quote: object) -> Quote | NoQuote:
        if not isinstance(quote, plugin.Quote):
            return NoQuote(f"{self._key} gave no Quote for it")
        price = to_decimal(quote.price)
        if price is None or price <= 0:
            return NoQuote(f"{self._key} gave a price that is not a number above zero")
        if not isinstance(quote.as_of, datetime) or quote.as_of.utcoffset() is None:
            return NoQuote(f"{self._key} gave an `as_of` that is not a datetime with a time zone")
        return Quote(price, quote.as_of.astimezone(UTC))

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """A plugin reports none; `cortex split` does."""
        return []
