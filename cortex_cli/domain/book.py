"""The book: everything that is live about one account. It changes only by events, so its log rebuilds it."""

from dataclasses import field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Protocol

from cortex_cli.domain.brakes import Brakes, Halt
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.marks import Marks
from cortex_cli.domain.money import ZERO, dollars
from cortex_cli.domain.orders import Order, Proposal
from cortex_cli.domain.position import Position
from cortex_cli.domain.structs import frozen, mutable

_CLOCK_ERROR_MAX = timedelta(days=7)
"""A step back of more than this is taken for a simulated time, as with `--now`."""


@frozen
class Settling:
    """Fills on one symbol that the broker's positions do not show yet, and their effect on cash."""

    since: datetime
    cash_flow: Decimal


@mutable
class Day:
    date: date
    realized: Decimal = ZERO
    buys: int = 0
    halting_loss: Decimal | None = None
    bases: dict[str, Decimal] = field(default_factory=dict)
    """The price of each holding from which this day's gain or loss is measured."""


class AlertKind(StrEnum):
    UNPROTECTED = "unprotected"
    NO_ATR = "no_atr"
    SALE_WAITING = "sale_waiting"
    SALE_FAILED = "sale_failed"
    BROKER_STOP = "broker_stop"
    ORDER_UNKNOWN = "order_unknown"
    BROKER_UNREADABLE = "broker_unreadable"
    LOGIN_LOST = "login_lost"
    DISPUTED = "disputed"
    UNBOOKED = "unbooked_shares"
    RESERVED = "shares_reserved"
    SHORT = "short"
    UNMANAGED = "unmanaged"
    APPROVED_ELSEWHERE = "approved_elsewhere"
    OTHER_REQUEST = "other_request"
    ACCOUNT_BLOCKED = "account_blocked"
    ORDERS_UNREADABLE = "orders_unreadable"
    SELL_WHEN = "sell_when_unknown"
    SOURCE = "source"


@frozen
class Alert:
    """A lasting fault. `subject` is a symbol, or a source's name."""

    kind: AlertKind
    subject: str | None
    message: str
    since: datetime

    @property
    def symbol(self) -> str | None:
        return None if self.kind is AlertKind.SOURCE else self.subject

    @property
    def label(self) -> str:
        """The kind as the log and `status` spell it."""
        return f"{self.kind} {self.subject}" if self.kind is AlertKind.SOURCE else self.kind


def alert_key(kind: AlertKind, subject: str | None) -> str:
    return f"{kind}:{subject or ''}"


class Cooldown(StrEnum):
    """Each is a pause on one symbol, named after what started it."""

    REJECTION = "rejection"
    REENTRY = "reentry"
    STOP = "stop"
    EXIT = "exit"
    BROKER_STOP = "broker_stop"
    RAISE = "raise"
    RETRY = "retry"
    DECLINED = "declined"
    """Its proposal for this session was rejected in advance."""
    KEPT = "kept"
    """A sale that its target did not call for was rejected in advance, so a new target does not bring it back."""
    FOUND = "found"
    """The broker lists a buy of Cortex's that this book did not make, so its signal may be spent."""
    REPEAT = "repeat"
    """An order by hand went through with no answer to its command, which its owner may therefore run again."""


class Change(Protocol):
    """One of the events in `book_events`."""

    def apply_to(self, book: "Book", at: datetime) -> None: ...


