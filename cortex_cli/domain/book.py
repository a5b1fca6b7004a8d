"""The book: everything that is live about one account. History is in the audit log."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ZERO, dollars
from cortex_cli.domain.orders import ExitPlan, Order, Proposal


@dataclass(frozen=True, slots=True)
class Holding:
    """A position as the broker reports it. `cost` is per share."""

    shares: Decimal
    free_shares: Decimal
    cost: Decimal | None = None
    managed_since: datetime | None = None
    """Set by a broker that knows the holding to be ours, as the paper broker does of its seed positions."""


@dataclass(frozen=True, slots=True)
class Account:
    """`spendable` is what can be bought without margin."""

    id: str
    cash: Decimal
    spendable: Decimal
    holdings: dict[str, Holding]
    unreadable: frozenset[str] = frozenset()
    """Symbols that are held in a quantity that could not be read. They must not cost the others their stops."""


@dataclass(slots=True)
class SplitLag:
    """A split that the book has applied and the broker has not. `shares` is the book's count just after it."""

    split: Split
    shares: Decimal


@dataclass(slots=True)
class Position:
    """`shares` are managed by the exits. `external_shares` are yours: counted against the caps, never sold."""

    symbol: str
    opened_at: datetime
    booked_at: datetime
    """When it was ordered, or first seen. Earlier splits are already in its figures."""
    shares: Decimal = ZERO
    external_shares: Decimal = ZERO
    cost: Decimal | None = None
    broker_cost: Decimal | None = None
    """The broker's last average over all the shares, external ones included."""
    peak: Decimal | None = None
    price: Decimal | None = None
    priced_at: datetime | None = None
    day_base: Decimal | None = None
    """The price from which today's gain or loss is measured."""
    atr: Decimal | None = None
    unprotected: str | None = None
    entry_rule: str | None = None
    plan: ExitPlan | None = None
    sources: list[str] = field(default_factory=list)
    source_turned: bool = False
    partial_taken: bool = False
    unbooked_fees: Decimal = ZERO
    """Entry fees, charged to trades as the shares are sold."""
    splits: list[Split] = field(default_factory=list)
    split_lag: SplitLag | None = None

    @property
    def total_shares(self) -> Decimal:
        return self.shares + self.external_shares

    @property
    def value(self) -> Decimal:
        return self.total_shares * (self.price or self.cost or ZERO)


@dataclass(slots=True)
class Settling:
    """Fills on one symbol that the broker's positions do not show yet, and their effect on cash."""

    since: datetime
    cash_flow: Decimal = ZERO


@dataclass(slots=True)
class Day:
    date: date
    realized: Decimal = ZERO
    buys: int = 0
    halting_loss: Decimal | None = None


@dataclass(frozen=True, slots=True)
class Halt:
    reason: str
    since: datetime | None = None
    all_orders: bool = False


@dataclass(frozen=True, slots=True)
class Alert:
    """A lasting fault. It is recorded when it begins and when it ends, not on every tick."""

    kind: str
    symbol: str | None
    message: str
    since: datetime


@dataclass(slots=True)
class Book:
    salt: str = ""
    """Random, and set when the book is opened. It keeps ids apart across books and resets."""
    issued: int = 0
    revision: int = 0
    """Counts changes to the shares. A broker read that began at another revision is out of date."""
    account_id: str | None = None
    synced_at: datetime | None = None
    cash: Decimal = ZERO
    spendable: Decimal = ZERO
    positions: dict[str, Position] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    """Unsent proposals by symbol, so there is at most one for each."""
    orders: dict[str, Order] = field(default_factory=dict)
    """By client id: open orders, and ended ones that are still watched for a late fill."""
    settling: dict[str, Settling] = field(default_factory=dict)
    cooldowns: dict[str, datetime] = field(default_factory=dict)
    alerts: dict[str, Alert] = field(default_factory=dict)
    halt: Halt | None = None
    day: Day | None = None

    def open_orders(self) -> dict[str, list[Order]]:
        by_symbol: dict[str, list[Order]] = {}
        for order in self.orders.values():
            if order.is_open:
                by_symbol.setdefault(order.symbol, []).append(order)
        return by_symbol

    def halted(self, now: datetime) -> Halt | None:
        """Why entries are halted, if they are."""
        if self.halt is None and self.day and self.day.halting_loss and self.day.date == trading_date(now):
            return Halt(f"the daily loss reached {dollars(self.day.halting_loss)}; entries resume next trading day")
        return self.halt

    @property
    def cash_after_fills(self) -> Decimal:
        return self.cash + sum(fills.cash_flow for fills in self.settling.values())

    @property
    def equity(self) -> Decimal:
        return self.cash_after_fills + sum(position.value for position in self.positions.values())

    @property
    def day_pnl(self) -> Decimal:
        """From positions and fills alone, so deposits and withdrawals do not count."""
        total = self.day.realized if self.day else ZERO
        for position in self.positions.values():
            if position.price is not None and position.day_base is not None:
                total += position.total_shares * (position.price - position.day_base)
        return total
