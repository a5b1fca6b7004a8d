"""Orders that the owner approves in the broker's app.

An approved order gets an id of the broker's, and a request cannot be withdrawn. So no client id keeps two requests from
both being placed, and a request whose reply was lost can be told in the order list only by its terms.
"""

from dataclasses import replace
from datetime import timedelta

from cortex_cli.domain import client_ids
from cortex_cli.domain.book import Book
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import APPROVAL_LIFE_ASSUMED, IN_DOUBT, ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.engine import order_list, orders, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot

_CLOCKS_DIFFER = timedelta(seconds=20)


def is_worth_asking(book: Book) -> bool:
    """Whether to keep the setting fresh, so that it is known although its call fails along with an order."""
    return book.marks.needs_approval or any(each.lots and each.external_shares for each in book.positions.values())


def follow(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Note which unanswered orders may be requests in the app, and add the reports of those that were approved."""
    marks = tx.book.marks
    may_have_been_on = marks.needs_approval or snapshot.needs_approval
    if snapshot.needs_approval is not None:
        marks.needs_approval = snapshot.needs_approval
    for order in list(tx.book.orders.values()):
        report = snapshot.reports.get(order.client_id)
        if order.broker_id or (report and report.broker_id):
            continue
        if may_have_been_on and _is_unanswered(snapshot, order) and order.client_id not in marks.unseen_requests:
            marks.unseen_requests.append(order.client_id)
            note = "it got no answer, and may await your approval"
            orders.apply_report(tx, order, OrderReport(OrderStatus.UNKNOWN, note=note))
        if approved := _approved(tx.book, snapshot, order):
            snapshot.reports[order.client_id] = replace(approved.report, approval_id=approved.client_id)
            snapshot.unlisted.pop(order.client_id, None)


def _is_unanswered(snapshot: Snapshot, order: Order) -> bool:
    return order.status is OrderStatus.UNKNOWN or (order.status in IN_DOUBT and snapshot.is_unlisted(order))


def _approved(book: Book, snapshot: Snapshot, order: Order) -> ListedOrder | None:
    """The listed order with its request's id, or else with its terms if the reply to a request was lost."""
    claimed = {report.broker_id for report in snapshot.reports.values()}
    rows = [each for each in order_list.not_ours(book, snapshot, order.symbol) if each.report.broker_id not in claimed]
    found = [each for each in rows if each.client_id == order.approval_id]
    if order.client_id in book.marks.unseen_requests:
        known = {each.approval_id for each in book.orders.values()}
        found += (each for each in rows if each.client_id not in known and _is_alike(order, each))
    return next(iter(found), None)


def _is_alike(order: Order, row: ListedOrder) -> bool:
    was_approved = row.is_agents and not client_ids.is_cortexs(row.client_id)
    is_in_time = -_CLOCKS_DIFFER <= row.created_at - order.created_at <= APPROVAL_LIFE_ASSUMED
    is_placed = row.is_open or bool(row.report.filled_shares)
    asked = order.action, order.shares, order.terms.type, order.terms.price
    has_its_terms = (row.action, row.shares, row.terms.type, row.terms.price) == asked
    return was_approved and is_in_time and is_placed and has_its_terms


def may_be_in_the_app(book: Book, order: Order) -> bool:
    is_unseen = order.status in IN_DOUBT and order.client_id in book.marks.unseen_requests
    return order.status is OrderStatus.AWAITING_APPROVAL or (is_unseen and not order.broker_id)


def must_stand(book: Book, snapshot: Snapshot, order: Order) -> bool:
    """Whether an order may be neither repeated nor given up, since the broker would take both requests.

    A buy can afford to wait until the setting is read. A sale goes by its last reading.
    """
    if order.action is Action.BUY:
        return may_be_in_the_app(book, order) or Part.APPROVAL in snapshot.failures
    return may_be_in_the_app(book, order) and turns.has_other_shares(book, snapshot, order.symbol)
