"""The alerts that only a read of the account can raise or clear."""

from datetime import timedelta

from cortex_cli.domain.book import AlertKind, alert_key
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import Order
from cortex_cli.engine import order_list
from cortex_cli.engine.calls import Overdue
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot

_APPROVAL_TOLD_FOR = timedelta(days=4)


def update(tx: BookTransaction, snapshot: Snapshot) -> None:
    tx.clear_alert(AlertKind.BROKER_UNREADABLE)
    tx.clear_alert(AlertKind.LOGIN_LOST)
    if snapshot.is_patient or not isinstance(snapshot.failures.get(Part.ORDERS), Overdue):
        tx.set_alert(AlertKind.ORDERS_UNREADABLE, None, snapshot.failure(Part.ORDERS) or _unread_order(tx, snapshot))
    alerted = [alert.subject for alert in tx.book.alerts.values() if alert.symbol and alert.subject]
    for symbol in dict.fromkeys([*snapshot.holdings.short, *snapshot.listed, *alerted]):
        _update_symbol(tx, snapshot, symbol)


def _unread_order(tx: BookTransaction, snapshot: Snapshot) -> str | None:
    asked = (each for each in tx.book.orders.values() if each.is_open and each.client_id in snapshot.reports)
    return next((f"order {each.id} could not be read" for each in asked if not snapshot.has_read(each)), None)


def _update_symbol(tx: BookTransaction, snapshot: Snapshot, symbol: str) -> None:
    position, is_held = tx.book.positions.get(symbol), symbol in snapshot.holdings.long
    managed, owed = position.shares if position else ZERO, snapshot.holdings.short.get(symbol)
    short = f"the account is short {plain(owed)} {symbol}; Cortex is long only, so cover it yourself" if owed else None
    tx.set_alert(AlertKind.SHORT, symbol, short)
    if managed or not is_held:
        tx.clear_alert(AlertKind.UNMANAGED, symbol)
    if not is_held:
        tx.clear_alert(AlertKind.UNBOOKED, symbol)
    if snapshot.has_new_list:
        _tell_of_approvals_elsewhere(tx, snapshot, symbol)
        offered = order_list.unfilled(order_list.open_elsewhere(tx.book, snapshot, symbol, Action.SELL))
        reserved = min(managed, offered - position.external_shares) if position else ZERO
        message = f"your own orders reserve {plain(reserved)} of the managed {symbol}, which no stop could sell"
        tx.set_alert(AlertKind.RESERVED, symbol, message if reserved > 0 else None)


def _tell_of_approvals_elsewhere(tx: BookTransaction, snapshot: Snapshot, symbol: str) -> None:
    """An approved order has no id of Cortex's, so only the owner knows if a lost state or another agent made it."""
    kind = AlertKind.APPROVED_ELSEWHERE
    approved = (each for each in order_list.not_ours(tx.book, snapshot, symbol) if each.was_approved)
    is_listed = any(
        each.is_open or (each.report.filled_shares and order_list.is_recent(tx.book, each)) for each in approved
    )
    is_held, told = symbol in snapshot.holdings.long, tx.book.alerts.get(alert_key(kind, symbol))
    if is_listed and is_held:
        message = (
            f"an order for {symbol} that you approved in the broker's app is not in this book, and counts as your own. "
            f"If Cortex asked for it, as before a restore, bought shares have no exits until `cortex adopt {symbol}`, "
            "and a sale may be put before you again: decline that one"
        )
        tx.alert(kind, symbol, message)
    elif told and (not is_held or tx.now - told.since >= _APPROVAL_TOLD_FOR):
        tx.clear_alert(kind, symbol)


def watch_for_unbooked_shares(tx: BookTransaction, snapshot: Snapshot, symbol: str, known: list[Order]) -> None:
    """Shares that appear beside a buy of ours, which nobody else has bought, are a fill that its report leaves out."""
    book, holding, position = tx.book, snapshot.holdings.long.get(symbol), tx.book.positions.get(symbol)
    managed, booked = (position.shares, position.total_shares) if position else (ZERO, ZERO)
    if holding is None or holding.shares <= managed or not any(order.action is Action.BUY for order in known):
        tx.clear_alert(AlertKind.UNBOOKED, symbol)
    elif not (symbol in book.settling and book.settling[symbol].cash_flow > 0):
        theirs = max(ZERO, order_list.net_shares(order_list.uncounted_trades(book, snapshot, symbol)))
        if (extra := holding.shares - booked - theirs) > 0:
            message = (
                f"the broker shows {plain(extra)} {symbol} that its report of our buy leaves out, so they have no exits"
            )
            tx.alert(AlertKind.UNBOOKED, symbol, message)
