"""A broker's reports into the book. Fills are running totals, so a repeated report changes nothing."""

from collections.abc import Collection
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.book import AlertKind, Cooldown, alert_key
from cortex_cli.domain.book_events.orders import OrderFilled, OrderUpdated
from cortex_cli.domain.intents import MARKET, Action, ExitRule, Purpose
from cortex_cli.domain.marks import Mark
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import IN_DOUBT, NEXT_STATUSES, Cause, Order, OrderReport, OrderStatus
from cortex_cli.domain.structs import copy_of
from cortex_cli.domain.times import duration
from cortex_cli.engine import brakes, positions, proposals
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import today

_LISTED_WITHIN = timedelta(seconds=20)
UNKNOWN_ALERT_AFTER = timedelta(minutes=5)
# A cancelled order can still report a fill. A late buy would go unmanaged, so it is watched for longer than a late
# sale, which the broker's positions reveal anyway.
WATCH_AFTER_CANCEL = {Action.BUY: timedelta(days=1), Action.SELL: timedelta(minutes=30)}
_WATCH_WHEN_LOST = timedelta(days=1)
_REPEAT_MINUTES = Decimal(5)
_STOP_RETRY_MINUTES = Decimal(5)
_SALE_RETRY_MINUTES_MAX = Decimal(2)


def trouble(order: Order) -> str:
    """What is wrong with an order, always in the same words, so that a tick lists it once."""
    what = f"order {order.id} to {order.action} {order.symbol} is {order.status}: {order.note}"
    way_out = f"; if the broker's app shows what became of it, run `cortex orders resolve {order.id}`"
    return what + way_out if order.status is OrderStatus.UNKNOWN else what


def apply_report(tx: BookTransaction, order: Order, report: OrderReport) -> None:
    if report.filled_shares < order.filled_shares:
        return
    if _went_through_unanswered(tx, order, report):
        tx.start_cooldown(Cooldown.REPEAT, order.symbol, _REPEAT_MINUTES)
    was_open, after = order.is_open, _as_reported(tx, order, report)
    news: dict[str, Any] = {
        "note": report.note,
        "broker_id": after.broker_id,
        "approval_id": after.approval_id,
        "approval_expires_at": after.approval_expires_at,
        "exists": after.exists,
        "watch_until": after.watch_until,
    }
    if report.filled_shares > order.filled_shares:
        _book_fill(tx, order, after, report, news)
    elif after != order or (order.status in IN_DOUBT and report.note not in (None, order.note)):
        tx.apply(OrderUpdated.of(after, **news))
    if was_open and order.status not in IN_DOUBT and report.status not in IN_DOUBT:
        tx.clear_alert(AlertKind.ORDER_UNKNOWN, order.symbol)
    if order.status is OrderStatus.WORKING and order.protects:
        tx.clear_alert(AlertKind.BROKER_STOP, order.symbol)
    if was_open and report.cause is Cause.DECLINED and order.client_id not in tx.book.marks.withdrawn:
        proposals.heed_decline(tx, order)
    elif was_open and not order.is_open and order.action is Action.SELL:
        _end_sale(tx, order, report.cause)


def _went_through_unanswered(tx: BookTransaction, order: Order, report: OrderReport) -> bool:
    """Whether this is the first word of an order by hand, and did not come as the answer to its request."""
    if order.proposal.rule != ExitRule.MANUAL or not (report.filled_shares or report.status is OrderStatus.WORKING):
        return False
    is_abandoned = order.status is OrderStatus.INTENDED and order.client_id in tx.book.marks.senders
    return is_abandoned or order.status in (OrderStatus.UNKNOWN, OrderStatus.LOST)


def _as_reported(tx: BookTransaction, order: Order, report: OrderReport) -> Order:
    """A copy of the order with the report's news in it."""
    after = copy_of(order)
    after.broker_id, after.exists = report.broker_id or order.broker_id, order.exists or report.duplicate
    after.approval_id = report.approval_id or order.approval_id
    after.approval_expires_at = report.approval_expires_at or order.approval_expires_at
    if order.status is OrderStatus.AWAITING_APPROVAL and report.shares:
        after.shares = min(order.shares, report.shares)  # The owner can edit a request before approving it.
    if report.filled_shares > order.filled_shares:
        after.filled_shares, after.fill_price = report.filled_shares, report.fill_price
    if report.status in NEXT_STATUSES[order.status]:
        after.status = report.status
        after.watch_until = _watch_until(tx, order, report)
    return after


def _watch_until(tx: BookTransaction, order: Order, report: OrderReport) -> datetime | None:
    if report.status is OrderStatus.LOST:
        return tx.now + _WATCH_WHEN_LOST
    is_final = tx.engine.broker.abilities.lists_at_once or report.cause is Cause.REPLACED
    return (
        tx.now + WATCH_AFTER_CANCEL[order.action] if report.status is OrderStatus.CANCELLED and not is_final else None
    )


