"""A broker's reports into the book. Fills are running totals, so a repeated report changes nothing."""

from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.book import Settling
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import IN_DOUBT, NEXT_STATUSES, Action, Order, OrderReport, OrderStatus, ProposalStatus
from cortex_cli.domain.times import duration
from cortex_cli.engine import positions, proposals
from cortex_cli.engine.context import BookTransaction

UNKNOWN_ALERT_AFTER = timedelta(minutes=5)
# A cancelled order can still report a fill. A late buy would go unmanaged, so it is watched for longer than a late
# sale, which the broker's positions reveal anyway.
WATCH_AFTER_CANCEL = {Action.BUY: timedelta(days=1), Action.SELL: timedelta(minutes=30)}
_STOP_RETRY_MINUTES = Decimal(15)


def event_fields(order: Order) -> dict[str, Any]:
    """What every event about an order says of it."""
    return {
        **proposals.event_fields(order.proposal),
        "order_id": order.id,
        "client_id": order.client_id,
        "shares": order.shares,
        "status": order.status,
        "filled_shares": order.filled_shares,
        "fill_price": order.fill_price,
        "stop_price": order.stop_price,
    }


def trouble(order: Order) -> str:
    """Always in these words, so that a tick which meets the same trouble twice lists it once."""
    return f"order {order.id} to {order.action} {order.symbol} is {order.status}: {order.note}"


def apply_report(tx: BookTransaction, order: Order, report: OrderReport) -> None:
    if report.filled_shares < order.filled_shares:
        return
    order.broker_id = report.broker_id or order.broker_id
    order.approval_id = report.approval_id or order.approval_id
    order.approval_expires_at = report.approval_expires_at or order.approval_expires_at
    order.exists |= report.duplicate
    order.note = report.note or order.note
    was_open, moves = order.is_open, report.status in NEXT_STATUSES[order.status]
    if moves:
        order.status = report.status
    if report.filled_shares > order.filled_shares:
        _book_fill(tx, order, report)
    elif moves:
        tx.record(Event.ORDER_UPDATED, **event_fields(order), broker_id=order.broker_id, note=report.note)
    if was_open and order.status not in IN_DOUBT and report.status not in IN_DOUBT:
        tx.clear_alert("order_unknown", order.symbol)
    if order.stop_price and order.status is OrderStatus.WORKING:
        tx.clear_alert("broker_stop", order.symbol)
    if was_open and not order.is_open:
        _finish(tx, order)


def _book_fill(tx: BookTransaction, order: Order, report: OrderReport) -> None:
    assert report.fill_price is not None
    book, shares = tx.book, report.filled_shares - order.filled_shares
    price, fees = report.fill_price, max(ZERO, report.fees - order.fees)
    if order.fill_price is not None:
        value = report.filled_shares * report.fill_price - order.filled_shares * order.fill_price
        price = tidy(value / shares) if value > 0 else price
    order.filled_shares, order.fill_price, order.fees = report.filled_shares, report.fill_price, order.fees + fees
    book.revision += 1
    settling = book.settling.setdefault(order.symbol, Settling(tx.now))
    settling.since = tx.now
    settling.cash_flow += (-shares if order.action is Action.BUY else shares) * price - fees
    tx.record(Event.ORDER_FILLED, **event_fields(order), new_shares=shares, price=price, fees=fees)
    if order.action is Action.BUY:
        positions.add_bought(tx, order, shares, price, fees)
    else:
        _book_sale(tx, order, shares, price, fees)


def _book_sale(tx: BookTransaction, order: Order, shares: Decimal, price: Decimal, fees: Decimal) -> None:
    position = tx.book.positions.get(order.symbol)
    if position and position.shares:
        position.partial_taken |= order.proposal.is_partial
        tx.clear_alert("sale_failed", order.symbol)
        positions.remove_sold(tx, position, min(shares, position.shares), price, fees, order)


def _finish(tx: BookTransaction, order: Order) -> None:
    order.ended_at = tx.now
    order.proposal.status = ProposalStatus.EXECUTED if order.filled_shares else ProposalStatus.FAILED
    if order.status is not OrderStatus.CANCELLED or tx.engine.broker.simulated:
        del tx.book.orders[order.client_id]
    if order.action is Action.SELL:
        if order.status is OrderStatus.REJECTED:
            kind = "broker_stop" if order.stop_price else "sale_failed"
            tx.alert(kind, order.symbol, f"the broker rejected order {order.id}: {order.note or 'no reason given'}")
            tx.start_cooldown("broker_stop", order.symbol, _STOP_RETRY_MINUTES if order.stop_price else None)
        proposals.carry_on_selling(tx, order)


def review_orders(tx: BookTransaction, unlisted: Collection[str]) -> None:
    """Stop watching orders that are long over, and raise the alarm for those that stay unknown."""
    for order in list(tx.book.orders.values()):
        if order.ended_at and tx.now - order.ended_at > WATCH_AFTER_CANCEL[order.action]:
            del tx.book.orders[order.client_id]
        elif tx.now - order.created_at < UNKNOWN_ALERT_AFTER:
            continue
        elif order.status is OrderStatus.UNKNOWN:
            _alert_unknown(tx, order, order.note)
        elif order.status is OrderStatus.WORKING and order.client_id in unlisted:
            tx.engine.degrade(_alert_unknown(tx, order, "the broker accepted it, but does not list it"))


def _alert_unknown(tx: BookTransaction, order: Order, cause: str | None) -> str:
    message = (
        f"order {order.id} for {order.symbol} is unknown after {duration(tx.now - order.created_at)} ({cause}); "
        f"look in the broker's app, then run `cortex orders resolve {order.id}`"
    )
    tx.alert("order_unknown", order.symbol, message)
    return message
