"""A broker that fills market orders at once, at the gate's quote plus slippage, and keeps its own account."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.domain.book import Account, Holding
from cortex_cli.domain.events import Event, Record
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ONE, ZERO, dollars, tidy
from cortex_cli.domain.orders import Action, Order, OrderReport, OrderStatus
from cortex_cli.engine.documents import PAPER
from cortex_cli.engine.ports import Clock, Document, Store, Transaction
from cortex_cli.profile.schema import Paper

_BASIS_POINTS = Decimal(10_000)
_REMEMBER_ORDERS = timedelta(days=1)
"""Counted only when another order arrives, and the engine settles its doubts before it sends one."""


@dataclass(slots=True)
class PaperAccount:
    is_open: bool = False
    cash: Decimal = ZERO
    holdings: dict[str, Holding] = field(default_factory=dict)
    orders: dict[str, tuple[datetime, OrderReport]] = field(default_factory=dict)
    last_splits: dict[str, Split] = field(default_factory=dict)


PAPER_ACCOUNT = Document("paper-account", PaperAccount, witness='"event":"paper_opened"')


def open_account(transaction: Transaction, settings: Paper, now: datetime) -> None:
    """Seed positions come on top of the starting cash."""
    holdings = {
        seed.symbol: Holding(seed.shares, seed.shares, seed.cost_basis, seed.opened_at or now)
        for seed in settings.seed_positions
    }
    transaction.replace(PAPER_ACCOUNT, PaperAccount(True, settings.starting_cash, holdings))
    transaction.record(Record(now, Event.PAPER_OPENED, PAPER, {"book": PAPER, "cash": settings.starting_cash}))


class PaperBroker:
    simulated = True

    def __init__(self, store: Store, clock: Clock, settings: Paper) -> None:
        self._store, self._clock, self._settings = store, clock, settings

    def account_id(self) -> str:
        return PAPER

    def account(self) -> Account:
        account = self._store.read(PAPER_ACCOUNT)
        if not account.is_open:
            with self._store.transaction() as transaction:
                account = self._opened(transaction)
        return Account(PAPER, account.cash, account.cash, dict(account.holdings))

    def _opened(self, transaction: Transaction) -> PaperAccount:
        if not transaction.edit(PAPER_ACCOUNT).is_open:
            open_account(transaction, self._settings, self._clock.now())
        return transaction.edit(PAPER_ACCOUNT)

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        known = self._store.read(PAPER_ACCOUNT).orders
        return {order.client_id: known[order.client_id][1] for order in orders if order.client_id in known}

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        now = self._clock.now()
        with self._store.transaction() as transaction:
            account = self._opened(transaction)
            for order in orders:
                if order.client_id not in account.orders:
                    account.orders[order.client_id] = (now, self._fill(account, order, now))
            reports = [account.orders[order.client_id][1] for order in orders]
            account.orders = {key: entry for key, entry in account.orders.items() if now - entry[0] < _REMEMBER_ORDERS}
        return reports

    def _fill(self, account: PaperAccount, order: Order, now: datetime) -> OrderReport:
        def rejected(reason: str) -> OrderReport:
            return OrderReport(OrderStatus.REJECTED, broker_id=order.id, note=reason)

        if order.price is None or order.stop_price is not None:
            return rejected("the paper broker takes only market orders with a quote")
        held = account.holdings.get(order.symbol) or Holding(ZERO, ZERO, ZERO, now)
        sign, fee = 1 if order.action is Action.BUY else -1, self._settings.fee_per_order
        price = order.price * (ONE + sign * self._settings.slippage_bps / _BASIS_POINTS)
        shares, cash = held.shares + sign * order.shares, account.cash - sign * order.shares * price - fee
        if shares < 0:
            return rejected("not enough shares to sell")
        if cash < 0 and order.action is Action.BUY:
            return rejected(f"with slippage and the fee it is {dollars(-cash)} more than the cash")
        cost = held.cost
        if order.action is Action.BUY:
            cost = tidy((held.shares * (cost or ZERO) + order.shares * price) / shares) if held.shares else price
        account.cash = cash
        account.holdings[order.symbol] = Holding(shares, shares, cost, held.managed_since)
        if not shares:
            del account.holdings[order.symbol]
            account.last_splits.pop(order.symbol, None)
        return OrderReport(OrderStatus.FILLED, order.shares, price, fee, order.id)

    def cancel(self, order: Order) -> None:
        """Every paper order has ended by the time it could be cancelled."""

    def follow_splits(self, splits: Sequence[Split]) -> None:
        with self._store.transaction() as transaction:
            account = transaction.edit(PAPER_ACCOUNT)
            for split in splits:
                held = account.holdings.get(split.symbol)
                if held and held.cost and account.last_splits.get(split.symbol) != split:
                    shares, cost = tidy(held.shares * split.new / split.old), tidy(held.cost * split.old / split.new)
                    account.holdings[split.symbol] = Holding(shares, shares, cost, held.managed_since)
                    account.last_splits[split.symbol] = split
