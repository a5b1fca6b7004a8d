"""Under the lock: check each approved proposal and turn it into a saved order, ready to be sent."""

from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import sha256
from uuid import UUID

from cortex_cli.domain.book import Position
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote, Quote, Split
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import IN_DOUBT, Action, Order, OrderReport, OrderStatus, Proposal, ProposalStatus
from cortex_cli.engine import orders, proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.gate.buys import Commitments, check_buy
from cortex_cli.engine.marks import today, usable_quote
from cortex_cli.engine.reconcile import Snapshot
from cortex_cli.engine.splits import free_shares


@dataclass(slots=True)
class Work:
    """What to ask of the broker once the lock is released."""

    send: list[Order] = field(default_factory=list)
    cancel: list[Order] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    """Those that a simulated broker must follow before it takes the orders."""


class GatePass:
    """One pass of the gate. `tried` has what this command has sent already: a failure waits for the next tick."""

    def __init__(self, tx: BookTransaction, snapshot: Snapshot, tried: set[tuple[str, str]]) -> None:
        self.tx, self.snapshot, self.tried = tx, snapshot, tried
        self.work = Work()
        self._commitments: Commitments | None = None

    @property
    def commitments(self) -> Commitments:
        self._commitments = self._commitments or Commitments(self.tx)
        return self._commitments

    def claim_approved(self) -> None:
        """Orders in doubt first, then sales, then buys in the order of their proposing."""
        book = self.tx.book
        for order in [order for order in book.orders.values() if self.snapshot.is_unlisted(order)]:
            self._settle_unlisted(order)
        approved = [proposal for proposal in book.proposals.values() if proposal.status is ProposalStatus.APPROVED]
        open_orders = book.open_orders() if approved else {}
        for proposal in sorted(approved, key=lambda proposal: proposal.action is Action.BUY):
            if proposals.approval_has_lapsed(self.tx, proposal):
                proposals.end(self.tx, proposal, ProposalStatus.WITHDRAWN, "it may no longer be sent unasked")
            elif proposal.action is Action.SELL:
                self._claim_sale(proposal, open_orders.get(proposal.symbol, []))
            else:
                self.claim_or_refuse(proposal)
        self.work.send.sort(key=lambda order: order.action is Action.BUY)

    def claim_or_refuse(self, proposal: Proposal) -> None:
        """Nobody is there to try an automatic buy again, so a refusal ends it."""
        if refusal := self.claim_buy(proposal):
            del self.tx.book.proposals[proposal.symbol]
            proposal.status = ProposalStatus.REFUSED
            self.record_refusal(proposal, refusal)

    def claim_buy(self, proposal: Proposal, *, approver: str | None = None, requote: bool = False) -> Refusal | None:
        outcome = check_buy(self.tx, self.snapshot, proposal, self.commitments, requote=requote)
        if isinstance(outcome, Refusal):
            return outcome
        if approver:
            proposals.approve(self.tx, proposal, approver)
        if requote:
            proposal.reference_price = outcome.price
        self.commitments.add(proposal.symbol, proposal.shares * outcome.price)
        today(self.tx).buys += 1
        self.intend(proposal, proposal.shares, outcome.price)
        return None

    def record_refusal(self, proposal: Proposal, refusal: Refusal) -> None:
        self.tx.record(
            Event.ORDER_REFUSED,
            **proposals.event_fields(proposal),
            status=proposal.status,
            reason=refusal.code,
            message=refusal.message,
            limit=refusal.limit,
            actual=refusal.actual,
        )

    def sellable(self, position: Position, open_orders: list[Order]) -> Decimal:
        unsettled = sum((order.unfilled for order in open_orders if order.action is Action.SELL), ZERO)
        if position.split_lag and self.tx.engine.broker.simulated:
            return position.shares - unsettled
        return min(
            free_shares(position, self.snapshot.account.holdings.get(position.symbol)), position.shares - unsettled
        )

    def may_sell(self) -> bool:
        return why_blocked(self.tx, Action.SELL) is None and self.tx.engine.in_hours(self.tx.now)

    def first_try(self, kind: str, key: str) -> bool:
        is_first = (kind, key) not in self.tried
        self.tried.add((kind, key))
        return is_first

    def cancel(self, order: Order) -> None:
        if self.first_try("cancel", order.client_id):
            self.work.cancel.append(order)

    def _claim_sale(self, proposal: Proposal, open_orders: list[Order]) -> None:
        tx, symbol = self.tx, proposal.symbol
        if not self.may_sell() or ("sell", symbol) in self.tried:
            return
        position, quote = tx.book.positions[symbol], usable_quote(tx, self.snapshot.quotes, symbol)
        if isinstance(quote, NoQuote) and tx.engine.broker.simulated:
            tx.alert("sale_waiting", symbol, f"a paper sale needs a price: {quote.reason}")
            return
        working = [order for order in open_orders if order.status is OrderStatus.WORKING]
        if any(("cancel", order.client_id) not in self.tried for order in working):
            for order in working:
                self.cancel(order)
            return
        wanted = min(proposal.shares, position.shares) if proposal.is_partial else position.shares
        shares = ZERO if working else min(wanted, self.sellable(position, open_orders))
        if shares < wanted:
            cause = f"order {open_orders[0].id} has not ended" if open_orders else "the broker shows no more as free"
            message = f"only {plain(max(shares, ZERO))} of {plain(wanted)} {symbol} can be sold now: {cause}"
            tx.alert("sale_waiting", symbol, message)
        else:
            tx.clear_alert("sale_waiting", symbol)
        if shares > 0:
            self.tried.add(("sell", symbol))
            self.intend(proposal, shares, quote.price if isinstance(quote, Quote) else None)

    def intend(self, proposal: Proposal, shares: Decimal, price: Decimal | None) -> None:
        """The claim and the order are one change to the book, committed before anything is sent."""
        tx, book = self.tx, self.tx.book
        if book.proposals.get(proposal.symbol) is proposal:
            del book.proposals[proposal.symbol]
        proposal.status = ProposalStatus.SUBMITTED
        digest = sha256(f"{book.salt}{proposal.id}{proposal.created_at}".encode()).digest()
        order = Order(f"o-{proposal.id}", str(UUID(bytes=digest[:16], version=4)), proposal, shares, price, tx.now)
        book.orders[order.client_id] = order
        self._send(order, Event.ORDER_INTENDED)

    def _send(self, order: Order, event: Event) -> None:
        order.sender = self.tx.engine.store.hold_sender()
        self.tried.add(("send", order.client_id))
        self.work.send.append(order)
        if (position := self.tx.book.positions.get(order.symbol)) and position.split_lag:
            self.work.splits.append(position.split_lag.split)
        self.tx.record(event, **orders.event_fields(order), price=order.price)

    def _settle_unlisted(self, order: Order) -> None:
        """Resend under the same client id, and only while the trade is still wanted."""
        if order.exists or ("send", order.client_id) in self.tried:
            return
        quote = usable_quote(self.tx, self.snapshot.quotes, order.symbol)
        simulated = self.tx.engine.broker.simulated
        if order.stop_price and not (isinstance(quote, Quote) and quote.price > order.stop_price):
            if isinstance(quote, Quote) and self._still_wanted(order):
                note = "it is not listed, its shares are free, and the price has passed it"
                orders.apply_report(self.tx, order, OrderReport(OrderStatus.CANCELLED, note=note))
        elif self._still_wanted(order) and (isinstance(quote, Quote) or not simulated):
            order.attempts += 1
            order.price = quote.price if isinstance(quote, Quote) else order.price
            self._commitments = None
            self._send(order, Event.ORDER_RESENT)
        elif simulated:
            # Only a broker that lists orders at once can prove that one does not exist.
            orders.apply_report(self.tx, order, OrderReport(OrderStatus.CANCELLED, note="it was never sent"))

    def _still_wanted(self, order: Order) -> bool:
        assert order.status in IN_DOUBT
        tx = self.tx
        if order.action is Action.BUY:
            if proposals.approval_has_lapsed(tx, order.proposal):
                return False
            return isinstance(check_buy(tx, self.snapshot, order.proposal, Commitments(tx, without=order)), Quote)
        position = tx.book.positions.get(order.symbol)
        others = [each for each in tx.book.orders.values() if each.symbol == order.symbol and each is not order]
        return (
            position is not None
            and self.may_sell()
            and order.shares <= self.sellable(position, [each for each in others if each.is_open])
        )
