"""What price providers report."""

from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.money import tidy
from cortex_cli.domain.structs import frozen


class Quote(NamedTuple):
    price: Decimal
    as_of: datetime
    bid: Decimal | None = None
    ask: Decimal | None = None
    """Both are given only if they are not crossed and are about as new as the price, so that they can vouch for it."""
    close: Decimal | None = None
    adjusted_close: Decimal | None = None
    """The last session's close as it was, and as adjusted for today's corporate actions, if the feed gives both."""


class NoQuote(NamedTuple):
    reason: str


Quotes = dict[str, Quote | NoQuote]


class Bar(NamedTuple):
    day: date
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal
    volume: int | None = None


@frozen
class Split:
    """Each `old` shares became `new` shares on `day`."""

    symbol: str
    day: date
    new: Decimal
    old: Decimal

    def shares(self, before: Decimal) -> Decimal:
        return tidy(before * self.new / self.old)

    def price(self, before: Decimal) -> Decimal:
        return tidy(before * self.old / self.new)


def looks_split(close: float, next_price: float) -> bool:
    """Whether a price has jumped overnight about as far as by a 3:2 split or a 1:2 reverse split."""
    return not 0.68 * close < next_price < 1.9 * close
