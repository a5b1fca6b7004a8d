"""What the broker's order list tells: this book's own forgotten orders, another home's, and the owner's."""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain import client_ids
from cortex_cli.domain.book import AlertKind, Book, Cooldown
from cortex_cli.domain.book_events.orders import BoughtElsewhere, OrderFound
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action, ExitRule, Intent, Purpose
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import ListedOrder, Order
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction, minutes
from cortex_cli.engine.snapshot import Snapshot

FOUND = "recovered"
"""The rule of an order that was found in the list, since its own was lost with the state."""
_SIGNALS_LAST_MINUTES = Decimal(4 * 24 * 60)
"""How long the signal behind a forgotten buy may be read again. The next `intake` cuts it to the signals' life."""


def _is_in(book: Book, listed: ListedOrder, broker_ids: set[str | None]) -> bool:
    return listed.client_id in book.orders or listed.report.broker_id in broker_ids


def not_ours(book: Book, snapshot: Snapshot, symbol: str) -> list[ListedOrder]:
    """The symbol's listed orders that this book has not booked as its own."""
    if not (listed := snapshot.listed.get(symbol)):
        return []
    broker_ids = {order.broker_id for order in book.orders.values() if order.symbol == symbol}

    def is_ours(order: ListedOrder) -> bool:
        if _is_in(book, order, broker_ids) or client_ids.is_books(order.client_id, book.salt):
            return True
        is_another_homes_buy = order.action is Action.BUY and client_ids.is_cortexs(order.client_id)
        return order.report.broker_id in book.past_orders and not is_another_homes_buy

    return [each for each in listed if not is_ours(each)]


def open_elsewhere(book: Book, snapshot: Snapshot, symbol: str, action: Action) -> list[ListedOrder]:
    return [each for each in not_ours(book, snapshot, symbol) if each.is_open and each.action is action]


def unfilled(listed: list[ListedOrder]) -> Decimal:
    return sum((each.shares - each.report.filled_shares for each in listed), ZERO)


def filled_at(listed: ListedOrder) -> datetime:
    return listed.report.filled_at or listed.created_at


def uncounted_trades(book: Book, snapshot: Snapshot, symbol: str) -> list[ListedOrder]:
    """Fills of other orders than ours that the book's count of the symbol does not reflect yet."""
    position = book.positions.get(symbol) or book.vanished.get(symbol)
    known_at = [book.marks.counted_at.get(symbol), position.booked_at if position else None]
    since = max(filter(None, known_at), default=None)
    filled = (each for each in not_ours(book, snapshot, symbol) if each.report.filled_shares)
    return [each for each in filled if since is None or filled_at(each) >= since]


def net_shares(trades: list[ListedOrder]) -> Decimal:
    return sum((each.report.filled_shares * (1 if each.action is Action.BUY else -1) for each in trades), ZERO)


def meet_the_past(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Take in Cortex's orders that the book lacks, so that a restored backup or a second home does not buy again."""
    book = tx.book
    broker_ids = {order.broker_id for order in book.orders.values()}
    for symbol, listed in snapshot.listed.items():
        for each in listed:
            is_past = each.report.broker_id in book.past_orders or each.client_id in book.past_orders
            is_recent = book.past_since is None or filled_at(each) >= book.past_since
            matters = each.is_open or (each.report.filled_shares and is_recent)
            if client_ids.is_cortexs(each.client_id) and matters and not (is_past or _is_in(book, each, broker_ids)):
                _meet(tx, snapshot, each)
        _alert_unmanaged(tx, snapshot, symbol)
    book.marks.listed_at = snapshot.began_at


def _alert_unmanaged(tx: BookTransaction, snapshot: Snapshot, symbol: str) -> None:
    position = tx.book.positions.get(symbol)
    if symbol not in snapshot.holdings.long or (position and position.lots):
        return
    theirs = [each for each in not_ours(tx.book, snapshot, symbol) if client_ids.is_cortexs(each.client_id)]
    if net_shares(theirs) > 0 or any(each.is_open and each.terms.stop_price for each in theirs):
        message = f"{symbol} was bought by another Cortex home or an earlier state, and has no exits here"
        tx.alert(AlertKind.UNMANAGED, symbol, f"{message}; `cortex adopt {symbol}` takes it over")


def _meet(tx: BookTransaction, snapshot: Snapshot, listed: ListedOrder) -> None:
    book, symbol, is_buy = tx.book, listed.symbol, listed.action is Action.BUY
    position = book.positions.get(symbol)
    is_stop_on_ours = listed.is_open and listed.terms.stop_price and position and position.lots
    if client_ids.is_books(listed.client_id, book.salt) or is_stop_on_ours:
        if (sent := book.proposals.get(symbol)) and proposals.client_id_of(tx, sent) == listed.client_id:
            proposals.end(tx, sent, ProposalWithdrawn, "the broker lists its order as already sent")
        _take_over(tx, listed)
        snapshot.reports[listed.client_id] = listed.report
        if is_buy and listed.report.filled_shares and trading_date(filled_at(listed)) < trading_date(tx.now):
            snapshot.found_late.add(symbol)
    elif is_buy:
        broker_id = listed.report.broker_id or listed.client_id
        tx.apply(BoughtElsewhere(symbol=symbol, broker_id=broker_id, placed_at=listed.created_at))
    signals_last = max(_SIGNALS_LAST_MINUTES, tx.profile.signal_ttl_minutes)
    if is_buy and tx.now - listed.created_at < minutes(signals_last):
        tx.start_cooldown(Cooldown.FOUND, symbol, signals_last)
        if (waiting := book.proposals.get(symbol)) and waiting.action is Action.BUY:
            proposals.end(tx, waiting, ProposalWithdrawn, "the broker lists a buy that Cortex has already made")


def shorten_found_cooldowns(tx: BookTransaction) -> None:
    """Call it once the sources are read. Whatever signal led to a forgotten buy has then come, and only has to age."""
    life = tx.profile.signal_ttl_minutes
    for symbol in list(tx.book.cooldowns):
        if (end := tx.cooldown_end(Cooldown.FOUND, symbol)) and end > tx.now + minutes(life):
            tx.start_cooldown(Cooldown.FOUND, symbol, life)


def _take_over(tx: BookTransaction, listed: ListedOrder) -> None:
    if listed.action is Action.BUY:
        intent = Intent(listed.symbol, Purpose.ENTER, FOUND, "")
    elif listed.terms.stop_price:
        intent = Intent(listed.symbol, Purpose.PROTECT, ExitRule.STOP_LOSS, "")
    else:
        intent = Intent(listed.symbol, Purpose.EXIT, FOUND, "")
    price = listed.report.fill_price or listed.terms.price or tx.book.marks.price(listed.symbol) or ZERO
    drafted = proposals.draft(tx, intent, listed.shares, price)
    lasts = minutes(tx.profile.execution_behavior.proposal_ttl_minutes)
    order = Order(f"o-{drafted.id}", listed.client_id, drafted, listed.shares, listed.terms, price, listed.created_at)
    expires_at = listed.created_at + lasts if listed.action is Action.BUY else None
    tx.apply(OrderFound.of(order, placed_at=listed.created_at, expires_at=expires_at, price=price))
