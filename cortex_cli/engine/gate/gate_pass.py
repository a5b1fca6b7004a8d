"""Under the lock: check each approved proposal and turn it into a saved order, ready to be sent."""

from dataclasses import field
from decimal import Decimal
from enum import Enum, auto
from hashlib import sha256
from uuid import UUID

from cortex_cli.domain.book import AlertKind
from cortex_cli.domain.book_events.orders import OrderIntended, OrderResent
from cortex_cli.domain.book_events.proposals import OrderRefused, ProposalWithdrawn
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus, Proposal, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.domain.structs import mutable
from cortex_cli.engine import orders, proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.gate.buys import Commitments, check_buy
from cortex_cli.engine.snapshot import Snapshot
from cortex_cli.engine.splits import free_shares


class Attempt(Enum):
    """What a command tries only once for each order or symbol, so that a failure waits for the next tick."""

    SEND = auto()
    CANCEL = auto()
    SELL = auto()
    PROTECT = auto()


Tried = set[tuple[Attempt, str]]


@mutable
class Work:
    """What to ask of the broker once the lock is released."""

    send: list[Order] = field(default_factory=list)
    cancel: list[Order] = field(default_factory=list)
    read_again: bool = False
    """Whether a sale waits for the broker to be shown a split."""


class GatePass:
    """One pass of the gate, over one snapshot."""

    def __init__(self, tx: BookTransaction, snapshot: Snapshot, quotes: Quotes, tried: Tried) -> None:
        self.tx, self.snapshot, self.quotes, self.tried = tx, snapshot, quotes, tried
        self.abilities, self.work = tx.engine.broker.abilities, Work()
        self._commitments: Commitments | None = None

    @property
    def commitments(self) -> Commitments:
        self._commitments = self._commitments or Commitments(self.tx)
        return self._commitments

    def quote(self, symbol: str) -> Quote | NoQuote:
        return self.quotes.get(symbol) or NoQuote("no quote")

    def price(self, symbol: str) -> Decimal | None:
        quote = self.quotes.get(symbol)
        return quote.price if isinstance(quote, Quote) else None

    def claim_approved(self) -> None:
        """Orders in doubt first, then sales, then buys in the order of their proposing."""
        book = self.tx.book
        for order in [order for order in book.orders.values() if self.snapshot.is_unlisted(order)]:
            self._settle_unlisted(order)
        approved = [proposal for proposal in book.proposals.values() if proposal.status is ProposalStatus.APPROVED]
        open_orders = book.open_orders() if approved else {}
        for proposal in sorted(approved, key=lambda proposal: proposal.action is Action.BUY):
            if proposals.approval_has_lapsed(self.tx, proposal):
                proposals.end(self.tx, proposal, ProposalWithdrawn, "it may no longer be sent unasked")
            elif proposal.action is Action.SELL:
                self._claim_sale(proposal, open_orders.get(proposal.symbol, []))
            else:
                self.claim_or_refuse(proposal)
        self.work.send.sort(key=lambda order: order.action is Action.BUY)

    def check_buy(self, proposal: Proposal, commitments: Commitments, *, requote: bool = False) -> Refusal | None:
        return check_buy(self.tx, self.snapshot, proposal, self.quote(proposal.symbol), commitments, requote=requote)

    def claim_or_refuse(self, proposal: Proposal) -> None:
        """Nobody is there to try an automatic buy again, so a refusal ends it."""
        if refusal := self.claim_buy(proposal):
            self.record_refusal(proposal, refusal, ProposalStatus.REFUSED)

    def claim_buy(self, proposal: Proposal, *, approver: str | None = None, requote: bool = False) -> Refusal | None:
        if refusal := self.check_buy(proposal, self.commitments, requote=requote):
            return refusal
        if approver:
            proposals.approve(self.tx, proposal, approver)
        order = self.intend(proposal, proposal.shares, requote=requote)
        self.commitments.add(order)
        return None

    def record_refusal(self, proposal: Proposal, refusal: Refusal, status: ProposalStatus) -> None:
        numbers = {"limit": refusal.limit, "actual": refusal.actual}
        self.tx.apply(
            OrderRefused.about(proposal, status=status, reason=refusal.code, message=refusal.message, **numbers)
        )

    def sellable(self, position: Position, open_orders: list[Order]) -> Decimal:
        unsettled = sum((order.unfilled for order in open_orders if order.action is Action.SELL), ZERO)
        free = free_shares(position, self.snapshot.account.holdings.get(position.symbol))
        return min(free, position.shares - unsettled)

    def may_sell(self) -> bool:
        return why_blocked(self.tx, Action.SELL) is None and self.tx.engine.in_hours(self.tx.now)

    def first_try(self, attempt: Attempt, key: str) -> bool:
        is_first = (attempt, key) not in self.tried
        self.tried.add((attempt, key))
        return is_first

    def cancel(self, order: Order) -> None:
        if self.first_try(Attempt.CANCEL, order.client_id):
            self.work.cancel.append(order)

    def _claim_sale(self, proposal: Proposal, open_orders: list[Order]) -> None:
        tx, symbol = self.tx, proposal.symbol
        if not self.may_sell() or (Attempt.SELL, symbol) in self.tried:
            return
        position, quote = tx.book.positions[symbol], self.quote(symbol)
        if isinstance(quote, NoQuote) and not self.abilities.has_own_prices:
            tx.alert(AlertKind.SALE_WAITING, symbol, f"a paper sale needs a price: {quote.reason}")
            return
        if position.split_lag and not self.abilities.applies_splits:
            self.work.read_again = True
            return
        working = [order for order in open_orders if order.status is OrderStatus.WORKING]
        if any((Attempt.CANCEL, order.client_id) not in self.tried for order in working):
            for order in working:
                self.cancel(order)
            return
        wanted = min(proposal.shares, position.shares) if proposal.intent.is_partial else position.shares
        shares = ZERO if working else min(wanted, self.sellable(position, open_orders))
        if shares < wanted:
            cause = f"order {open_orders[0].id} has not ended" if open_orders else "the broker shows no more as free"
            message = f"only {plain(max(shares, ZERO))} of {plain(wanted)} {symbol} can be sold now: {cause}"
            tx.alert(AlertKind.SALE_WAITING, symbol, message)
        else:
            tx.clear_alert(AlertKind.SALE_WAITING, symbol)
        if shares > 0:
            self.tried.add((Attempt.SELL, symbol))
            self.intend(proposal, shares)

    def intend(self, proposal: Proposal, shares: Decimal, *, requote: bool = False) -> Order:
        """Turn a proposal into an order. That is one change to the book, committed before anything is sent."""
        tx, price = self.tx, self.price(proposal.symbol)
        digest = sha256(f"{tx.book.salt}{proposal.id}{proposal.created_at}".encode()).digest()
        client_id = str(UUID(bytes=digest[:16], version=4))
        order = Order(f"o-{proposal.id}", client_id, proposal, shares, proposal.intent.terms, price, tx.now)
        tx.apply(OrderIntended.of(order, price=price, reference_price=price if requote else proposal.reference_price))
        return self._send(tx.book.orders[client_id])

    def _send(self, order: Order) -> Order:
        self.tx.book.marks.senders[order.client_id] = self.tx.engine.store.hold_sender()
        self.tried.add((Attempt.SEND, order.client_id))
        self.work.send.append(order)
        return order

    def _settle_unlisted(self, order: Order) -> None:
        """Send it again under the same client id, but only while the trade is still wanted."""
        if order.exists or (Attempt.SEND, order.client_id) in self.tried:
            return
        price, is_wanted = self.price(order.symbol), self._still_wanted(order)
        if order.protects and price and order.terms.are_met(order.action, price):
            if is_wanted:
                note = "it is not listed, its shares are free, and the price has passed it"
                orders.apply_report(self.tx, order, OrderReport(OrderStatus.CANCELLED, note=note))
        elif is_wanted and (price or (self.abilities.has_own_prices and not order.protects)):
            self._commitments = None
            self.tx.apply(OrderResent.of(order, price=price or order.price))
            self._send(order)
        elif self.abilities.lists_at_once:
            orders.apply_report(self.tx, order, OrderReport(OrderStatus.CANCELLED, note="it was never sent"))

    def _still_wanted(self, order: Order) -> bool:
        tx = self.tx
        if order.action is Action.BUY:
            has_lapsed = proposals.approval_has_lapsed(tx, order.proposal)
            return not has_lapsed and self.check_buy(order.proposal, Commitments(tx, without=order)) is None
        position = tx.book.positions.get(order.symbol)
        others = [each for each in tx.book.open_orders()[order.symbol] if each is not order]
        return position is not None and self.may_sell() and order.shares <= self.sellable(position, others)
