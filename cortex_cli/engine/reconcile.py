"""The broker is the truth, but one reply is not the broker: bring the book into line with a snapshot."""

from datetime import datetime, timedelta

from cortex_cli.domain.account import Holding, account_key
from cortex_cli.domain.book import AlertKind
from cortex_cli.domain.book_events.account import AccountSynced, StrategiesKept
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import NoQuote, Quotes
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.engine import (
    account_alerts,
    approvals,
    brakes,
    corporate_actions,
    counts,
    marks,
    order_list,
    orders,
    proposals,
    renames,
    splits,
    turns,
    unexplained,
)
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Snapshot

SETTLING_MAX = timedelta(minutes=30)
"""How long the broker's positions may trail its own fills before they are believed."""


def absorb(tx: BookTransaction, snapshot: Snapshot) -> Quotes:
    """Book orders and corporate actions, then positions, then prices, and return the quotes as judged.

    Positions are skipped if another process has changed shares since the snapshot began.
    """
    is_current = snapshot.revision == tx.book.revision
    marks.today(tx)
    _keep_strategies(tx)
    if snapshot.has_new_list:
        order_list.meet_the_past(tx, snapshot)
    if snapshot.feed is not None:
        tx.book.marks.actions = snapshot.feed
    if tx.engine.broker.abilities.has_approvals:
        approvals.follow(tx, snapshot)
    if tx.book.orders or snapshot.actions:
        _book_orders_and_actions(tx, snapshot)
    if not tx.engine.broker.abilities.is_private:
        unexplained.note(tx, snapshot)
    if is_current and tx.engine.focus and not snapshot.actions:
        _take_balance(tx, snapshot, list(tx.book.settling), [])  # Nothing but its own fills changes a replay's shares.
    elif is_current:
        _reconcile(tx, snapshot)
    _note_whole_only(tx, snapshot)
    proposals.expire(tx)
    quotes = snapshot.usable_quotes(tx)
    for symbol in snapshot.found_late & quotes.keys():
        quotes[symbol] = NoQuote("it was found in the broker's order list, and its corporate actions are not read yet")
    marks.mark(tx, quotes)
    marks.check_daily_loss(tx)
    brakes.check_drawdown(tx)
    return quotes


def _keep_strategies(tx: BookTransaction) -> None:
    book, named = tx.book, tx.engine.strategies.definitions
    if named == book.strategies:
        return
    waiting = [*book.proposals.values(), *(order.proposal for order in book.orders.values())]
    in_use = {each.intent.strategy for each in waiting}
    in_use |= {each.strategy for each in (*book.positions.values(), *book.vanished.values())}
    if (kept := {name: each for name, each in book.strategies.items() if name in in_use} | named) != book.strategies:
        tx.apply(StrategiesKept(definitions=kept))


def _note_whole_only(tx: BookTransaction, snapshot: Snapshot) -> None:
    book = tx.book
    if not (book.marks.whole_only or snapshot.assets):
        return
    known = {each for each in book.marks.whole_only if each in book.positions or each in book.open_orders()}
    book.marks.whole_only = sorted(known | {name for name, each in snapshot.assets.items() if not each.fractionable})


def _filled_at(snapshot: Snapshot, order: Order) -> datetime | None:
    report = snapshot.reports.get(order.client_id)
    return report.filled_at if report else None


def _book_orders_and_actions(tx: BookTransaction, snapshot: Snapshot) -> None:
    """In the order in which they happened, since a fill from after an action is in the new shares."""
    days = {each.symbol: each.day for each in snapshot.actions if not corporate_actions.moves_the_holding(each)}
    days |= {each.into: each.day for each in snapshot.actions if each.into and each.into not in tx.book.positions}
    later = []
    for order in sorted(tx.book.orders.values(), key=lambda each: _filled_at(snapshot, each) or tx.now):
        if (report := snapshot.reports.get(order.client_id)) is None:
            if snapshot.is_unlisted(order) and order.status is OrderStatus.INTENDED:
                orders.apply_report(tx, order, OrderReport(OrderStatus.UNKNOWN, note="its sender was stopped"))
            continue
        report = turns.unless_earlier(tx.book, order, report)
        if other := turns.placed_instead(order, report):
            order_list.follow_instead(tx, snapshot, order, other)
            if order.client_id not in tx.book.orders:
                continue
            order = tx.book.orders[order.client_id]
        if order.action is Action.BUY and order.proposal.rule == turns.FOUND:
            if _may_follow_an_unread_sale(tx, snapshot, order):
                continue
            counts.close_if_sold_before(tx, snapshot, order, report.filled_shares)
        if order.symbol in days and report.filled_at and trading_date(report.filled_at) >= days[order.symbol]:
            later.append((order, report))
        else:
            orders.apply_report(tx, order, report)
    corporate_actions.apply_due(tx, snapshot)
    for order, report in later:
        orders.apply_report(tx, order, report)
    orders.alert_unknown(tx, snapshot.unlisted)


