"""Robinhood's one agentic account as a broker."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from cortex_cli.adapters.common.broker_figures import price_text, spendable
from cortex_cli.adapters.common.broker_orders import rejected, unknown
from cortex_cli.adapters.common.deadline import start
from cortex_cli.adapters.common.side_by_side import batches, read_each
from cortex_cli.adapters.robinhood import replies, reports
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi
from cortex_cli.adapters.robinhood.approvals import RobinhoodApprovals
from cortex_cli.adapters.robinhood.orders import RobinhoodOrders
from cortex_cli.domain.account import Asset, Balance, Holdings, account_key
from cortex_cli.domain.errors import BadInput, CortexError, ServiceError, excerpt
from cortex_cli.domain.intents import Action, TimeInForce
from cortex_cli.domain.money import plain, round_shares
from cortex_cli.domain.orders import ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.engine.ports import Abilities, Broker

PLACE_SECONDS = 30.0
ASSET_BATCH = 10
ASSET_SECONDS = 3.0
ROUTINE_NOTICE = "EQUITY_SUITABILITY"
"""It comes on clean orders too. Where it is a real block, the placement is refused."""


class RobinhoodBroker(Broker):
    abilities = Abilities(never_shorts=True, has_approvals=True)

    def __init__(self, api: RobinhoodApi) -> None:
        self._api, self._orders, self._approvals = api, RobinhoodOrders(api), RobinhoodApprovals(api)
        self._remarks: dict[str, str] = {}

    def account_id(self) -> str:
        return self._api.account_number

    def balance(self) -> Balance:
        blocked, number = reports.read_block(self._api.current_account()), self.account_id()
        portfolio = replies.RobinhoodPortfolio.read(self._api.read("get_portfolio", {"account_number": number}))
        cash, powers = portfolio.cash, portfolio.powers
        if cash is None or powers.buying_power is None:
            raise ServiceError("Robinhood's portfolio has no readable cash or buying power")
        return Balance(number, cash, spendable(cash, powers.buying_power, powers.unleveraged_buying_power), blocked)

    def holdings(self) -> Holdings:
        pages = self._api.pages("get_equity_positions", "positions", {"account_number": self.account_id()})
        holdings = reports.read_holdings([row for page, _ in pages for row in page])
        return replace(holdings, reached_by=account_key(self.account_id()))

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        """A request that is not approved is never in the order list, so its own state stands if that fails."""
        if not (asked := [each for each in orders if each.status is OrderStatus.AWAITING_APPROVAL]):
            return self._orders.lookup(orders)
        listing = start(partial(self._orders.lookup, orders))
        answer: dict[str, OrderReport] = {}
        with suppress(ServiceError):
            answer = self._approvals.lookup(asked)
        try:
            listed = listing.result()
        except ServiceError as error:
            if not answer:
                raise
            listed = {each.client_id: unknown(error) for each in orders}
        return listed | answer | {key: report for key, report in listed.items() if report.broker_id}

    def listed(self, since: datetime, symbol: str | None = None) -> list[ListedOrder]:
        return self._orders.listed(since, symbol)

    def assets(self, symbols: Collection[str]) -> dict[str, Asset]:
        answers = read_each("Robinhood", self._assets, batches(symbols, ASSET_BATCH), ASSET_SECONDS)
        return {
            symbol: found[symbol]
            for batch, found in answers
            if isinstance(found, dict)
            for symbol in found.keys() & batch
        }

    def _assets(self, symbols: list[str]) -> dict[str, Asset]:
        account = self._api.account
        rows, unknown = self._api.results("get_equity_tradability", symbols, {"account_number": self.account_id()})
        found = {row.symbol: reports.read_asset(row, account) for row in replies.Tradability.readable(rows)}
        return dict.fromkeys(unknown, Asset("Robinhood does not know the symbol")) | found

    def review(self, order: Order) -> OrderReport | None:
        if order.action is not Action.BUY:
            return None
        try:
            alert = reports.read_alert(self._api.read("review_equity_order", self._terms(order)))
        except CortexError as error:
            return _not_placed(error)
        if alert:
            remark = f"Robinhood's review warned of {excerpt(alert, 80)}"
            if alert != ROUTINE_NOTICE and self._api.settings.refuse_on_review_warning:
                return rejected(f"{remark}, and robinhood.refuseOnReviewWarning is on")
            self._remarks[order.client_id] = remark
        return None

    def needs_approval(self) -> bool | None:
        return self._approvals.are_on()

    def requests(self) -> list[ListedOrder]:
        return self._approvals.pending()

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        return [self._submit(order) for order in orders]

    def _submit(self, order: Order) -> OrderReport:
        remark = self._remarks.pop(order.client_id, None)
        try:
            data = self._place(self._terms(order), order)
        except CortexError as error:
            return _not_placed(error)
        if isinstance(data, OrderReport):
            return data
        report = reports.read_placement(data, order)
        return replace(report, note=report.note or remark)

    def _place(self, terms: dict[str, str], order: Order) -> dict[str, Any] | OrderReport:
        """Robinhood's reply, or an UNKNOWN report if the call failed. Raises only if surely nothing was placed."""
        try:
            return self._api.call("place_equity_order", {**terms, "ref_id": order.client_id}, timeout=PLACE_SECONDS)
        except CallFailed as error:
            if error.refused:
                raise
            return OrderReport(OrderStatus.UNKNOWN, duplicate=error.status == 409, note=error.message)

    def _terms(self, order: Order) -> dict[str, str]:
        if not (shares := round_shares(order.shares)):
            raise BadInput(f"{plain(order.shares)} shares is less than Robinhood can trade")
        terms = {
            "account_number": self.account_id(),
            "symbol": order.symbol,
            "side": order.action.value,
            "type": "stop_market" if order.terms.stop_price else order.terms.type,
            "quantity": plain(shares),
            "time_in_force": "gtc" if order.terms.time_in_force is TimeInForce.GTC else "gfd",
            "market_hours": "regular_hours",
        }
        return terms | ({f"{order.terms.type}_price": price_text(order.terms.price)} if order.terms.price else {})

    def cancel(self, order: Order) -> None:
        broker_id = order.broker_id
        if broker_id is None:
            if order.approval_id and self._approvals.decline(order.approval_id):
                return
            report = self.lookup([order]).get(order.client_id)
            if report is None or report.status is OrderStatus.CANCELLED:
                return
            if report.status is OrderStatus.AWAITING_APPROVAL:
                raise ServiceError(f"decline it in the Robinhood app, then run `cortex orders resolve {order.id}`")
            if (broker_id := report.broker_id) is None:
                raise ServiceError(report.note or "Robinhood gives no id for the order")
        try:
            data = self._api.call("cancel_equity_order", {"account_number": self.account_id(), "order_id": broker_id})
        except CallFailed as error:
            if error.status == 403 and "cannot be cancelled" in error.message:
                return
            raise
        if data.get("accepted") is not True:
            raise ServiceError("Robinhood did not accept the cancellation")
        self._orders.cancelled.add(broker_id)


def _not_placed(error: CortexError) -> OrderReport:
    """An outage may pass. A refusal, a lost login or the wrong account will not."""
    is_outage = error.is_temporary if isinstance(error, CallFailed) else error.code == ServiceError.code
    return rejected(error.message, try_again=is_outage)
