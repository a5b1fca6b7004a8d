"""What the broker's order list tells: this book's own forgotten orders, another home's, and the owner's."""

from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.domain import client_ids
from cortex_cli.domain.book import AlertKind, Book, Cooldown
from cortex_cli.domain.book_events.orders import BoughtElsewhere, OrderFound
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action, ExitRule, Intent, Purpose, Size, Unit
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Cause, ListedOrder, Order, OrderReport, OrderStatus, Proposal
from cortex_cli.engine import orders, proposals, turns
from cortex_cli.engine.context import BookTransaction, minutes
from cortex_cli.engine.snapshot import Snapshot
from cortex_cli.engine.turns import FOUND

_SIGNALS_LAST_MINUTES = Decimal(4 * 24 * 60)
"""How long the signal behind a forgotten buy may be read again. The next `intake` cuts it to the signals' life."""
_OTHER_HOME_REMEMBERED = timedelta(days=30)
CLOCKS_DIFFER = timedelta(seconds=20)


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
        if client_ids.is_shared(order.client_id):
            is_known = order.report.broker_id in book.past_orders or not _is_older_than(book, order)
            return is_known and order.client_id not in book.marks.others_orders
        is_another_homes_buy = order.action is Action.BUY and client_ids.is_cortexs(order.client_id)
        return order.report.broker_id in book.past_orders and not is_another_homes_buy

    return [each for each in listed if not is_ours(each)]


def open_elsewhere(book: Book, snapshot: Snapshot, symbol: str, action: Action) -> list[ListedOrder]:
    return [each for each in not_ours(book, snapshot, symbol) if each.is_open and each.action is action]


def unfilled(listed: list[ListedOrder]) -> Decimal:
    return sum((each.shares - each.report.filled_shares for each in listed), ZERO)


def filled_at(listed: ListedOrder) -> datetime:
    return listed.report.filled_at or listed.created_at


def is_recent(book: Book, listed: ListedOrder) -> bool:
    """Whether the book would still remember the order, had it been its own."""
    return book.past_since is None or filled_at(listed) >= book.past_since


def uncounted_trades(book: Book, snapshot: Snapshot, symbol: str) -> list[ListedOrder]:
    """Fills of other orders than ours that the book's count of the symbol does not reflect yet."""
    if not (others := not_ours(book, snapshot, symbol)):
        return []
    position = book.positions.get(symbol) or book.vanished.get(symbol)
    known_at = [book.marks.counted_at.get(symbol), position.booked_at if position else None]
    since = max(filter(None, known_at), default=None)
    filled = (each for each in others if each.report.filled_shares)
    return [each for each in filled if since is None or filled_at(each) >= since]


def net_shares(trades: list[ListedOrder]) -> Decimal:
    return sum((each.report.filled_shares * (1 if each.action is Action.BUY else -1) for each in trades), ZERO)


