"""Orders that the owner approves in the broker's app.

A request has an id of the broker's, and so has the order that it becomes. So no client id keeps two requests from both
being placed, and one whose reply was lost can be told only by its terms.
"""

from dataclasses import replace

from cortex_cli.domain.book import AlertKind, Book
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import APPROVAL_LIFE_ASSUMED, IN_DOUBT, ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.engine import order_list, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Snapshot


def may_have_requests(book: Book) -> bool:
    """Whether the requests in the app are worth a call, whatever the setting turns out to be."""
    has_doubt = any(each.status in IN_DOUBT for each in book.orders.values())
    return book.marks.needs_approval or has_doubt or bool(_told_of(book))


def follow(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Note which unanswered orders may be requests in the app, and add the reports of those that are found."""
    marks = tx.book.marks
    may_have_been_on = marks.needs_approval or snapshot.needs_approval
    if snapshot.needs_approval is not None:
        marks.needs_approval = snapshot.needs_approval
    snapshot.followed_requests.update(filter(None, (each.approval_id for each in tx.book.orders.values())))
    for order in list(reversed(tx.book.orders.values())):  # A later request goes before one that it replaced.
        report = snapshot.reports.get(order.client_id)
        if order.broker_id or (report and report.broker_id):
            continue
        is_unanswered = _is_unanswered(snapshot, order)
        if may_have_been_on and is_unanswered and order.client_id not in marks.unseen_requests:
            marks.unseen_requests.append(order.client_id)
        if found := _approved(tx.book, snapshot, order) or (is_unanswered and _pending(tx.book, snapshot, order)):
            snapshot.reports[order.client_id] = replace(found.report, approval_id=found.client_id)
            snapshot.unlisted.pop(order.client_id, None)
            snapshot.followed_requests.add(found.client_id)
            if order.attempts == 1 and order.client_id in marks.unseen_requests:
                marks.unseen_requests.remove(order.client_id)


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
        found += (each for each in rows if each.was_approved and _may_be_its_request(order, each))
    return next(iter(found), None)


def _pending(book: Book, snapshot: Snapshot, order: Order) -> ListedOrder | None:
    return next((each for each in not_ours(book, snapshot) if _may_be_its_request(order, each)), None)


def already_asked(book: Book, snapshot: Snapshot, order: Order) -> ListedOrder | None:
    """The request that waits for this very stop, as after a restored backup. A like sale could be another agent's."""
    if not (order.protects and book.marks.needs_approval):
        return None
    return next((each for each in not_ours(book, snapshot) if _is_alike(order, each)), None)


def is_seen_waiting(snapshot: Snapshot, order: Order) -> bool:
    """Whether the reads show its request, and so would show its decline. Nothing can take its place until they do."""
    if order.status is not OrderStatus.AWAITING_APPROVAL or not snapshot.has_found(order):
        return False
    return any(each.client_id == order.approval_id for each in snapshot.requests or ())


def is_being_declined(book: Book, order: Order) -> bool:
    return order.status is OrderStatus.AWAITING_APPROVAL and order.client_id in book.marks.withdrawn


def not_ours(book: Book, snapshot: Snapshot) -> list[ListedOrder]:
    """The requests that wait, and that no order of this book follows."""
    if not snapshot.requests:
        return []
    followed = {each.approval_id for each in book.orders.values()} | snapshot.followed_requests
    return [each for each in snapshot.requests if each.client_id not in followed]


def _may_be_its_request(order: Order, row: ListedOrder) -> bool:
    is_in_time = -order_list.CLOCKS_DIFFER <= row.created_at - order.created_at <= APPROVAL_LIFE_ASSUMED
    return is_in_time and _is_alike(order, row)


def _is_alike(order: Order, row: ListedOrder) -> bool:
    is_same_trade = (row.symbol, row.action, row.shares) == (order.symbol, order.action, order.shares)
    return is_same_trade and row.terms.are_like(order.terms)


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


def tell_of_other_requests(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Cortex declines no request that it does not follow, since that may be another agent's. So the owner is told."""
    book = tx.book
    open_orders, others = book.open_orders(), {each.symbol for each in not_ours(book, snapshot)}
    told = _told_of(book)
    for symbol in dict.fromkeys([*open_orders, *sorted(others), *told]):
        orders = open_orders.get(symbol, [])
        if any(each.status is OrderStatus.INTENDED for each in orders):
            continue  # Its reply may yet name the request.
        waiting = (each for each in orders if each.status is OrderStatus.AWAITING_APPROVAL)
        if twice := next((each for each in waiting if each.client_id in book.marks.unseen_requests), None):
            message = f"order {twice.id} was asked for again: if the broker's app has two for {symbol}, decline one"
            tx.alert(AlertKind.OTHER_REQUEST, symbol, message)
        elif symbol in others and (orders or symbol in book.positions or symbol in told):
            message = (
                f"the broker's app has a request for {symbol} that this book does not follow. If Cortex made it, "
                "as before a restore, decline it: approved, it counts as a trade of your own"
            )
            tx.alert(AlertKind.OTHER_REQUEST, symbol, message)
        elif snapshot.requests is not None:
            tx.clear_alert(AlertKind.OTHER_REQUEST, symbol)


def _told_of(book: Book) -> list[str]:
    return [each.symbol for each in book.alerts.values() if each.kind is AlertKind.OTHER_REQUEST and each.symbol]
