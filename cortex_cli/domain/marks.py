"""What the last ticks saw. It is kept beside the book and not in the log, which would grow with every quote."""

from collections.abc import Container
from dataclasses import field
from datetime import datetime
from decimal import Decimal
from itertools import filterfalse
from typing import Any, NamedTuple

from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.structs import mutable


class Mark(NamedTuple):
    price: Decimal
    at: datetime


class Sender(NamedTuple):
    """The process that is sending an order: the lock that it holds, and since when."""

    lock: str
    since: datetime


class SeenHolding(NamedTuple):
    """A holding as last read, the owner's shares included."""

    shares: Decimal
    cost: Decimal | None
    offered: Decimal = ZERO
    """What was reserved for no order of Cortex's, when the order list was last read."""
    hidden: Decimal = ZERO
    """The managed shares that may have been sold, though the list does not show it and the count may not."""


@mutable
class Marks:
    """The book can be used without it, since the next tick reads the broker again."""

    synced_at: datetime | None = None
    listed_at: datetime | None = None
    """When the broker's whole order list was last read."""
    kept_since: datetime | None = None
    """When these marks began. An order from before then cannot be one that a restored backup has lost."""
    met_other_home_at: datetime | None = None
    """When the order list last proved that another home trades in this account."""
    others_orders: dict[str, datetime] = field(default_factory=dict)
    """The shared client ids that are another home's or an earlier state's, and since when that is known."""
    seen_holdings: dict[str, SeenHolding] = field(default_factory=dict)
    turns: dict[str, tuple[int, datetime]] = field(default_factory=dict)
    """For each series of client ids, the next free turn, and when that was last noted."""
    freed_ids: dict[str, datetime] = field(default_factory=dict)
    """The client ids of orders that the broker refused, and when. Each goes to the next order of its series."""
    keeps_refused_ids: bool = False
    """Whether the broker has called such an id a repeat, and never had an order under it."""
    lost_ids: dict[str, datetime] = field(default_factory=dict)
    """Those of resting orders that were given up as lost, and when."""
    needs_approval: bool = False
    """Whether orders wait for approval in the broker's app, by its setting or the last answer to an order."""
    checked_at: datetime | None = None
    """When the exits were last judged."""
    account: str | None = None
    """The account's number, masked."""
    reached_by: str | None = None
    """That of the last holdings that were shown to be this book's."""
    spendable: Decimal = ZERO
    equity_peak: Decimal = ZERO
    """The highest equity since the log last had the peak, which it gets once a day."""
    prices: dict[str, Mark] = field(default_factory=dict)
    broker_costs: dict[str, Decimal] = field(default_factory=dict)
    """The broker's average over all the shares of a symbol, external ones included."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why a holding's exits could not be checked."""
    counted_at: dict[str, datetime] = field(default_factory=dict)
    """The time up to which the owner's own trades in a symbol are in its count."""
    disputing_reads: dict[str, tuple[Decimal, int, datetime]] = field(default_factory=dict)
    """The count that the broker gives a disputed holding, on how many reads in a row, and since when."""
    day_only: dict[str, bool] = field(default_factory=dict)
    """Holdings on which the broker has refused a good-till-cancelled order."""
    whole_only: list[str] = field(default_factory=list)
    """Symbols, held or on order, of which the broker trades no fractions."""
    actions: list[CorporateAction] = field(default_factory=list)
    """The feed's last answer, coming actions included, so that a slow feed on the day is no false crash."""
    cancels_asked: dict[str, datetime] = field(default_factory=dict)
    """By client id. A stop that is being cancelled protects nothing, though the broker may still list it."""
    resent_at: dict[str, datetime] = field(default_factory=dict)
    """By client id, when an order was last sent again."""
    withdrawn: list[str] = field(default_factory=list)
    """The client ids of buys whose signal was withdrawn, and of requests in the app that Cortex itself declines."""
    unseen_requests: list[str] = field(default_factory=list)
    """Those of orders that got no answer while approvals were on. Each may be a request in the broker's app."""
    repeated: list[str] = field(default_factory=list)
    """By order id, the part sales that a sale found in the order list has followed. They are not proposed again."""
    senders: dict[str, Sender] = field(default_factory=dict)
    """By client id."""

    def price(self, symbol: str) -> Decimal | None:
        mark = self.prices.get(symbol)
        return mark.price if mark else None

    def keep_only(self, symbols: Container[str]) -> None:
        tables: list[dict[str, Any]] = [
            self.prices,
            self.broker_costs,
            self.seen_holdings,
            self.faults,
            self.disputing_reads,
            self.day_only,
        ]
        for table in filter(None, tables):
            for symbol in list(filterfalse(symbols.__contains__, table)):
                del table[symbol]
