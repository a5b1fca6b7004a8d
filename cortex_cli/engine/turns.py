"""Choosing client ids so that of two homes that decide at the same instant, the broker takes only one's order.

A symbol's buys of one day are a series, numbered in turn, and so are its sell orders. A home learns of a turn that
another has taken from the same read of the order list that tells it of the order. So it has either seen that order and
decided with it in mind, or it sends the same id. That holds only while no turn is skipped, so an order that was not
placed gives its turn back.
"""

from datetime import timedelta
from itertools import count

from cortex_cli.domain import client_ids
from cortex_cli.domain.book import Book
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action, OrderType, Purpose
from cortex_cli.domain.orders import Cause, ListedOrder, Order, OrderReport, OrderStatus, Proposal
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Snapshot

FOUND = "recovered"
"""The rule of an order that was found in the list, since its own was lost with the state."""
_AT_ONCE = timedelta(minutes=1)
_KEPT = timedelta(days=2)
_CLOCKS_DIFFER = timedelta(minutes=1)


def has_other_shares(book: Book, snapshot: Snapshot, symbol: str) -> bool:
    """Whether a second sell order would find shares, so that the broker's own count would not refuse it."""
    position, holding = book.positions.get(symbol), snapshot.holdings.long.get(symbol)
    if (seen := book.marks.seen_holdings.get(symbol)) and seen.hidden:
        return True
    return bool(position and (position.external_shares or (holding and holding.shares > position.shares)))


def _series(tx: BookTransaction, snapshot: Snapshot, proposal: Proposal) -> str:
    """The stop that follows a book's own first buy has its tag, by which another home knows to leave that buy alone."""
    position = tx.book.positions.get(proposal.symbol)
    is_just_bought = position and position.entry_rule not in (None, FOUND) and tx.now - position.booked_at < _AT_ONCE
    is_tagged = is_just_bought and proposal.intent.purpose is Purpose.PROTECT
    salt = tx.book.salt if is_tagged and not has_other_shares(tx.book, snapshot, proposal.symbol) else None
    return _todays_series(tx, proposal, salt)


def _todays_series(tx: BookTransaction, proposal: Proposal, salt: str | None) -> str:
    unique = f"{tx.book.account_key} {trading_date(tx.now)} {proposal.symbol} {proposal.action}"
    return client_ids.series_of(client_ids.client_id(salt, unique))


def _next_turn(tx: BookTransaction, series: str) -> int:
    return tx.book.marks.turns.get(series, (0, None))[0]


def _knows_the_turn(book: Book, proposal: Proposal) -> bool:
    """Not until the order list is read, nor once a sale has met a used id that the list lacks, as more may follow."""
    unlisted = (each for each in book.orders.values() if each.exists and each.status is OrderStatus.LOST)
    is_behind = proposal.action is Action.SELL and any(
        each.symbol == proposal.symbol and not may_be_used_up(book, each) for each in unlisted
    )
    return book.marks.listed_at is not None and not is_behind


def _is_free(book: Book, client_id: str) -> bool:
    """A lost order's id goes to the next, so that only one of the two can be placed. It may have turned up since."""
    return client_id not in book.orders or book.orders[client_id].was_never_placed


def take(tx: BookTransaction, snapshot: Snapshot, proposal: Proposal) -> str:
    """The client id for the proposal's order."""
    if tx.engine.broker.abilities.is_private:
        return f"{tx.book.salt[:8]}-{proposal.id}"
    if not (_knows_the_turn(tx.book, proposal) or has_other_shares(tx.book, snapshot, proposal.symbol)):
        return client_ids.client_id(tx.book.salt, f"{proposal.id} {proposal.created_at.timestamp()}")
    series = _series(tx, snapshot, proposal)
    turn = next(each for each in count(_next_turn(tx, series)) if _is_free(tx.book, client_ids.in_series(series, each)))
    tx.book.marks.turns[series] = (turn + 1, tx.now)
    return client_ids.in_series(series, turn)


