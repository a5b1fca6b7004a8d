"""Robinhood's rows as domain values. What cannot be read is never taken for zero, empty or filled."""

from collections.abc import Mapping
from typing import Any

from cortex_cli.adapters.common.loose import member, moment, number, positive, text
from cortex_cli.domain.book import Holding
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.money import ZERO, round_shares
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.symbols import normalize_symbol

_ENDINGS = {
    "filled": OrderStatus.FILLED,
    **dict.fromkeys(("cancelled", "partially_filled_rest_cancelled", "voided"), OrderStatus.CANCELLED),
    **dict.fromkeys(("rejected", "failed", "locate_failed"), OrderStatus.REJECTED),
}


def symbol_of(row: object) -> str | None:
    try:
        return normalize_symbol(text(row, "symbol") or "")
    except ValueError:
        return None


def read_holdings(rows: list[Any]) -> tuple[dict[str, Holding], frozenset[str]]:
    """The holdings, and the symbols whose quantity cannot be read.

    A row with no symbol fails the whole read: leaving it out would say that it had been sold.
    An order takes six decimals. Anything finer is not counted, or its position could never be closed.
    """
    holdings, uncounted = {}, set()
    for row in rows:
        if member(row, "type") in ("short", "empty"):
            continue
        shares, symbol = number(row, "quantity"), symbol_of(row)
        if shares != ZERO and not text(row, "symbol"):
            raise ServiceError("Robinhood lists a position with no symbol")
        if symbol and shares is None:
            uncounted.add(symbol)
        elif symbol and shares and (shares := round_shares(shares)) > 0:
            free = number(row, "shares_available_for_sells")
            if free is None:  # Robinhood refuses to sell more than is free, so too high a figure cannot open a short.
                free = shares - (number(row, "shares_held_for_sells") or ZERO)
            free = max(ZERO, min(round_shares(free), shares))
            holdings[symbol] = Holding(shares, free, positive(row, "average_buy_price"))
    return holdings, frozenset(uncounted)


def read_order(row: object, order: Order) -> OrderReport:
    """A state that is not known to be an ending counts as open."""
    broker_id, state = text(row, "id"), text(row, "state")
    filled = number(row, "cumulative_quantity")
    try:
        if broker_id is None or state is None or filled is None:
            raise ValueError("no id, state or filled quantity")
        if symbol_of(row) not in (None, order.symbol) or (text(row, "side") or order.action) != order.action:
            raise ValueError("another symbol or side")
        status = _ENDINGS.get(state, OrderStatus.WORKING)
        price = number(row, "average_price") if filled else None
        note = excerpt(text(row, "reject_reason") or state, 200) if status is OrderStatus.REJECTED else None
        return OrderReport(status, filled, price, number(row, "fees") or ZERO, broker_id, note=note)
    except ValueError as error:
        return OrderReport(OrderStatus.UNKNOWN, broker_id=broker_id, note=f"Robinhood's report has {error}")


def read_placement(data: Mapping[str, Any], order: Order) -> OrderReport:
    approval = data.get("approval")
    if not data.get("order") and (approval_id := text(approval, "id")):
        return OrderReport(
            OrderStatus.AWAITING_APPROVAL,
            approval_id=approval_id,
            approval_expires_at=moment(approval, "expires_at"),
            note="approve or decline it in the Robinhood app",
        )
    return read_order(data.get("order"), order)


def read_alert(review: Mapping[str, Any]) -> str | None:
    """The set of alerts is open, so anything at all in `order_checks` is one."""
    if "order_checks" not in review:
        raise ServiceError("Robinhood's review has no order_checks")
    checks = review["order_checks"]
    return excerpt(text(checks, "alertType") or "an unnamed alert", 80) if checks else None
