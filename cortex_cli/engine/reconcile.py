"""The broker is the truth: under the lock, bring the book into line with a snapshot of it."""

from datetime import timedelta

from cortex_cli.domain.account import Holding, account_key
from cortex_cli.domain.book import AlertKind
from cortex_cli.domain.book_events.account import AccountSynced
from cortex_cli.domain.book_events.positions import CostLearned, PositionReconciled, SplitSettled
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import Quotes
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.engine import marks, orders, positions, proposals, splits
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Snapshot

SETTLING_MAX = timedelta(minutes=30)
"""How long the broker's positions may trail its own fills before they are believed."""


def absorb(tx: BookTransaction, snapshot: Snapshot) -> Quotes:
    """Book orders, then positions, then prices, and return the quotes as judged.

    Positions are skipped if another process has changed shares since the snapshot began.
    """
    is_current = snapshot.revision == tx.book.revision
    marks.today(tx)
    for order in list(tx.book.orders.values()):
        if report := snapshot.reports.get(order.client_id):
            orders.apply_report(tx, order, report)
        elif snapshot.is_unlisted(order) and order.status is OrderStatus.INTENDED:
            orders.apply_report(tx, order, OrderReport(OrderStatus.UNKNOWN, note="its sender was stopped"))
    orders.alert_unknown(tx, snapshot.unlisted)
    splits.apply_reported(tx, snapshot.splits)
    if is_current:
        _reconcile(tx, snapshot)
    proposals.expire(tx)
    quotes = snapshot.usable_quotes(tx.engine, tx.now)
    marks.mark(tx, quotes)
    marks.check_daily_loss(tx)
    return quotes


def _reconcile(tx: BookTransaction, snapshot: Snapshot) -> None:
    book, account, seen = tx.book, snapshot.account, tx.book.marks
    seen.account, seen.spendable, seen.synced_at = mask(account.id), account.spendable, tx.now
    tx.clear_alert(AlertKind.BROKER_UNREADABLE)
    tx.clear_alert(AlertKind.LOGIN_LOST)
    watched: dict[str, list[Order]] = {}
    forgotten = []
    for order in book.orders.values():
        if order.watch_until and order.watch_until < tx.now and snapshot.has_read(order):
            forgotten.append(order.client_id)
        else:
            watched.setdefault(order.symbol, []).append(order)
    settled = []
    for symbol in dict.fromkeys([*book.positions, *account.holdings, *book.settling]):
        holding, known = account.holdings.get(symbol), watched.get(symbol, [])
        if symbol in account.unreadable or not _has_followed_splits(tx, symbol, holding, known):
            continue
        if symbol in book.settling:
            if not _shows_fills(tx, symbol, holding):
                continue
            settled.append(symbol)
        if not _may_hide_a_fill(snapshot, holding, known):
            _align(tx, symbol, holding, known)
    key = account_key(account.id)
    if settled or forgotten or (key, account.cash) != (book.account_key, book.cash):
        tx.apply(AccountSynced(account_key=key, cash=account.cash, settled=tuple(settled), forgotten=tuple(forgotten)))


def _may_yet_fill(known: list[Order]) -> bool:
    return any(not order.protects for order in known)


def _has_followed_splits(tx: BookTransaction, symbol: str, holding: Holding | None, known: list[Order]) -> bool:
    """Apply a split that the broker's count shows, and return whether the two counts are now in the same units."""
    if (position := tx.book.positions.get(symbol)) is None:
        return True
    if holding and holding.shares != position.total_shares:
        amid_fills = symbol in tx.book.settling or _may_yet_fill(known)
        split = splits.infer_split(tx, position, holding, amid_fills=amid_fills)
        if split and not splits.is_applied(position, split):
            splits.apply_split(tx, position, split, "the broker's share count")
    if position.split_lag and splits.has_caught_up(tx, position, holding):
        tx.apply(SplitSettled(symbol=symbol))
    return position.split_lag is None


def _shows_fills(tx: BookTransaction, symbol: str, holding: Holding | None) -> bool:
    position, held = tx.book.positions.get(symbol), holding.shares if holding else ZERO
    shown = position.shares <= held <= position.total_shares if position else not held
    return shown or tx.now - tx.book.settling[symbol].since >= SETTLING_MAX


def _may_hide_a_fill(snapshot: Snapshot, holding: Holding | None, known: list[Order]) -> bool:
    """Whether a difference in the counts could be a fill of ours that is not reported yet."""
    held = holding.shares if holding else ZERO
    # Shares under a resting stop cannot be sold elsewhere, so if they are gone it has filled.
    return any(
        (not order.protects or held < order.unfilled)
        if order.is_open
        else order.action is Action.SELL and not snapshot.has_read(order)
        for order in known
    )


def _align(tx: BookTransaction, symbol: str, holding: Holding | None, known: list[Order]) -> None:
    book, held = tx.book, holding.shares if holding else ZERO
    position = book.positions.get(symbol)
    if holding and holding.cost:
        book.marks.broker_costs[symbol] = holding.cost
        if position and position.lots and position.cost is None:
            tx.apply(CostLearned(symbol=symbol, cost=holding.cost))
    booked, managed = (position.total_shares, position.shares) if position else (ZERO, ZERO)
    since = holding.managed_since if holding else None
    if held != booked and not (since and held > booked):
        tx.apply(PositionReconciled(symbol=symbol, booked=booked, broker=held, last_price=book.marks.price(symbol)))
    if position and held < managed:
        positions.close_trade(tx, position, managed - held, None, ZERO, None)
    elif held > managed and (since or tx.profile.exit.adopt_external) and not _may_yet_fill(known):
        positions.adopt(tx, symbol, held - managed, since or tx.now)
