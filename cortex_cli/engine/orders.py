"""A broker's reports into the book. Fills are running totals, so a repeated report changes nothing."""

from collections.abc import Collection
from copy import copy
from datetime import timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.book_events.orders import OrderFilled, OrderUpdated
from cortex_cli.domain.intents import Action
from cortex_cli.domain.marks import Mark
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import IN_DOUBT, NEXT_STATUSES, Order, OrderReport, OrderStatus
from cortex_cli.domain.times import duration
from cortex_cli.engine import positions, proposals
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import today

UNKNOWN_ALERT_AFTER = timedelta(minutes=5)
# A cancelled order can still report a fill. A late buy would go unmanaged, so it is watched for longer than a late
# sale, which the broker's positions reveal anyway.
WATCH_AFTER_CANCEL = {Action.BUY: timedelta(days=1), Action.SELL: timedelta(minutes=30)}
_STOP_RETRY_MINUTES = Decimal(15)


def trouble(order: Order) -> str:
    """What is wrong with an order, always in the same words, so that a tick lists it once."""
    return f"order {order.id} to {order.action} {order.symbol} is {order.status}: {order.note}"


def apply_report(tx: BookTransaction, order: Order, report: OrderReport) -> None:
    if report.filled_shares < order.filled_shares:
        return
    was_open, after = order.is_open, _as_reported(tx, order, report)
    news: dict[str, Any] = {
        name: getattr(after, name)
        for name in ("broker_id", "approval_id", "approval_expires_at", "exists", "watch_until")
    }
    if report.filled_shares > order.filled_shares:
        _book_fill(tx, order, after, report, news)
    elif after != order or (order.status in IN_DOUBT and report.note not in (None, order.note)):
        tx.apply(OrderUpdated.of(after, note=report.note, **news))
    if was_open and order.status not in IN_DOUBT and report.status not in IN_DOUBT:
        tx.clear_alert(AlertKind.ORDER_UNKNOWN, order.symbol)
    if order.protects and order.status is OrderStatus.WORKING:
        tx.clear_alert(AlertKind.BROKER_STOP, order.symbol)
    if was_open and not order.is_open and order.action is Action.SELL:
        _end_sale(tx, order)


def _as_reported(tx: BookTransaction, order: Order, report: OrderReport) -> Order:
    """A copy of the order with the report's news in it."""
    after = copy(order)
    after.broker_id, after.exists = report.broker_id or order.broker_id, order.exists or report.duplicate
    after.approval_id = report.approval_id or order.approval_id
    after.approval_expires_at = report.approval_expires_at or order.approval_expires_at
    if report.filled_shares > order.filled_shares:
        after.filled_shares, after.fill_price = report.filled_shares, report.fill_price
    if report.status in NEXT_STATUSES[order.status]:
        after.status = report.status
        may_fill_late = report.status is OrderStatus.CANCELLED and not tx.engine.broker.abilities.lists_at_once
        after.watch_until = tx.now + WATCH_AFTER_CANCEL[order.action] if may_fill_late else None
    return after


def _book_fill(tx: BookTransaction, order: Order, after: Order, report: OrderReport, news: dict[str, Any]) -> None:
    assert report.fill_price is not None
    shares, price = report.filled_shares - order.filled_shares, report.fill_price
    fees = max(ZERO, report.fees - order.fees)
    if order.fill_price is not None:
        value = report.filled_shares * report.fill_price - order.filled_shares * order.fill_price
        price = tidy(value / shares) if value > 0 else price
    today(tx)
    tx.apply(OrderFilled.of(after, note=report.note, **news, new_shares=shares, price=price, fees=fees))
    if order.action is Action.BUY:
        tx.book.marks.prices.setdefault(order.symbol, Mark(price, tx.now))
    elif (position := tx.book.positions.get(order.symbol)) and position.lots:
        tx.clear_alert(AlertKind.SALE_FAILED, order.symbol)
        positions.close_trade(tx, position, min(shares, position.shares), price, fees, order)


def _end_sale(tx: BookTransaction, order: Order) -> None:
    if order.status is OrderStatus.REJECTED:
        kind = AlertKind.BROKER_STOP if order.protects else AlertKind.SALE_FAILED
        tx.alert(kind, order.symbol, f"the broker rejected order {order.id}: {order.note or 'no reason given'}")
        tx.start_cooldown(Cooldown.BROKER_STOP, order.symbol, _STOP_RETRY_MINUTES if order.protects else None)
    proposals.carry_on_selling(tx, order)


def alert_unknown(tx: BookTransaction, unlisted: Collection[str]) -> None:
    """Raise the alarm for orders that stay unknown."""
    for order in [each for each in tx.book.orders.values() if tx.now - each.created_at >= UNKNOWN_ALERT_AFTER]:
        if order.status is OrderStatus.UNKNOWN:
            _alert_unknown(tx, order, order.note)
        elif order.status is OrderStatus.WORKING and order.client_id in unlisted:
            tx.engine.degrade(_alert_unknown(tx, order, "the broker accepted it, but does not list it"))


def _alert_unknown(tx: BookTransaction, order: Order, cause: str | None) -> str:
    message = (
        f"order {order.id} for {order.symbol} is unknown after {duration(tx.now - order.created_at)} ({cause}); "
        f"look in the broker's app, then run `cortex orders resolve {order.id}`"
    )
    tx.alert(AlertKind.ORDER_UNKNOWN, order.symbol, message)
    return message