def would_pass_on(tx: BookTransaction, order: Order) -> bool:
    """Whether the next order would get its id if it were given up, so that only one of the two could be placed."""
    series = _todays_series(tx, order.proposal, None)
    is_last = order.client_id == client_ids.in_series(series, _next_turn(tx, series) - 1)
    return is_last and not (order.broker_id or order.exists)


def give_back(tx: BookTransaction, order: Order, report: OrderReport) -> None:
    """Free the turn of an order that was not placed, since no other home can learn that it was taken."""
    if order.was_never_placed and would_pass_on(tx, order):
        tx.book.marks.turns[client_ids.series_of(order.client_id)] = (client_ids.turn_of(order.client_id), tx.now)
        if report.status is OrderStatus.REJECTED and report.cause not in (Cause.TRY_AGAIN, Cause.WITHHELD):
            tx.book.marks.freed_ids[order.client_id] = tx.now
        elif report.status is OrderStatus.LOST and order.is_resting_sale:
            tx.book.marks.lost_ids[order.client_id] = tx.now


def may_be_used_up(book: Book, order: Order) -> bool:
    """Whether the broker may call its id a repeat only because it remembers an earlier order that it refused."""
    is_reused = order.client_id in book.marks.freed_ids or order.client_id in book.marks.lost_ids
    return order.found_its_id_taken and is_reused


def note_taken(tx: BookTransaction, listed: list[ListedOrder]) -> None:
    """Move each series up to the first turn that the list lacks: that may be an order that is only slow to be listed.

    The series is read off the id, since a new book meets its first list before it knows the account.
    """
    marks = tx.book.marks
    marks.freed_ids = {key: at for key, at in marks.freed_ids.items() if tx.now - at < _KEPT}
    marks.lost_ids = {key: at for key, at in marks.lost_ids.items() if tx.now - at < _KEPT}
    marks.turns = {key: each for key, each in marks.turns.items() if tx.now - each[1] < _KEPT}
    recent = (each.client_id for each in listed if tx.now - each.created_at < _KEPT)
    for client_id in sorted(filter(client_ids.is_cortexs, recent)):
        series = client_ids.series_of(client_id)
        if client_id == client_ids.in_series(series, turn := _next_turn(tx, series)):
            marks.turns[series] = (turn + 1, tx.now)


def unless_earlier(book: Book, order: Order, report: OrderReport) -> OrderReport:
    """The report that was looked up by the order's id, or a refusal if it is of an earlier order with that id.

    That is one whose fill is in the book already, or came before the book had the shares.
    """
    if order.broker_id or not report.broker_id:
        return report
    position = book.positions.get(order.symbol) if order.action is Action.SELL else None
    is_from_before = (
        position and report.filled_at and report.filled_at < min(position.booked_at, order.created_at - _CLOCKS_DIFFER)
    )
    if is_from_before or report.broker_id in book.past_orders:
        return OrderReport(OrderStatus.REJECTED, note="an earlier order has its id", cause=Cause.TRY_AGAIN)
    return report


def placed_instead(sale: Order, report: OrderReport) -> ListedOrder | None:
    """The order that the broker has under the sale's id, unless it is the same trade, which is followed as it is."""
    is_first_word = report.broker_id and not (sale.broker_id or sale.approval_id)
    if not (is_first_word and report.shares and sale.action is Action.SELL and client_ids.is_shared(sale.client_id)):
        return None
    terms = report.terms
    sells_at_once = terms.type is not OrderType.STOP and (sale.price is None or terms.are_met(sale.action, sale.price))
    may_be_its_first_try = sale.attempts > 1 and terms.type is not OrderType.STOP  # That may have had other terms.
    serves_as_well = (sells_at_once or may_be_its_first_try) and not sale.is_resting_sale
    if report.shares == sale.shares and (terms.are_like(sale.terms) or serves_as_well):
        return None
    return ListedOrder(sale.client_id, sale.symbol, sale.action, report.shares, sale.created_at, report)
