"""A broker that keeps its own account in the home, and fills orders at Cortex's quotes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.adapters.paper.account import PaperAccount, Ticket
from cortex_cli.domain.account import Balance, Holding, Holdings
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.events import Event, Record
from cortex_cli.domain.orders import Order, OrderReport
from cortex_cli.engine.documents import PAPER
from cortex_cli.engine.ports import Abilities, Broker, Clock, Document, Store, Transaction
from cortex_cli.profile.schema import Paper

PAPER_ACCOUNT = Document("paper-account", PaperAccount, witness='"event":"paper_opened"')
_REMEMBER_ORDERS = timedelta(days=1)
"""How long reports of ended orders are kept. Only `submit` prunes them, after unknown orders were looked up."""


def open_account(transaction: Transaction, settings: Paper, now: datetime) -> None:
    """Seed positions come on top of the starting cash."""
    holdings = {
        seed.symbol: Holding(seed.shares, seed.shares, seed.cost_basis, seed.opened_at or now)
        for seed in settings.seed_positions
    }
    transaction.replace(PAPER_ACCOUNT, PaperAccount(True, settings.starting_cash, holdings))
    transaction.record(Record(now, Event.PAPER_OPENED, PAPER, {"book": PAPER, "cash": settings.starting_cash}))


class PaperBroker(Broker):
    abilities = Abilities(
        lists_at_once=True, has_own_prices=False, fractional_limits=True, is_private=True, takes_batches=True
    )

    def __init__(self, store: Store, clock: Clock, settings: Paper) -> None:
        self._store, self._clock, self._settings = store, clock, settings

    def account_id(self) -> str:
        return PAPER

    def balance(self) -> Balance:
        account = self._read()
        return Balance(PAPER, account.cash, account.spendable())

    def holdings(self) -> Holdings:
        account = self._read()
        holdings = account.holdings.copy()
        for symbol, reserved in account.reserved_shares().items():
            holdings[symbol] = replace(holdings[symbol], free_shares=holdings[symbol].shares - reserved)
        return Holdings(holdings)

    def _read(self) -> PaperAccount:
        account = self._store.read(PAPER_ACCOUNT)
        if account.is_open:
            return account
        with self._store.transaction() as transaction:
            return self._opened(transaction)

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
                    ticket = Ticket(order.id, order.symbol, order.action, order.shares, order.terms, now)
                    account.place(order.client_id, ticket, order.price, self._settings)
            reports = [account.orders[order.client_id][1] for order in orders]
            account.orders = {
                key: entry
                for key, entry in account.orders.items()
                if key in account.resting or now - entry[0] < _REMEMBER_ORDERS
            }
        return reports

    def cancel(self, order: Order) -> None:
        with self._store.transaction() as transaction:
            transaction.edit(PAPER_ACCOUNT).cancel(order.client_id, self._clock.now())

    def follow(self, prices: Mapping[str, Decimal], actions: Sequence[CorporateAction]) -> bool:
        now = self._clock.now()
        if not (actions or self._store.read(PAPER_ACCOUNT).due(prices, now)):
            return False
        with self._store.transaction() as transaction:
            account = transaction.edit(PAPER_ACCOUNT)
            for action in actions:
                account.follow(action, now)
            account.match(prices, now, self._settings)
        return True