def _may_follow_an_unread_sale(tx: BookTransaction, snapshot: Snapshot, buy: Order) -> bool:
    """A forgotten buy waits for an earlier sale to be read, or it would join a position that has since been closed."""
    earlier = (each for each in tx.book.open_orders().get(buy.symbol, ()) if each.created_at < buy.created_at)
    return any(each.action is Action.SELL and not snapshot.has_read(each) for each in earlier)


def _reconcile(tx: BookTransaction, snapshot: Snapshot) -> None:
    book, holdings = tx.book, snapshot.holdings
    watched: dict[str, list[Order]] = {}
    forgotten, settled = [], []
    for order in book.orders.values():
        if order.watch_until and order.watch_until < tx.now and snapshot.has_read(order):
            forgotten.append(order.client_id)
        else:
            watched.setdefault(order.symbol, []).append(order)
    renames.follow(tx, snapshot)
    for symbol in dict.fromkeys([*book.positions, *holdings.long, *book.settling]):
        holding, known = holdings.long.get(symbol), watched.get(symbol, [])
        may_yet_fill = any(not order.protects for order in known)
        account_alerts.watch_for_unbooked_shares(tx, snapshot, symbol, known)
        if symbol in holdings.unreadable:
            continue
        is_sold_out = holding is None and _owner_traded(tx, snapshot, symbol, holding)
        if not (is_sold_out or splits.follow_count(tx, symbol, holding, amid_fills=may_yet_fill)):
            continue
        if symbol in book.settling:
            if not _shows_fills(tx, snapshot, symbol, holding):
                continue
            settled.append(symbol)
        if _owner_traded(tx, snapshot, symbol, holding) or not _may_hide_a_fill(snapshot, holding, known):
            counts.align(tx, snapshot, symbol, may_adopt=not may_yet_fill)
    _take_balance(tx, snapshot, settled, forgotten)
    account_alerts.update(tx, snapshot)


def _take_balance(tx: BookTransaction, snapshot: Snapshot, settled: list[str], forgotten: list[str]) -> None:
    book, balance, key = tx.book, snapshot.balance, tx.book.account_key
    if balance:
        key, cash = account_key(balance.account_id), balance.cash
        book.marks.reached_by = snapshot.holdings.reached_by
        book.marks.account, book.marks.spendable = mask(balance.account_id), balance.spendable
        tx.set_alert(
            AlertKind.ACCOUNT_BLOCKED, None, balance.blocked and f"the broker takes no orders: {balance.blocked}"
        )
    else:
        cash = book.cash + sum(book.settling[symbol].cash_flow for symbol in settled)
    book.marks.synced_at = tx.now
    if settled or forgotten or (key, cash) != (book.account_key, book.cash):
        tx.apply(AccountSynced(account_key=key, cash=cash, settled=tuple(settled), forgotten=tuple(forgotten)))


def _shows_fills(tx: BookTransaction, snapshot: Snapshot, symbol: str, holding: Holding | None) -> bool:
    """Whether the broker's count has caught up with our fills, allowing for the owner's own trades since."""
    position, held = tx.book.positions.get(symbol), holding.shares if holding else ZERO
    least, most = (position.shares, position.total_shares) if position else (ZERO, ZERO)
    has_had_time = tx.now - tx.book.settling[symbol].since >= SETTLING_MAX
    return least <= held <= most or has_had_time or _owner_traded(tx, snapshot, symbol, holding)


def _owner_traded(tx: BookTransaction, snapshot: Snapshot, symbol: str, holding: Holding | None) -> bool:
    """Whether the owner's own trades account exactly for a count that differs from the book's."""
    position, held = tx.book.positions.get(symbol), holding.shares if holding else ZERO
    if position is None or held == position.total_shares:
        return False
    return held == position.total_shares + order_list.net_shares(order_list.uncounted_trades(tx.book, snapshot, symbol))


def _may_hide_a_fill(snapshot: Snapshot, holding: Holding | None, known: list[Order]) -> bool:
    """Whether a difference in the counts could be a fill of ours that is not reported yet."""

    def may_have_filled(order: Order) -> bool:
        if not order.is_open:
            return order.action is Action.SELL and not snapshot.has_read(order)
        return not (order.protects and order.status is OrderStatus.WORKING and _rests(snapshot, holding, order))

    return any(map(may_have_filled, known))


def _rests(snapshot: Snapshot, holding: Holding | None, stop: Order) -> bool:
    """Whether a resting stop is surely unfilled: the orders say so, or the holdings still reserve its shares."""
    if snapshot.has_found(stop):
        return True
    return holding is not None and holding.shares - holding.free_shares >= stop.unfilled
