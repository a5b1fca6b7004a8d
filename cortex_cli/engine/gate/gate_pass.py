"""One pass of the gate, under the lock: what its steps share, and how a proposal becomes a saved order."""

from dataclasses import field
from decimal import Decimal
from functools import cached_property

from cortex_cli.domain.book_events.orders import OrderIntended
from cortex_cli.domain.book_events.proposals import OrderRefused
from cortex_cli.domain.intents import Action, Terms
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.marks import Sender
from cortex_cli.domain.orders import Order, OrderStatus, Proposal, ProposalStatus
from cortex_cli.domain.structs import mutable
from cortex_cli.engine import approvals, orders, turns
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.gate.attempts import Attempt, Attempts
from cortex_cli.engine.gate.commitments import Commitments
from cortex_cli.engine.snapshot import Part, Snapshot


@mutable
class Work:
    """What to ask of the broker once the lock is released."""

    send: list[Order] = field(default_factory=list)
    cancel: list[Order] = field(default_factory=list)
    look_up_first: set[str] = field(default_factory=set)
    """The client ids of sales that only their id keeps from taking the owner's shares."""


class GatePass:
    def __init__(self, tx: BookTransaction, snapshot: Snapshot, quotes: Quotes, attempts: Attempts) -> None:
        self.tx, self.snapshot, self.quotes, self.attempts = tx, snapshot, quotes, attempts
        self.abilities, self.work = tx.engine.broker.abilities, Work()

    @cached_property
    def commitments(self) -> Commitments:
        return Commitments(self.tx, self.snapshot)

    @cached_property
    def equity(self) -> Decimal:
        """Nothing fills during a pass, so it is the same for every buy."""
        return self.tx.book.equity

    def quote(self, symbol: str) -> Quote | NoQuote:
        return self.quotes.get(symbol) or NoQuote("no quote")

    def price(self, symbol: str) -> Decimal | None:
        quote = self.quotes.get(symbol)
        return quote.price if isinstance(quote, Quote) else None

    def record_refusal(self, proposal: Proposal, refusal: Refusal, status: ProposalStatus) -> None:
        numbers = {"limit": refusal.limit, "actual": refusal.actual}
        self.tx.apply(
            OrderRefused.about(proposal, status=status, reason=refusal.code, message=refusal.message, **numbers)
        )

    def cancel(self, order: Order) -> None:
        """A request to sell managed shares is left for the owner to decline while Cortex could not see it end."""
        marks, position = self.tx.book.marks, self.tx.book.positions.get(order.symbol)
        if order.status is OrderStatus.AWAITING_APPROVAL:
            if order.client_id not in marks.withdrawn:
                marks.withdrawn.append(order.client_id)
            is_needed = order.action is Action.SELL and position and position.lots
            if is_needed and not approvals.is_seen_waiting(self.snapshot, order):
                return
        if self.attempts.first(Attempt.CANCEL, order.client_id):
            marks.cancels_asked[order.client_id] = self.tx.now
            self.work.cancel.append(order)

    def intend(
        self, proposal: Proposal, shares: Decimal, terms: Terms, *, requote: bool = False, replaces: str | None = None
    ) -> Order:
        """Turn a proposal into an order. That is one change to the book, committed before anything is sent."""
        tx, price = self.tx, self.price(proposal.symbol)
        client_id = turns.take(tx, self.snapshot, proposal)
        order = Order(f"o-{proposal.id}", client_id, proposal, shares, terms, price, tx.now)
        reference_price = price if requote else proposal.reference_price
        tx.apply(OrderIntended.of(order, price=price, reference_price=reference_price, replaces=replaces))
        saved = tx.book.orders[client_id]
        if request := approvals.already_asked(tx.book, self.snapshot, saved):
            orders.apply_report(tx, saved, request.report)
            return saved
        return self.send(saved)

    def send(self, order: Order) -> Order:
        self.tx.book.marks.senders[order.client_id] = Sender(self.tx.engine.store.hold_sender(), self.tx.now)
        self.attempts.first(Attempt.SEND, order.client_id)
        self.work.send.append(order)
        is_unchecked = order.action is Action.SELL and Part.ORDER_LIST in self.snapshot.failures
        if is_unchecked and turns.has_other_shares(self.tx.book, self.snapshot, order.symbol):
            self.work.look_up_first.add(order.client_id)
        return order
