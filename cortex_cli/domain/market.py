"""What price providers report."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple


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
