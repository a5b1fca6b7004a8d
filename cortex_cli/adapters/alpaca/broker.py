"""Alpaca as a broker."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import quote

from cortex_cli.adapters.alpaca.api import AlpacaApi, AlpacaError, unreadable
from cortex_cli.adapters.alpaca.orders import AlpacaOrders, order_path
from cortex_cli.adapters.alpaca.reports import read_block, read_holdings, read_refusal, read_report
from cortex_cli.adapters.alpaca.rows import AlpacaAccount, AlpacaAsset, AlpacaOrder
from cortex_cli.adapters.common.broker_figures import price_text, spendable
from cortex_cli.adapters.common.broker_orders import rejected, unknown
from cortex_cli.adapters.common.net.web import NotSent, host_of
from cortex_cli.adapters.common.side_by_side import read_each
from cortex_cli.domain.account import Asset, Balance, Holding, Holdings, account_key
from cortex_cli.domain.errors import BadInput, LoginLost, ServiceError, excerpt
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import plain
from cortex_cli.domain.orders import ENDED, ListedOrder, Order, OrderReport
from cortex_cli.engine.ports import Abilities, Broker

PAPER_HOST = "paper-api.alpaca.markets"
ACCOUNT_SHARED_FOR = timedelta(seconds=10)
"""How long `balance` may reuse the reply that `account_id` fetched, which saves a request in each tick."""
REQUESTS_KEPT_FOR_SALES = 60
ASSET_SECONDS = 3.0
_ENDING_OR_ENDED = re.compile(r"already\b.*\b(filled|cancell?ed|expired|rejected)\b|pending.cancel")


class AlpacaBroker(Broker):
    def __init__(self, api: AlpacaApi) -> None:
        self.api, self._orders = api, AlpacaOrders(api)
        self._id: str | None = None
        self._unused_account: tuple[datetime, AlpacaAccount] | None = None

    @property
    def abilities(self) -> Abilities:
        is_paper = host_of(self.api.settings.url) == PAPER_HOST
        return Abilities(applies_actions=not is_paper, replaces_orders=True, fractional_limits=True)

    def account_id(self) -> str:
        if self._id is None:
            row = AlpacaAccount.read(self.api.trading("/v2/account"))
            self._id, self._unused_account = _account_id(row), (self.api.clock.now(), row)
        return self._id

    def balance(self) -> Balance:
        unused, self._unused_account = self._unused_account, None
        if unused and self.api.clock.now() - unused[0] <= ACCOUNT_SHARED_FOR:
            row = unused[1]
        else:
            row = AlpacaAccount.read(self.api.trading("/v2/account"))
        self._id = _account_id(row)
        if row.cash is None:
            raise unreadable("a cash balance")
        return Balance(self._id, row.cash, spendable(row.cash, row.buying_power), read_block(row))

    def holdings(self) -> Holdings:
        holdings = read_holdings(self.api.trading("/v2/positions"))
        return replace(holdings, reached_by=account_key(self.api.key_id))

    def holding(self, symbol: str) -> Holding | None:
        return read_holdings([self.api.trading(f"/v2/positions/{quote(symbol, safe='')}")]).long.get(symbol)

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        return self._orders.lookup(orders)

    def has_filled(self, client_id: str) -> bool:
        row = self._orders.find(client_id)
        return row is not None and self._orders.follow(row, {}).filled_shares > 0

    def listed(self, since: datetime, symbol: str | None = None) -> list[ListedOrder]:
        return self._orders.listed(since, symbol)

    def assets(self, symbols: Collection[str]) -> dict[str, Asset]:
        answers = read_each("Alpaca", self._asset, set(symbols), ASSET_SECONDS)
        return {symbol: asset for symbol, asset in answers if isinstance(asset, Asset)}

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        self._unused_account = None
        return [self._place(order) for order in orders]

    def cancel(self, order: Order) -> None:
        broker_id = order.broker_id
        if broker_id is None:
            row = self._orders.find(order.client_id)
            if row is None:
                raise ServiceError("Alpaca does not list the order")
            broker_id = row.id
        self._cancel(broker_id)

    def _cancel(self, broker_id: str | None) -> None:
        """A 422 is given both for an order that has ended and for one that works on, so in doubt the order is read."""
        try:
            self.api.write("DELETE", order_path(broker_id))
        except AlpacaError as error:
            reason = error.reason.lower()
            if error.status != 422 or re.search("pending.replace", reason):
                raise
            if _ENDING_OR_ENDED.search(reason):
                return
            row = self._orders.read(broker_id)
            report = self._orders.follow(row, {})
            if report.status in ENDED or row.status == "pending_cancel":
                return
            if row.status != "replaced" or report.broker_id == broker_id:
                raise
            self._cancel(report.broker_id)

    def _asset(self, symbol: str) -> Asset | None:
        try:
            row = AlpacaAsset.read(self.api.trading(f"/v2/assets/{quote(symbol, safe='')}"))
        except AlpacaError as error:
            return Asset("Alpaca does not know the symbol") if error.is_not_found else None
        if row.status not in (None, "active"):
            return Asset(f"Alpaca lists it as {excerpt(row.status)}", row.fractionable)
        if row.tradable is None:
            return None
        return Asset(None if row.tradable else "Alpaca lists it as not tradable", row.fractionable)

    def _place(self, order: Order) -> OrderReport:
        method, path, body = "POST", "/v2/orders", _new_order(order)
        if order.replaces:
            if order.shares % 1:
                return rejected("Alpaca replaces only orders for whole shares")
            if not self.api.allowance.take(self.api.clock.now(), keeping=REQUESTS_KEPT_FOR_SALES):
                return rejected("the rest of Alpaca's requests for this minute are kept for sales", try_again=True)
            method, path, body = "PATCH", order_path(order.replaces), _changeable_terms(order)
        try:
            row = AlpacaOrder.read(self.api.write(method, path, body).json())
            if row.client_order_id != order.client_id:
                raise unreadable("an order")
            return read_report(row)
        except (NotSent, LoginLost, BadInput) as error:
            return rejected(error.message, try_again=isinstance(error, NotSent))
        except AlpacaError as error:
            return read_refusal(error, is_replacement=bool(order.replaces))
        except ServiceError as error:
            return unknown(error)


def _account_id(row: AlpacaAccount) -> str:
    if row.id is None:
        raise unreadable("an account")
    return row.id


def _changeable_terms(order: Order) -> dict[str, str]:
    body = {"client_order_id": order.client_id, "qty": plain(order.shares), "time_in_force": order.terms.time_in_force}
    return body | ({f"{order.terms.type}_price": price_text(order.terms.price)} if order.terms.price else {})


def _new_order(order: Order) -> dict[str, str]:
    intent = "buy_to_open" if order.action is Action.BUY else "sell_to_close"
    fixed = {"symbol": order.symbol, "side": order.action.value, "type": order.terms.type, "position_intent": intent}
    return fixed | _changeable_terms(order)
