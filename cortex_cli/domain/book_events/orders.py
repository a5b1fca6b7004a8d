"""Events in the life of an order. Each carries the order as it then stands, so that one line tells its state."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Self

from cortex_cli.domain.book import Book, Settling
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.book_events.positions import add_bought
from cortex_cli.domain.book_events.proposals import ProposalEvent
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.client_ids import is_shared
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import MARKET, Action, Intent, OrderType, Purpose, Size, Terms, TimeInForce
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import AUTO, Order, OrderStatus, Proposal, ProposalStatus


def _count_buy(book: Book, action: Action, placed_at: datetime, change: int) -> None:
    if action is Action.BUY and trading_date(placed_at) == book.day.date:
        book.day.buys += change


class OrderEvent(ProposalEvent):
    order_id: str
    client_id: str
    shares: Decimal
    status: OrderStatus
    filled_shares: Decimal
    fill_price: Decimal | None
    stop_price: Decimal | None
    limit_price: Decimal | None
    time_in_force: TimeInForce
    purpose: Purpose

    @classmethod
    def of(cls, order: Order, /, **rest: Any) -> Self:
        """`order` is the order as this event leaves it."""
        intent, terms = order.proposal.intent, order.terms
        return cls(
            symbol=intent.symbol,
            proposal_id=order.proposal.id,
            action=intent.purpose.action,
            rule=intent.rule,
            strategy=intent.strategy,
            order_id=order.id,
            client_id=order.client_id,
            shares=order.shares,
            status=order.status,
            filled_shares=order.filled_shares,
            fill_price=order.fill_price,
            stop_price=terms.stop_price,
            limit_price=terms.limit_price,
            time_in_force=terms.time_in_force,
            purpose=intent.purpose,
            **rest,
        )

    @property
    def terms(self) -> Terms:
        kind = OrderType.STOP if self.stop_price else OrderType.LIMIT if self.limit_price else OrderType.MARKET
        return Terms(kind, self.stop_price or self.limit_price, self.time_in_force)


class OrderIntended(OrderEvent, event=Event.ORDER_INTENDED):
    """The proposal passed the gate. A resting stop is never an open proposal, so this is the first word of it."""

    price: Decimal | None
    reference_price: Decimal
    replaces: str | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        if self.is_open_in(book):
            proposal = book.proposals.pop(self.symbol)
        else:
            self.use_id(book)
            reason = f"the broker's {self.rule}"
            intent = Intent(self.symbol, self.purpose, self.rule, reason, terms=self.terms, strategy=self.strategy)
            proposal = Proposal(self.proposal_id, intent, self.shares, self.reference_price, at, approved_by=AUTO)
        proposal.status, proposal.reference_price = ProposalStatus.SUBMITTED, self.reference_price
        order = Order(self.order_id, self.client_id, proposal, self.shares, self.terms, self.price, at)
        book.orders[self.client_id], order.replaces = order, self.replaces
        book.day.buys += self.action is Action.BUY


class OrderFound(OrderEvent, event=Event.ORDER_FOUND):
    """The broker lists an order of Cortex's that the book does not have, as after a backup was restored."""

    placed_at: datetime
    expires_at: datetime | None
    price: Decimal
    size: Size | None = None
    """Of a sale that is for a part of the position."""

    def apply_to(self, book: Book, at: datetime) -> None:
        self.use_id(book)
        terms = self.terms if self.action is Action.SELL else MARKET
        intent = Intent(self.symbol, self.purpose, self.rule, "found in the broker's order list", self.size, terms)
        proposal = Proposal(self.proposal_id, intent, self.shares, self.price, self.placed_at, self.expires_at)
        proposal.status, proposal.approved_by = ProposalStatus.SUBMITTED, AUTO
        order = Order(self.order_id, self.client_id, proposal, self.shares, self.terms, self.price, self.placed_at)
        book.orders[self.client_id] = order
        _count_buy(book, self.action, self.placed_at, 1)
        if self.action is Action.BUY:
            book.note_for_strategies(book.bought_on, self.symbol, self.placed_at)


class BoughtElsewhere(BookEvent, event=Event.BOUGHT_ELSEWHERE):
    """A buy by another Cortex book on this account. It counts towards the day's buys, and its shares are not ours."""

    symbol: str
    broker_id: str
    placed_at: datetime

    def apply_to(self, book: Book, at: datetime) -> None:
        book.past_orders[self.broker_id] = at
        _count_buy(book, Action.BUY, self.placed_at, 1)
        book.note_for_strategies(book.bought_on, self.symbol, self.placed_at)


class OrderResent(OrderEvent, event=Event.ORDER_RESENT):
    price: Decimal | None

    def apply_to(self, book: Book, at: datetime) -> None:
        order = book.orders[self.client_id]
        order.attempts, order.price, order.terms = order.attempts + 1, self.price, self.terms


class OrderUpdated(OrderEvent, event=Event.ORDER_UPDATED):
    """An order that has ended leaves the book, unless it is watched for a late fill. A refused buy is not counted."""

    broker_id: str | None
    note: str | None
    approval_id: str | None = None
    approval_expires_at: datetime | None = None
    exists: bool = False
    watch_until: datetime | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        order = book.orders[self.client_id]
        order.status, order.filled_shares, order.fill_price = self.status, self.filled_shares, self.fill_price
        order.broker_id, order.exists, order.note = self.broker_id, self.exists, self.note or order.note
        order.approval_id, order.approval_expires_at = self.approval_id, self.approval_expires_at
        order.shares, order.watch_until = self.shares, self.watch_until
        if order.is_open:
            return
        if not order.watch_until:
            del book.orders[self.client_id]
        is_id_free = order.was_never_placed and is_shared(self.client_id)
        if not is_id_free and (order.filled_shares or not order.protects):
            book.past_orders[order.broker_id or order.client_id] = at
        if order.status is OrderStatus.REJECTED and not order.filled_shares:
            _count_buy(book, self.action, order.created_at, -1)


class OrderFilled(OrderUpdated, event=Event.ORDER_FILLED):
    """`new_shares` filled at `price`. Sold shares leave their position by the `trade_closed` that follows."""

    new_shares: Decimal
    price: Decimal
    fees: Decimal
    filled_at: datetime | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        order, earlier = book.orders[self.client_id], book.settling.get(self.symbol)
        super().apply_to(book, at)
        order.fees += self.fees
        book.revision += 1
        flow = (-self.new_shares if self.action is Action.BUY else self.new_shares) * self.price - self.fees
        book.settling[self.symbol] = Settling(at, flow + (earlier.cash_flow if earlier else ZERO))
        book.day.realized -= self.fees
        if self.action is Action.BUY:
            add_bought(book, order, self.new_shares, self.price, self.fees, min(at, self.filled_at or at))
        elif order.proposal.intent.is_partial_profit and self.symbol in book.positions:
            book.positions[self.symbol].partial_taken = True
