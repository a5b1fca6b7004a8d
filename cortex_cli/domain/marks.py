"""What the last ticks saw. It is kept beside the book and not in the log, which would grow with every quote."""

from dataclasses import field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.money import ZERO
from cortex_cli.domain.structs import mutable


class Mark(NamedTuple):
    price: Decimal
    at: datetime


@mutable
class Marks:
    """All of it can be lost without harm, since the next tick reads it again."""

    synced_at: datetime | None = None
    account: str | None = None
    """The account's number, masked."""
    spendable: Decimal = ZERO
    prices: dict[str, Mark] = field(default_factory=dict)
    broker_costs: dict[str, Decimal] = field(default_factory=dict)
    """The broker's average over all the shares of a symbol, external ones included."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why a holding's exits could not be checked."""
    senders: dict[str, str] = field(default_factory=dict)
    """By client id, the lock held by the process that is sending that order."""

    def price(self, symbol: str) -> Decimal | None:
        mark = self.prices.get(symbol)
        return mark.price if mark else None