@mutable
class Book:
    salt: str = ""
    """Random, and set when the book is opened. It keeps ids apart across books and resets."""
    issued: int = 0
    revision: int = 0
    """Counts changes to the shares. A broker read that began at another revision is out of date."""
    is_logged: bool = True
    """False for a book from an earlier release, whose log lacks fields, until it has been restated there."""
    account_key: str | None = None
    cash: Decimal = ZERO
    positions: dict[str, Position] = field(default_factory=dict)
    proposals: dict[str, Proposal] = field(default_factory=dict)
    """Unsent proposals by symbol, so there is at most one for each."""
    planned: dict[str, Proposal] = field(default_factory=dict)
    """Proposals for the next open, by symbol. No rule sees one until that session calls for the same trade."""
    orders: dict[str, Order] = field(default_factory=dict)
    """By client id: open orders, and cancelled ones that may still report a fill."""
    past_orders: dict[str, datetime] = field(default_factory=dict)
    """By the broker's id, orders that have been dealt with, so that they are not news in its order list."""
    past_since: datetime | None = None
    """Orders that ended before this have been dropped from `past_orders`."""
    vanished: dict[str, Position] = field(default_factory=dict)
    """Shares that the broker stopped showing with no explanation. They get their exits back if they return."""
    settling: dict[str, Settling] = field(default_factory=dict)
    cooldowns: dict[str, dict[Cooldown, datetime]] = field(default_factory=dict)
    alerts: dict[str, Alert] = field(default_factory=dict)
    strategies: dict[str, str] = field(default_factory=dict)
    """The definition of each named strategy, kept while the profile has it or the book holds its shares."""
    bought_on: dict[str, date] = field(default_factory=dict)
    """When a named strategy last proposed each symbol, or a forgotten buy was made. Kept for a month."""
    sold_on: dict[str, date] = field(default_factory=dict)
    halt: Halt | None = None
    brakes: Brakes = field(default_factory=Brakes)
    day: Day = field(default_factory=lambda: Day(date.min))
    day_before: Day | None = None
    """Kept so that one tick with its clock ahead does not wipe out the day's loss, halt and count of buys."""
    marks: Marks = field(default_factory=Marks, compare=False)
    """Stored with the book but no part of it: events neither read nor change the marks."""

    def apply(self, event: Change, at: datetime) -> None:
        """The only writer. Ticks, `recover` and `audit --verify` all come through here."""
        event.apply_to(self, at)

    def open_proposals(self) -> list[Proposal]:
        return [*self.proposals.values(), *self.planned.values()]

    def is_planned(self, symbol: str, proposal_id: str) -> bool:
        return symbol in self.planned and self.planned[symbol].id == proposal_id

    def open_orders(self) -> dict[str, list[Order]]:
        by_symbol: dict[str, list[Order]] = {}
        for order in self.orders.values():
            if order.is_open:
                by_symbol.setdefault(order.symbol, []).append(order)
        return by_symbol

    def note_for_strategies(self, dates: dict[str, date], symbol: str, at: datetime) -> None:
        if self.strategies:
            dates[symbol] = max(trading_date(at), dates.get(symbol, date.min))

    def cooldown_end(self, kind: Cooldown, symbol: str, now: datetime) -> datetime | None:
        end = self.cooldowns[symbol].get(kind) if symbol in self.cooldowns else None
        return end if end and end > now else None

    def own_halt(self, now: datetime) -> Halt | None:
        """The owner's, unless its time is up."""
        return self.halt and self.halt.at(now)

    def halted(self, now: datetime) -> Halt | None:
        """Why entries are halted, if they are."""
        halt = self.own_halt(now) or self.brakes.halt_at(now)
        if halt is None and (day := self.day_at(now)) and day.halting_loss:
            return Halt(f"the daily loss reached {dollars(day.halting_loss)}; entries resume next trading day")
        return halt

    def day_at(self, now: datetime) -> Day | None:
        """The record of the day that `now` counts towards, or None for a new day. A clock set back starts none."""
        if (today := trading_date(now)) == self.day.date:
            return self.day
        if self.day_before and self.day_before.date == today:
            return self.day_before
        return self.day if today < self.day.date <= today + _CLOCK_ERROR_MAX else None

    def cost_of(self, position: Position) -> Decimal | None:
        """Ours for managed shares, and the broker's for a holding that is all the owner's."""
        return position.cost if position.lots else self.marks.broker_costs.get(position.symbol)

    def value_of(self, position: Position) -> Decimal:
        return position.total_shares * (self.marks.price(position.symbol) or self.cost_of(position) or ZERO)

    @property
    def cash_after_fills(self) -> Decimal:
        """The broker's cash, with the fills that it does not show yet."""
        return self.cash + sum(fills.cash_flow for fills in self.settling.values())

    @property
    def equity(self) -> Decimal:
        return self.cash_after_fills + sum(map(self.value_of, self.positions.values()))

    @property
    def day_pnl(self) -> Decimal:
        """From positions and fills alone, so deposits and withdrawals do not count."""
        total, prices = self.day.realized, self.marks.prices
        for symbol, base in self.day.bases.items():
            if symbol in prices:
                total += self.positions[symbol].total_shares * (prices[symbol].price - base)
        return total