def _book_fill(tx: BookTransaction, order: Order, after: Order, report: OrderReport, news: dict[str, Any]) -> None:
    assert report.fill_price is not None
    shares, price = report.filled_shares - order.filled_shares, report.fill_price
    fees = max(ZERO, report.fees - order.fees)
    if order.fill_price is not None:
        value = report.filled_shares * report.fill_price - order.filled_shares * order.fill_price
        price = tidy(value / shares) if value > 0 else price
    today(tx)
    tx.apply(OrderFilled.of(after, **news, new_shares=shares, price=price, fees=fees, filled_at=report.filled_at))
    if order.action is Action.BUY:
        tx.book.marks.prices.setdefault(order.symbol, Mark(price, min(tx.now, report.filled_at or order.created_at)))
        if formulas := order.proposal.intent.formulas:
            from cortex_cli.engine.strategies.levels import fix_at_fill

            fix_at_fill(tx, tx.book.positions[order.symbol], formulas)
    elif (position := tx.book.positions.get(order.symbol)) and position.lots:
        tx.clear_alert(AlertKind.SALE_FAILED, order.symbol)
        if order.purpose in (Purpose.STOP_OUT, Purpose.PROTECT):
            brakes.count_stop_out(tx, position, min(tx.now, report.filled_at or tx.now))
        positions.close_trade(
            tx, position, min(shares, position.shares), price, fees, rule=order.proposal.rule, order_id=order.id
        )


def _end_sale(tx: BookTransaction, order: Order, cause: Cause | None) -> None:
    was_taken = order.broker_id or (order.approval_id and cause is not Cause.DECLINED)
    if order.status is OrderStatus.REJECTED and cause not in (Cause.WITHHELD, Cause.ID_TAKEN):
        _note_refusal(tx, order, is_lasting=cause is None or (cause is Cause.WASH_TRADE and order.terms != MARKET))
    elif order.status is OrderStatus.CANCELLED and was_taken and order.proposal.intent.sells_all_now:
        position = tx.book.positions.get(order.symbol)
        if position and position.lots:
            tx.alert(AlertKind.SALE_FAILED, order.symbol, f"order {order.id} to sell {order.symbol} ended unfilled")
    if order.is_limit_sale and order.unfilled >= 1 and not tx.engine.in_hours(tx.now):
        _alert_uncovered_overnight(tx, order)
    proposals.carry_on_selling(tx, order)


def _alert_uncovered_overnight(tx: BookTransaction, limit: Order) -> None:
    position = tx.book.positions.get(limit.symbol)
    if tx.profile.exit.broker_stop and position and position.lots and tx.exits_of(position).highest_stop(position):
        message = (
            f"order {limit.id} has ended, and no stop rests at the broker for {int(limit.unfilled)} {limit.symbol} "
            "until the first `manage` after the open"
        )
        tx.alert(AlertKind.BROKER_STOP, limit.symbol, message)


def _note_refusal(tx: BookTransaction, order: Order, *, is_lasting: bool) -> None:
    """After a lasting refusal a stop waits some minutes, and a sale for half as long as it has been failing."""
    symbol, reason = order.symbol, order.note or "no reason given"
    if order.replaces:
        tx.start_cooldown(Cooldown.RAISE, symbol, _STOP_RETRY_MINUTES if is_lasting else None)
    elif order.protects:
        tx.alert(AlertKind.BROKER_STOP, symbol, f"the broker rejected the stop on {symbol}: {reason}")
        tx.start_cooldown(Cooldown.BROKER_STOP, symbol, _STOP_RETRY_MINUTES if is_lasting else None)
    elif not order.is_limit_sale:  # A limit is not tried again, and its refusal says nothing of a stop.
        tx.alert(AlertKind.SALE_FAILED, symbol, f"the broker rejected the sale of {symbol}: {reason}")
        failing_for = tx.now - tx.book.alerts[alert_key(AlertKind.SALE_FAILED, symbol)].since
        pause = min(Decimal(failing_for // timedelta(minutes=1)) / 2, _SALE_RETRY_MINUTES_MAX)
        tx.start_cooldown(Cooldown.RETRY, symbol, pause if is_lasting else None)


def alert_unknown(tx: BookTransaction, unlisted: Collection[str]) -> None:
    """Raise the alarm for orders that stay unknown."""
    for order in list(tx.book.orders.values()):
        age = tx.now - order.created_at
        if order.status is OrderStatus.UNKNOWN and age >= UNKNOWN_ALERT_AFTER:
            _alert_unknown(tx, order, order.note)
        elif order.status is OrderStatus.WORKING and order.client_id in unlisted and age >= _LISTED_WITHIN:
            _alert_unknown(tx, order, "the broker accepted it, but does not list it")


def _alert_unknown(tx: BookTransaction, order: Order, cause: str | None) -> None:
    message = (
        f"order {order.id} for {order.symbol} is unknown after {duration(tx.now - order.created_at)} ({cause}); "
        f"look in the broker's app, then run `cortex orders resolve {order.id}`"
    )
    tx.alert(AlertKind.ORDER_UNKNOWN, order.symbol, message)