def meet_the_past(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Take in Cortex's orders that the book lacks, so that a restored backup or a second home does not buy again."""
    marks = tx.book.marks
    if snapshot.listed or marks.turns or marks.others_orders:
        _take_in_the_list(tx, snapshot)
    marks.listed_at = snapshot.began_at


def _take_in_the_list(tx: BookTransaction, snapshot: Snapshot) -> None:
    book, marks = tx.book, tx.book.marks
    everything = [each for listed in snapshot.listed.values() for each in listed]
    turns.note_taken(tx, everything)
    marks.others_orders = {key: at for key, at in marks.others_orders.items() if at >= (book.past_since or at)}
    lacking = _unmet(book, everything)
    if any(_proves_another_home(book, each) for each in lacking):
        marks.met_other_home_at = tx.now
    for each in lacking:
        _meet(tx, snapshot, each)
    for symbol in snapshot.listed:
        _alert_unmanaged(tx, snapshot, symbol)


def _unmet(book: Book, listed: list[ListedOrder]) -> list[ListedOrder]:
    broker_ids = {order.broker_id for order in book.orders.values()}
    return [each for each in listed if _matters(book, each) and not _is_in(book, each, broker_ids)]


def shows_unmet_buy(book: Book, listed: list[ListedOrder]) -> bool:
    return any(each.action is Action.BUY for each in _unmet(book, listed))


def yield_to_another_home(tx: BookTransaction, buy: Order) -> OrderReport:
    """The report for a buy whose id was taken before it was first sent. The order that took it is not this book's."""
    tx.book.marks.others_orders[buy.client_id] = tx.now
    tx.start_cooldown(Cooldown.FOUND, buy.symbol, tx.profile.signal_ttl_minutes)
    note = "the broker has seen its id before, as when another Cortex home has just made the same buy; run only one"
    return OrderReport(OrderStatus.REJECTED, note=note)


def follow_instead(tx: BookTransaction, snapshot: Snapshot, sale: Order, other: ListedOrder) -> None:
    """End a sale whose id another order has taken, and meet that one. What the sale was for is then judged anew."""
    note = "the broker has another order under its id: an earlier one that was slow to show, or another home's"
    orders.apply_report(tx, sale, OrderReport(OrderStatus.REJECTED, note=note, cause=Cause.ID_TAKEN))
    listed = (each for each in snapshot.listed.get(sale.symbol, ()) if each.report.broker_id == other.report.broker_id)
    # Only the list has its true time, which tells whether it was made from a proposal that still waits.
    other = replace(other, created_at=next(listed, other).created_at)
    if _matters(tx.book, other):
        _meet(tx, snapshot, other)


def _matters(book: Book, listed: ListedOrder) -> bool:
    if not client_ids.is_cortexs(listed.client_id):
        return False
    if listed.report.broker_id in book.past_orders or listed.client_id in book.past_orders:
        return False
    return listed.is_open or bool(
        is_recent(book, listed) and (listed.report.filled_shares or _already_sent(book, listed))
    )


def _already_sent(book: Book, listed: ListedOrder) -> Proposal | None:
    """The open proposal that this order was made from, as far as can be told."""
    waiting = book.proposals.get(listed.symbol)
    if waiting is None or waiting.action is not listed.action or listed.terms.stop_price:
        return None
    return waiting if waiting.created_at <= listed.created_at and listed.shares <= waiting.shares else None


def _is_older_than(book: Book, listed: ListedOrder) -> bool:
    margin = timedelta() if book.marks.listed_at else CLOCKS_DIFFER
    return book.marks.kept_since is None or listed.created_at < book.marks.kept_since + margin


def _proves_another_home(book: Book, listed: ListedOrder) -> bool:
    if _is_older_than(book, listed):
        return False
    if client_ids.is_shared(listed.client_id):
        return listed.action is Action.BUY and listed.client_id in book.marks.others_orders
    return not client_ids.is_books(listed.client_id, book.salt)


def _is_for_this_book(tx: BookTransaction, snapshot: Snapshot, listed: ListedOrder) -> bool:
    """Whether to take the order over.

    A shared id does not say whose it is. With no sign of another home, a buy is taken for one that a restored backup
    has lost, so that its shares have exits. A sale or a stop goes with the shares, whichever home made it.
    """
    book, position = tx.book, tx.book.positions.get(listed.symbol)
    managed_since = max(position.opened_at, position.booked_at) if position and position.lots else None
    if listed.action is Action.SELL and managed_since and (listed.is_open or filled_at(listed) > managed_since):
        return True
    if not client_ids.is_shared(listed.client_id):
        return client_ids.is_books(listed.client_id, book.salt)
    if listed.client_id in book.marks.others_orders or _is_older_than(book, listed):
        return False
    if listed.action is Action.SELL:
        return _managed_or_coming(book, snapshot, listed.symbol) > 0
    return book.marks.met_other_home_at is None or tx.now - book.marks.met_other_home_at > _OTHER_HOME_REMEMBERED


def _managed_or_coming(book: Book, snapshot: Snapshot, symbol: str) -> Decimal:
    """With what open buys or a rename may bring, and what a cancelled one is only now reported to have brought."""

    def coming(buy: Order) -> Decimal:
        report = snapshot.reports.get(buy.client_id)
        late = max(ZERO, report.filled_shares - buy.filled_shares) if report else ZERO
        return buy.unfilled if buy.is_open else late

    buys = (each for each in book.orders.values() if each.symbol == symbol and each.action is Action.BUY)
    held = book.positions[symbol].shares if symbol in book.positions else ZERO
    renamed = (each for each in snapshot.actions if each.into == symbol and each.symbol in book.positions)
    held += sum(book.positions[each.symbol].shares * each.new / each.old for each in renamed)
    return sum(map(coming, buys), held)


def _alert_unmanaged(tx: BookTransaction, snapshot: Snapshot, symbol: str) -> None:
    position = tx.book.positions.get(symbol)
    if symbol not in snapshot.holdings.long or (position and position.lots):
        return
    cortexs = [each for each in snapshot.listed[symbol] if client_ids.is_cortexs(each.client_id)]
    theirs = [each for each in not_ours(tx.book, snapshot, symbol) if client_ids.is_cortexs(each.client_id)]
    since_their_first = cortexs[cortexs.index(theirs[0]) :] if theirs else []  # This book may have sold their shares.
    if min(net_shares(theirs), net_shares(since_their_first)) > 0 or any(
        each.is_open and each.terms.stop_price for each in theirs
    ):
        message = f"{symbol} was bought by another Cortex home or an earlier state, and has no exits here"
        tx.alert(AlertKind.UNMANAGED, symbol, f"{message}; `cortex adopt {symbol}` takes it over")


def _meet(tx: BookTransaction, snapshot: Snapshot, listed: ListedOrder) -> None:
    book, symbol, is_buy = tx.book, listed.symbol, listed.action is Action.BUY
    if _is_for_this_book(tx, snapshot, listed):
        if sent := _already_sent(book, listed):
            proposals.end(tx, sent, ProposalWithdrawn, "the broker lists its order as already sent")
        book.marks.others_orders.pop(listed.client_id, None)
        _take_over(tx, snapshot, listed)
        snapshot.reports[listed.client_id] = listed.report
        if is_buy and listed.report.filled_shares and trading_date(filled_at(listed)) < trading_date(tx.now):
            snapshot.found_late.add(symbol)
    else:
        if client_ids.is_shared(listed.client_id):
            book.marks.others_orders[listed.client_id] = tx.now
        if is_buy:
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


def _take_over(tx: BookTransaction, snapshot: Snapshot, listed: ListedOrder) -> None:
    if listed.action is Action.BUY:
        intent = Intent(listed.symbol, Purpose.ENTER, FOUND, "")
    elif listed.terms.stop_price:
        intent = Intent(listed.symbol, Purpose.PROTECT, ExitRule.STOP_LOSS, "")
    else:
        is_part = listed.shares < _managed_or_coming(tx.book, snapshot, listed.symbol)
        intent = Intent(listed.symbol, Purpose.EXIT, FOUND, "", Size(Unit.SHARES, listed.shares) if is_part else None)
        parts = (each for each in tx.book.open_orders().get(listed.symbol, ()) if each.proposal.intent.is_partial)
        tx.book.marks.repeated += (each.id for each in parts if each.created_at < listed.created_at)
    price = listed.report.fill_price or listed.terms.price or tx.book.marks.price(listed.symbol) or ZERO
    drafted = proposals.draft(tx, intent, listed.shares, price)
    lasts = minutes(tx.profile.execution_behavior.proposal_ttl_minutes)
    order = Order(f"o-{drafted.id}", listed.client_id, drafted, listed.shares, listed.terms, price, listed.created_at)
    expires_at = listed.created_at + lasts if listed.action is Action.BUY else None
    tx.apply(OrderFound.of(order, placed_at=listed.created_at, expires_at=expires_at, price=price, size=intent.size))
