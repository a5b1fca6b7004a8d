"""Robinhood's rows as domain values. What cannot be read is never taken for zero, empty or filled."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from cortex_cli.domain.book import Holding
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.money import ZERO, to_decimal
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.domain.times import parse_time

_ENDINGS = {
    "filled": OrderStatus.FILLED,
    **dict.fromkeys(("cancelled", "partially_filled_rest_cancelled", "voided"), OrderStatus.CANCELLED),
    **dict.fromkeys(("rejected", "failed", "locate_failed"), OrderStatus.REJECTED),
}


def mapping(value: object) -> Mapping[str, Any]:
    """Almost any object in a reply may be null."""
    return value if isinstance(value, dict) else {}


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def moment(value: object) -> datetime | None:
    try:
        return parse_time(value) if isinstance(value, str) else None
    except ValueError:
        return None


def symbol_of(row: Mapping[str, Any]) -> str | None:
    try:
        return normalize_symbol(text(row.get("symbol")) or "")
    except ValueError:
        return None


def read_holdings(rows: list[Any]) -> dict[str, Holding]:
    """A row with no symbol or quantity fails the whole read: leaving it out would say that it had been sold."""
    holdings = {}
    for row in map(mapping, rows):
        if row.get("type") in ("short", "empty"):
            continue
        shares, symbol = to_decimal(row.get("quantity")), symbol_of(row)
        if shares is None or (shares and not text(row.get("symbol"))):
            raise ServiceError(f"Robinhood's position in {excerpt(row.get('symbol'))} has no symbol or no quantity")
        if symbol and shares > 0:
            free, cost = to_decimal(row.get("shares_available_for_sells")), to_decimal(row.get("average_buy_price"))
            if free is None:  # Robinhood refuses to sell more than is free, so too high a figure cannot open a short.
                free = shares - (to_decimal(row.get("shares_held_for_sells")) or ZERO)
            holdings[symbol] = Holding(shares, max(ZERO, min(free, shares)), cost if cost and cost > 0 else None)
    return holdings


def read_order(row: Mapping[str, Any], order: Order) -> OrderReport:
    """A state that is not known to be an ending counts as open."""
    broker_id, state = text(row.get("id")), text(row.get("state"))
    filled = to_decimal(row.get("cumulative_quantity"))
    try:
        if broker_id is None or state is None or filled is None:
            raise ValueError("no id, state or filled quantity")
        if symbol_of(row) not in (None, order.symbol) or (text(row.get("side")) or order.action) != order.action:
            raise ValueError("another symbol or side")
        status = _ENDINGS.get(state, OrderStatus.WORKING)
        price = to_decimal(row.get("average_price")) if filled else None
        note = excerpt(text(row.get("reject_reason")) or state, 200) if status is OrderStatus.REJECTED else None
        return OrderReport(status, filled, price, to_decimal(row.get("fees")) or ZERO, broker_id, note=note)
    except ValueError as error:
        return OrderReport(OrderStatus.UNKNOWN, broker_id=broker_id, note=f"Robinhood's report has {error}")


def read_placement(data: Mapping[str, Any], order: Order) -> OrderReport:
    approval = mapping(data.get("approval"))
    if not data.get("order") and (approval_id := text(approval.get("id"))):
        return OrderReport(
            OrderStatus.AWAITING_APPROVAL,
            approval_id=approval_id,
            approval_expires_at=moment(approval.get("expires_at")),
            note="approve or decline it in the Robinhood app",
        )
    return read_order(mapping(data.get("order")), order)


def read_alert(review: Mapping[str, Any]) -> str | None:
    """The set of alerts is open, so anything at all in `order_checks` is one."""
    if "order_checks" not in review:
        raise ServiceError("Robinhood's review has no order_checks")
    checks = review["order_checks"]
    return excerpt(text(mapping(checks).get("alertType")) or "an unnamed alert", 80) if checks else None
