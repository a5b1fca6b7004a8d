"""Robinhood's one agentic account as a broker."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from cortex_cli.adapters.common.broker_figures import price_text, spendable
from cortex_cli.adapters.robinhood import replies
from cortex_cli.adapters.robinhood.api import CallFailed, RobinhoodApi
from cortex_cli.domain.account import Account
from cortex_cli.domain.errors import CortexError, ServiceError
from cortex_cli.domain.intents import Action, TimeInForce
from cortex_cli.domain.money import plain, round_shares
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.times import rfc3339
from cortex_cli.engine.ports import Abilities, Broker

CLOCK_SKEW_MAX = timedelta(hours=6)
"""How long before an order's creation the listing starts, in case the two clocks differ."""
APPROVAL_GRACE = timedelta(minutes=15)
"""An order approved at the last moment needs time to be listed."""
APPROVAL_LIFE_ASSUMED = timedelta(days=1)
SALE_REVIEW_SECONDS = 3.0
PLACE_SECONDS = 30.0


class RobinhoodBroker(Broker):
    abilities = Abilities()

    def __init__(self, api: RobinhoodApi) -> None:
        self._api = api

    def account_id(self) -> str:
        return self._api.account_number

    def account(self) -> Account:
        account = {"account_number": self.account_id()}
        portfolio = replies.RobinhoodPortfolio.read(self._api.read("get_portfolio", account))
        rows = [row for page in self._api.pages("get_equity_positions", "positions", account) for row in page]
        cash, powers = portfolio.cash, portfolio.powers
        if cash is None or powers.buying_power is None:
            raise ServiceError("Robinhood's portfolio has no readable cash or buying power")
        if not rows and portfolio.equity_value:
            # The last holding may have been sold between the two reads.
            portfolio = replies.RobinhoodPortfolio.read(self._api.read("get_portfolio", account))
            if portfolio.equity_value:
                raise ServiceError("Robinhood lists no positions, yet its portfolio has stock")
        free_cash = spendable(cash, powers.buying_power, powers.unleveraged_buying_power)
        return Account(self.account_id(), cash, free_cash, *replies.read_holdings(rows))

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        """Robinhood cannot search by ref_id, so one listing, newest first, is read until every order is found."""
        if not orders:
            return {}
        by_key = {key: order for order in orders for key in (order.client_id, order.broker_id, order.approval_id)}
        by_key.pop(None, None)
        since = (min(order.created_at for order in orders) - CLOCK_SKEW_MAX).replace(microsecond=0)
        filters = {"account_number": self.account_id(), "created_at_gte": rfc3339(since)}
        reports: dict[str, OrderReport] = {}
        has_row_without_id = False
        for page in self._api.pages("get_equity_orders", "orders", filters):
            for row in map(replies.RobinhoodOrder.read, page):
                if order := by_key.get(row.id) or by_key.get(row.ref_id):
                    reports.setdefault(order.client_id, replies.read_order(row, order))
                else:
                    has_row_without_id |= row.id is None
            if len(reports) == len(orders):
                break
        for order in (order for order in orders if order.client_id not in reports):
            if has_row_without_id:
                note = "Robinhood lists an order that cannot be read, which may be this one"
                reports[order.client_id] = OrderReport(OrderStatus.UNKNOWN, note=note)
            elif order.approval_id and not order.broker_id:
                reports[order.client_id] = self._unapproved(order)
        return reports

    def _unapproved(self, order: Order) -> OrderReport:
        """The report for an order sent for approval and not listed. A declined one never is, so it just expires."""
        expiry = order.approval_expires_at or order.created_at + APPROVAL_LIFE_ASSUMED
        if self._api.clock.now() > expiry + APPROVAL_GRACE:
            return OrderReport(OrderStatus.CANCELLED, note="it was not approved in the Robinhood app in time")
        return OrderReport(OrderStatus.AWAITING_APPROVAL, approval_id=order.approval_id, approval_expires_at=expiry)

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        return [self._submit(order) for order in orders]

    def _submit(self, order: Order) -> OrderReport:
        try:
            if order.attempts > 1 and order.action is Action.BUY and self._asks_for_approval():
                note = "it was not sent again, since the first attempt may await your approval in the Robinhood app"
                return OrderReport(OrderStatus.UNKNOWN, duplicate=True, note=note)
            terms = self._terms(order)
            remark = self._review_buy(terms) if order.action is Action.BUY else self._review_sale(terms)
            data = self._place(terms, order)
        except CortexError as error:
            return OrderReport(OrderStatus.REJECTED, note=error.message)
        if isinstance(data, OrderReport):
            return data
        report = replies.read_placement(data, order)
        return replace(report, note=report.note or remark)

    def _asks_for_approval(self) -> bool:
        """Whether orders need approval in the app. False on a connection that lacks the tool to ask.

        An approved order gets a new ref_id, so a buy that is sent again could fill twice.
        """
        try:
            data = self._api.read("get_trade_approval_setting", {"account_number": self.account_id()})
        except CallFailed as error:
            if error.status and error.is_temporary:
                raise
            return False
        return replies.ApprovalSetting.read(data.get("setting")).human_must_approve_trades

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
            raise ServiceError(f"{plain(order.shares)} shares is less than Robinhood can trade")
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

    def _review_buy(self, terms: dict[str, str]) -> str | None:
        alert = replies.read_alert(self._api.read("review_equity_order", terms))
        if alert and self._api.settings.refuse_on_review_warning:
            raise ServiceError(f"Robinhood's review warned of {alert}, and robinhood.refuseOnReviewWarning is on")
        return alert and f"Robinhood's review warned of {alert}"

    def _review_sale(self, terms: dict[str, str]) -> str | None:
        """A note on the review's outcome. It is tried once, briefly, and never blocks the sale."""
        try:
            alert = replies.read_alert(self._api.call("review_equity_order", terms, timeout=SALE_REVIEW_SECONDS))
        except ServiceError as error:
            return f"sent without a review: {error.message}"
        return alert and f"Robinhood's review warned of {alert}"

    def cancel(self, order: Order) -> None:
        broker_id = order.broker_id
        if broker_id is None:
            report = self.lookup([order]).get(order.client_id)
            if report and report.status is OrderStatus.AWAITING_APPROVAL:
                raise ServiceError("it awaits your approval; decline it in the Robinhood app")
            if report is None or (broker_id := report.broker_id) is None:
                return
        try:
            data = self._api.call("cancel_equity_order", {"account_number": self.account_id(), "order_id": broker_id})
        except CallFailed as error:
            if error.status == 403 and "cannot be cancelled" in error.message:
                return
            raise
        if data.get("accepted") is not True:
            raise ServiceError("Robinhood did not accept the cancellation")
