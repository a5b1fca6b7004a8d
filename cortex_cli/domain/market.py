"""What price providers report."""

from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.money import tidy
from cortex_cli.domain.structs import frozen


class Quote(NamedTuple):
    price: Decimal
    as_of: datetime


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
