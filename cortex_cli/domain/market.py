"""What price providers report."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.money import tidy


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


@dataclass(frozen=True, slots=True)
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
