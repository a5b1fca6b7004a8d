"""Orders that the owner approves in the broker's app.

An approved order gets an id of the broker's, and a request cannot be withdrawn. So no client id keeps two requests from
both being placed, and a request whose reply was lost can be told in the order list only by its terms.
"""

from dataclasses import replace

from cortex_cli.domain.book import Book
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import APPROVAL_LIFE_ASSUMED, IN_DOUBT, ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.engine import order_list, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Snapshot


def is_worth_asking(book: Book) -> bool:
    """Whether the setting may decide something before an order's reply can tell of it."""
    has_own_shares = any(each.lots and each.external_shares for each in book.positions.values())
    return book.marks.needs_approval or has_own_shares or any(each.protects for each in book.orders.values())


def follow(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Note which unanswered orders may be requests in the app, and add the reports of those that were approved."""
    marks = tx.book.marks
    may_have_been_on = marks.needs_approval or snapshot.needs_approval
    if snapshot.needs_approval is not None:
        marks.needs_approval = snapshot.needs_approval
    for order in list(reversed(tx.book.orders.values())):  # A later request goes before one that it replaced.
        report = snapshot.reports.get(order.client_id)
        if order.broker_id or (report and report.broker_id):
            continue
        if may_have_been_on and _is_unanswered(snapshot, order) and order.client_id not in marks.unseen_requests:
            marks.unseen_requests.append(order.client_id)
        if approved := _approved(tx.book, snapshot, order):
            snapshot.reports[order.client_id] = replace(approved.report, approval_id=approved.client_id)
            snapshot.unlisted.pop(order.client_id, None)


def note_reply(book: Book, order: Order, report: OrderReport) -> None:
    """The answer to an order tells the setting. If it is a request, the order's earlier attempts may be too."""
    if report.approval_id or report.broker_id:
        book.marks.needs_approval = report.status is OrderStatus.AWAITING_APPROVAL
    if report.approval_id and order.attempts > 1 and order.client_id not in book.marks.unseen_requests:
        book.marks.unseen_requests.append(order.client_id)


def _is_unanswered(snapshot: Snapshot, order: Order) -> bool:
    return order.status is OrderStatus.UNKNOWN or (order.status in IN_DOUBT and snapshot.is_unlisted(order))


def _approved(book: Book, snapshot: Snapshot, order: Order) -> ListedOrder | None:
    """The listed order with its request's id, or else with its terms if the reply to a request was lost."""
    claimed = {report.broker_id for report in snapshot.reports.values()}
    rows = [each for each in order_list.not_ours(book, snapshot, order.symbol) if each.report.broker_id not in claimed]
    found = [each for each in rows if each.client_id == order.approval_id]
    if order.client_id in book.marks.unseen_requests:
        found += (each for each in rows if _is_alike(order, each))
    return next(iter(found), None)


def _is_alike(order: Order, row: ListedOrder) -> bool:
    is_in_time = -order_list.CLOCKS_DIFFER <= row.created_at - order.created_at <= APPROVAL_LIFE_ASSUMED
    asked = order.action, order.shares, order.terms.type, order.terms.price
    has_its_terms = (row.action, row.shares, row.terms.type, row.terms.price) == asked
    return row.was_approved and is_in_time and has_its_terms


def may_be_in_the_app(book: Book, order: Order) -> bool:
    is_unseen = order.status in IN_DOUBT and order.client_id in book.marks.unseen_requests
    return order.status is OrderStatus.AWAITING_APPROVAL or (is_unseen and not order.broker_id)


def must_stand(tx: BookTransaction, snapshot: Snapshot, order: Order) -> bool:
    """Whether an order may be neither repeated nor given up, since the broker would take both requests.

    A buy can afford to wait until the setting is read as off. A sale goes by its last reading.
    """
    if order.action is Action.BUY:
        may_be_on = tx.engine.broker.abilities.has_approvals and snapshot.needs_approval is not False
        return may_be_on or may_be_in_the_app(tx.book, order)
    return may_be_in_the_app(tx.book, order) and turns.has_other_shares(tx.book, snapshot, order.symbol)
