"""Orders that the owner approves in the broker's app.

An approved order gets an id of the broker's, and a request cannot be withdrawn. So no client id keeps two requests from
both being placed, and a request whose reply was lost can be told in the order list only by its terms.
"""

from dataclasses import replace

from cortex_cli.domain import client_ids
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import APPROVAL_LIFE_ASSUMED, IN_DOUBT, ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.engine import order_list, orders, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot


def follow(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Note which unknown orders may be requests in the app, and add the reports of those that were approved."""
    if snapshot.needs_approval is not None:
        tx.book.marks.needs_approval = snapshot.needs_approval
    for order in list(tx.book.orders.values()):
        report = snapshot.reports.get(order.client_id)
        if order.broker_id or not order.is_open or (report and report.broker_id):
            continue
        is_unanswered = order.status is OrderStatus.UNKNOWN or (
            order.status in IN_DOUBT and snapshot.is_unlisted(order)
        )
        if approved := _approved(tx, snapshot, order):
            snapshot.reports[order.client_id] = replace(approved.report, approval_id=approved.client_id)
            snapshot.unlisted.pop(order.client_id, None)
        elif is_unanswered and tx.book.marks.needs_approval and not order.approval_expires_at:
            note, expiry = "it got no answer, and may await your approval", tx.now + APPROVAL_LIFE_ASSUMED
            orders.apply_report(tx, order, OrderReport(OrderStatus.UNKNOWN, approval_expires_at=expiry, note=note))


def _approved(tx: BookTransaction, snapshot: Snapshot, order: Order) -> ListedOrder | None:
    """The listed order with its request's id, or else with its terms if the reply to a request was lost."""
    claimed = {report.broker_id for report in snapshot.reports.values()}
    others = order_list.not_ours(tx.book, snapshot, order.symbol)
    rows = [each for each in others if each.report.broker_id not in claimed]
    found = [each for each in rows if each.client_id == order.approval_id]
    if _may_be_in_the_app(tx, snapshot, order) or (order.approval_id and order.attempts > 1):
        found += (each for each in rows if _is_alike(order, each))
    return next(iter(found), None)


def _is_alike(order: Order, row: ListedOrder) -> bool:
    asked = order.action, order.shares, order.terms.type, order.terms.price
    is_by_hand = not client_ids.is_cortexs(row.client_id)
    is_placed = row.created_at >= order.created_at and bool(row.is_open or row.report.filled_shares)
    return is_by_hand and is_placed and (row.action, row.shares, row.terms.type, row.terms.price) == asked


def _may_be_in_the_app(tx: BookTransaction, snapshot: Snapshot, order: Order) -> bool:
    if order.status not in IN_DOUBT or order.broker_id:
        return False
    if order.approval_expires_at:
        return tx.now < order.approval_expires_at
    return tx.book.marks.needs_approval or Part.APPROVAL in snapshot.failures


def must_stand(tx: BookTransaction, snapshot: Snapshot, order: Order) -> bool:
    """Whether an unknown order may be neither repeated nor given up, since the broker would take both requests."""
    if not _may_be_in_the_app(tx, snapshot, order):
        return False
    return order.action is Action.BUY or turns.has_other_shares(tx.book, snapshot, order.symbol)
