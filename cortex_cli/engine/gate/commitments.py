"""What the account is already in for, which the caps count a buy on top of."""

from decimal import Decimal

from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Order, OrderStatus, Proposal
from cortex_cli.engine import approvals, order_list
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import today
from cortex_cli.engine.snapshot import Snapshot


class Commitments:
    """Holdings, open buys whoever placed them, and fills that the broker does not show yet."""

    def __init__(self, tx: BookTransaction, snapshot: Snapshot, *, without: Order | None = None) -> None:
        book = tx.book
        self.symbols = {*book.positions, *snapshot.holdings.short}
        self.on_order: set[str] = set()
        """Those with an open order, other than a resting stop."""
        self.reserved: dict[str, Decimal] = {}
        """By id, the cost of buys that have passed the gate, and wait for their limit or for a stop to be cancelled."""
        held = () if tx.profile.caps.max_total_exposure is None else book.positions.values()
        self.exposure = sum(map(book.value_of, held), ZERO)
        """For `maxTotalExposure`, and whole only if that is set."""
        self.cash = book.marks.spendable + sum(min(ZERO, fills.cash_flow) for fills in book.settling.values())
        self.buys_today = today(tx).buys - (without is not None)
        at_the_broker = ZERO
        for order in book.orders.values():
            if order.is_open and order is not without:
                self._count(order)
                if order.action is Action.BUY and order.status is OrderStatus.WORKING:
                    at_the_broker += order.unfilled * _most_for_a_share(order)
        # What the broker holds back for its working buys is already missing from `spendable`.
        self.cash += min(at_the_broker, max(ZERO, book.cash - book.marks.spendable))
        for proposal in book.proposals.values():
            if proposal.is_held:
                self.reserve(proposal, proposal.intent.terms.price or proposal.reference_price)
        elsewhere = [each for each in approvals.not_ours(book, snapshot) if each.action is Action.BUY]
        for symbol in snapshot.listed:
            elsewhere += order_list.open_elsewhere(book, snapshot, symbol, Action.BUY)
        for listed in elsewhere:
            self.symbols.add(listed.symbol)
            self.on_order.add(listed.symbol)
            price = listed.terms.price or book.marks.price(listed.symbol) or ZERO
            self.exposure += order_list.unfilled([listed]) * price

    def add(self, order: Order) -> None:
        self.buys_today += 1
        self._count(order)

    def reserve(self, proposal: Proposal, price: Decimal) -> None:
        cost = self.reserved[proposal.id] = proposal.shares * price
        self.buys_today, self.exposure, self.cash = self.buys_today + 1, self.exposure + cost, self.cash - cost

    def release(self, proposal: Proposal) -> None:
        if (cost := self.reserved.pop(proposal.id, None)) is not None:
            self.buys_today, self.exposure, self.cash = self.buys_today - 1, self.exposure - cost, self.cash + cost

    def _count(self, order: Order) -> None:
        self.symbols.add(order.symbol)
        if not order.protects:
            self.on_order.add(order.symbol)
        if order.action is Action.BUY:
            price = _most_for_a_share(order)
            self.exposure += order.unfilled * (order.proposal.intent.terms.price or order.price or price)
            self.cash -= order.unfilled * price


def _most_for_a_share(buy: Order) -> Decimal:
    return buy.terms.price or buy.price or buy.proposal.reference_price
