"""Holdings, assets and order reports, made from Robinhood's replies."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cortex_cli.adapters.common.broker_orders import listed_terms, shares_for
from cortex_cli.adapters.robinhood.replies import (
    AccountTradability,
    Approval,
    Execution,
    OrderChecks,
    ProposedOrder,
    RobinhoodAccount,
    RobinhoodOrder,
    RobinhoodPosition,
    Tradability,
)
from cortex_cli.domain.account import Asset, Holding, Holdings
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO, round_shares
from cortex_cli.domain.orders import Cause, ListedOrder, Order, OrderReport, OrderStatus

EXPIRED = OrderReport(OrderStatus.CANCELLED, note="it was not approved in the Robinhood app in time")
_UNAPPROVED = {
    "APPROVAL_STATE_DECLINED": OrderReport(OrderStatus.CANCELLED, note="declined in the app", cause=Cause.DECLINED),
    "APPROVAL_STATE_EXPIRED": EXPIRED,
}
_ENDINGS = {
    "filled": OrderStatus.FILLED,
    **dict.fromkeys(("cancelled", "partially_filled_rest_cancelled", "voided"), OrderStatus.CANCELLED),
    **dict.fromkeys(("rejected", "failed", "locate_failed"), OrderStatus.REJECTED),
}


def read_block(account: RobinhoodAccount) -> str | None:
    if account.deactivated or account.permanently_deactivated:
        return "Robinhood has deactivated the account"
    return None if account.state == "active" else f"Robinhood gives the account's state as {excerpt(account.state)}"


def read_holdings(rows: list[Any]) -> Holdings:
    """A row with no symbol raises, because a holding that is left out would be taken as sold.

    Quantities are cut to the six decimals that an order takes, or a position could never be closed.
    """
    long, short, uncounted = {}, {}, set()
    for row in map(RobinhoodPosition.read, rows):
        if row.type == "empty":
            continue
        if row.quantity != ZERO and not row.symbol_as_sent:
            raise ServiceError("Robinhood lists a position with no symbol")
        if row.symbol is None:
            continue
        if row.quantity is None:
            uncounted.add(row.symbol)
        elif row.quantity and (row.quantity < 0 or row.type == "short"):
            short[row.symbol] = abs(row.quantity)
        elif shares := round_shares(row.quantity):
            free = row.shares_available_for_sells
            if free is None:  # Robinhood refuses to sell more than is free, so too high a figure cannot open a short.
                free = shares - row.shares_held_for_sells
            long[row.symbol] = Holding(shares, max(ZERO, min(round_shares(free), shares)), row.average_buy_price)
    return Holdings(long, frozenset(uncounted), short)


def read_asset(row: Tradability, account: RobinhoodAccount) -> Asset:
    """A limit for a type of account counts if it names this account's type, or if every type has one."""
    limits = list(AccountTradability.readable(row.account_type_tradabilities))
    own = [each for each in limits if each.account_type in (account.type, account.brokerage_account_type)]
    allowed = [each.account_type_tradability for each in own or limits]
    reason = None
    if row.state != "active":
        reason = f"Robinhood lists it as {excerpt(row.state)}"
    elif not row.tradeable:
        reason = "Robinhood lists it as not tradable"
    elif allowed and "tradable" not in allowed:
        reason = f"Robinhood lists it as {excerpt(allowed[0])} for this account"
    return Asset(reason, row.fractional_tradability == "tradable")


def read_order(row: RobinhoodOrder, order: Order) -> OrderReport:
    """The report for `order`: UNKNOWN if the row is unreadable."""
    try:
        if row.symbol not in (None, order.symbol) or row.side not in (None, order.action):
            raise ValueError("another symbol or side")
        return _report(row)
    except ValueError as error:
        return OrderReport(OrderStatus.UNKNOWN, broker_id=row.id, note=f"Robinhood's report has {error}")


def read_listed(row: RobinhoodOrder) -> ListedOrder | None:
    """None for a row that cannot be read."""
    if not (row.symbol and row.side and row.created_at and (row.quantity or row.dollars)):
        return None
    try:
        report, action = _report(row), Action(row.side)
    except ValueError:
        return None
    shares = row.quantity or shares_for(row.dollars, row.price, report)
    was_approved = row.agent_initiated and row.placed_agent == "user"
    return ListedOrder(row.ref_id or "", row.symbol, action, shares, row.created_at, report, was_approved)


def _report(row: RobinhoodOrder) -> OrderReport:
    """WORKING for any state not known to be final."""
    if row.id is None or row.state is None or row.cumulative_quantity is None:
        raise ValueError("no id, state or filled quantity")
    status = _ENDINGS.get(row.state, OrderStatus.WORKING)
    price = row.average_price if row.cumulative_quantity else None
    note = excerpt(row.reject_reason or row.state, 200) if status is OrderStatus.REJECTED else None
    ended_at = row.last_transaction_at if status is OrderStatus.FILLED else None
    filled_at = max((each.timestamp for each in Execution.readable(row.executions)), default=ended_at)
    limit = row.price if row.type == "limit" else None  # A market order may have a price too.
    is_stop, is_gtc = row.trigger == "stop", row.time_in_force == "gtc"
    terms = listed_terms(is_stop=is_stop, stop=row.stop_price, limit=limit, is_gtc=is_gtc)
    filled = row.cumulative_quantity, price, row.fees
    return OrderReport(status, *filled, row.id, note=note, filled_at=filled_at, shares=row.quantity, terms=terms)


def read_placement(data: Mapping[str, Any], order: Order) -> OrderReport:
    approval = Approval.read(data.get("approval"))
    if not data.get("order") and approval.id:
        return _awaiting(approval)
    return read_order(RobinhoodOrder.read(data.get("order")), order)


def _awaiting(request: Approval) -> OrderReport:
    return OrderReport(
        OrderStatus.AWAITING_APPROVAL,
        approval_id=request.id,
        approval_expires_at=request.expires_at,
        note="approve or decline it in the Robinhood app",
    )


def read_approval(row: Approval) -> OrderReport | None:
    """None if it was approved, or its state is unfamiliar."""
    return _awaiting(row) if row.state == "APPROVAL_STATE_PENDING" else _UNAPPROVED.get(row.state)


def read_request(row: Approval) -> ListedOrder | None:
    """None for a row that cannot be read."""
    asked, report = next(ProposedOrder.readable([row.proposed_order]), None), read_approval(row)
    if not (asked and report and row.id and row.created_at):
        return None
    limit = asked.limit_price if asked.order_type == "limit" else None
    is_stop, is_gtc = "stop" in asked.order_type, asked.time_in_force == "gtc"
    report = replace(report, terms=listed_terms(is_stop=is_stop, stop=asked.stop_price, limit=limit, is_gtc=is_gtc))
    return ListedOrder(row.id, asked.symbol, Action(asked.side), asked.quantity, row.created_at, report)


def read_alert(review: Mapping[str, Any]) -> str | None:
    """The name of the review's alert, if any. Robinhood may add kinds, so anything in `order_checks` counts."""
    if "order_checks" not in review:
        raise ServiceError("Robinhood's review has no order_checks")
    checks = review["order_checks"]
    return OrderChecks.read(checks).alert_type if checks else None
