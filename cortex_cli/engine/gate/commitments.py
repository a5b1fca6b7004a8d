"""What the account is already in for, which the caps count a buy on top of."""

from decimal import Decimal

from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Order, Proposal
from cortex_cli.engine import order_list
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
        self.reserved: set[str] = set()
        """The ids of buys that have passed the gate, and wait for a resting stop to be cancelled."""
        self.exposure = sum(map(book.value_of, book.positions.values()), ZERO)
        self.cash = book.marks.spendable + sum(min(ZERO, fills.cash_flow) for fills in book.settling.values())
        self.buys_today = today(tx).buys - (without is not None)
        for order in book.orders.values():
            if order.is_open and order is not without:
                self._count(order)
        for symbol in snapshot.listed:
            for listed in order_list.open_elsewhere(book, snapshot, symbol, Action.BUY):
                self.symbols.add(symbol)
                self.on_order.add(symbol)
                price = listed.terms.price or book.marks.price(symbol) or ZERO
                self.exposure += order_list.unfilled([listed]) * price

    def add(self, order: Order) -> None:
        self.buys_today += 1
        self._count(order)

    def reserve(self, proposal: Proposal, price: Decimal) -> None:
        self.reserved.add(proposal.id)
        self.buys_today += 1
        self.exposure += proposal.shares * price
        self.cash -= proposal.shares * price

    def _count(self, order: Order) -> None:
        self.symbols.add(order.symbol)
        if not order.protects:
            self.on_order.add(order.symbol)
        if order.action is Action.BUY:
            price: Decimal = order.terms.price or order.price or order.proposal.reference_price
            self.exposure += order.unfilled * (order.proposal.intent.terms.price or order.price or price)
            self.cash -= order.unfilled * price
