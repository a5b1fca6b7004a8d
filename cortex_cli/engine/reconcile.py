"""The broker is the truth: read it outside the lock, then bring the book into line inside."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

from cortex_cli.domain.book import Account, Book, Holding, Position
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote, Quotes, Split
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import IN_DOUBT, Action, Order, OrderReport, OrderStatus, ProposalStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.engine import marks, orders, positions, proposals, splits
from cortex_cli.engine.context import BookTransaction, Engine

SETTLING_MAX = timedelta(minutes=30)
"""How long the broker's positions may trail its own fills before they are believed."""


@dataclass(slots=True)
class Snapshot:
    """One reading of the outside world, begun when the book was at `revision`."""

    revision: int
    account: Account
    reports: dict[str, OrderReport] = field(default_factory=dict)
    unlisted: dict[str, int] = field(default_factory=dict)
    """Orders that nobody is sending and the broker does not list, with their attempts at that time."""
    quotes: Quotes = field(default_factory=dict)
    splits: list[Split] = field(default_factory=list)

    def is_unlisted(self, order: Order) -> bool:
        return order.status in IN_DOUBT and self.unlisted.get(order.client_id) == order.attempts

    def has_read(self, order: Order) -> bool:
        report = self.reports.get(order.client_id)
        return report.status is not OrderStatus.UNKNOWN if report else order.client_id in self.unlisted


def observe(engine: Engine, also_quote: Collection[str] = (), *, quotes: Quotes | None = None) -> Snapshot:
    """Positions are read before orders, so that they can trail the fills that are booked but never lead them."""
    book = engine.peek()
    if lagging := [position.split_lag.split for position in book.positions.values() if position.split_lag]:
        engine.broker.follow_splits(lagging)
    sending = {sender for sender in {order.sender for order in book.orders.values()} if sender}
    sending = {sender for sender in sending if engine.store.is_sending(sender)}
    snapshot = Snapshot(book.revision, engine.broker.account())
    if book.account_id not in (None, snapshot.account.id):
        message = (
            f"the credentials reach account {mask(snapshot.account.id)}, not this book's; `cortex arm` switches to it"
        )
        raise ServiceError(message, code="account_changed")
    if watched := [order for order in book.orders.values() if order.sender not in sending]:
        try:
            snapshot.reports = engine.broker.lookup(watched)
            snapshot.unlisted = {
                order.client_id: order.attempts for order in watched if order.client_id not in snapshot.reports
            }
        except ServiceError as error:
            engine.degrade(f"orders could not be read: {error.message}")
    if quotes is not None:
        snapshot.quotes = quotes
    elif engine.in_hours(engine.clock.now()):
        _read_market(engine, book, snapshot, also_quote)
    return snapshot


def _read_market(engine: Engine, book: Book, snapshot: Snapshot, also_quote: Collection[str]) -> None:
    approved = [symbol for symbol, each in book.proposals.items() if each.status is ProposalStatus.APPROVED]
    ordered = [order.symbol for order in book.orders.values()]
    symbols = dict.fromkeys([*book.positions, *snapshot.account.holdings, *approved, *ordered, *also_quote])
    try:
        snapshot.quotes = engine.prices.quotes(symbols) if symbols else {}
    except ServiceError as error:
        snapshot.quotes = dict.fromkeys(symbols, NoQuote(error.message))
    if book.positions and book.synced_at:
        since = trading_date(book.synced_at) - splits.SAME_SPLIT_WITHIN
        try:
            snapshot.splits = engine.prices.splits(book.positions, since, trading_date(engine.clock.now()))
        except ServiceError as error:
            engine.degrade(f"splits could not be read: {error.message}")


def absorb(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Orders, then positions, then prices. Positions are skipped if another process has changed shares meanwhile."""
    is_current = snapshot.revision == tx.book.revision
    marks.today(tx)
    for order in list(tx.book.orders.values()):
        if report := snapshot.reports.get(order.client_id):
            orders.apply_report(tx, order, report)
        elif snapshot.is_unlisted(order) and order.status is OrderStatus.INTENDED:
            orders.apply_report(tx, order, OrderReport(OrderStatus.UNKNOWN, note="its sender was stopped"))
    orders.review_orders(tx, snapshot.unlisted)
    splits.apply_reported(tx, snapshot.splits)
    if is_current:
        _reconcile(tx, snapshot)
    proposals.expire(tx)
    marks.mark(tx, snapshot.quotes)
    marks.check_daily_loss(tx)


def _reconcile(tx: BookTransaction, snapshot: Snapshot) -> None:
    book, account, adopting = tx.book, snapshot.account, tx.profile.exit.adopt_external
    book.account_id, book.cash, book.spendable, book.synced_at = account.id, account.cash, account.spendable, tx.now
    tx.clear_alert("broker_unreadable")
    tx.clear_alert("login_lost")
    known_orders: dict[str, list[Order]] = {}
    for order in book.orders.values():
        known_orders.setdefault(order.symbol, []).append(order)
    for symbol in dict.fromkeys([*book.positions, *account.holdings, *book.settling]):
        if symbol in account.unreadable:
            continue
        position, holding = book.positions.get(symbol), account.holdings.get(symbol)
        if not (position and holding and _agree(position, holding)) or symbol in book.settling:
            if not _is_comparable(tx, snapshot, symbol, known_orders.get(symbol, [])):
                continue
            _align(tx, symbol, holding)
            position = book.positions.get(symbol)
        wanted = position and holding and position.external_shares and (adopting or holding.managed_since)
        if position and holding and wanted and not _may_yet_fill(known_orders.get(symbol, [])):
            positions.adopt(tx, position, holding.managed_since or tx.now)


def _agree(position: Position, holding: Holding) -> bool:
    return holding.shares == position.total_shares and holding.cost == position.broker_cost and not position.split_lag


def _may_yet_fill(known_orders: list[Order]) -> bool:
    return any(order.stop_price is None for order in known_orders)


def _is_comparable(tx: BookTransaction, snapshot: Snapshot, symbol: str, known_orders: list[Order]) -> bool:
    """Whether a difference from the broker is real, not a split, fill or order that one side has yet to see."""
    book, holding = tx.book, snapshot.account.holdings.get(symbol)
    position, held = book.positions.get(symbol), holding.shares if holding else ZERO
    if position:
        amid_fills = symbol in book.settling or _may_yet_fill(known_orders)
        split = splits.infer_split(tx, position, holding, amid_fills=amid_fills) if holding else None
        if split and not splits.is_applied(position, split):
            splits.apply_split(tx, position, split, "the broker's share count")
        if not splits.has_caught_up(tx, position, holding):
            return False
        position.split_lag = None
    if settling := book.settling.get(symbol):
        shown = position.shares <= held <= position.total_shares if position else not held
        if not shown and tx.now - settling.since < SETTLING_MAX:
            return False
        del book.settling[symbol]
        book.revision += 1
    # A cancelled sale that could not be read may have filled late, and would then be booked a second time.
    if any(
        not order.is_open and order.action is Action.SELL and not snapshot.has_read(order) for order in known_orders
    ):
        return False
    # Shares under a resting stop cannot be sold elsewhere, so if they are gone its fill has yet to be reported.
    return not any(order.is_open and (order.stop_price is None or held < order.unfilled) for order in known_orders)


def _align(tx: BookTransaction, symbol: str, holding: Holding | None) -> None:
    if holding is None and symbol not in tx.book.positions:
        return
    position, held = positions.position_in(tx, symbol), holding.shares if holding else ZERO
    if holding and holding.cost:
        position.broker_cost = holding.cost
        if position.shares in (held, ZERO) and not (position.shares and position.external_shares):
            position.cost = holding.cost
    if held != position.total_shares:
        _take_share_count(tx, position, held, quietly=bool(holding and holding.managed_since))


def _take_share_count(tx: BookTransaction, position: Position, held: Decimal, *, quietly: bool) -> None:
    """Shares that have gone are taken from your own first, so that the exits cover as much as they can."""
    tx.book.revision += 1
    if not quietly:
        tx.record(Event.POSITION_RECONCILED, symbol=position.symbol, booked=position.total_shares, broker=held)
    missing = position.shares - held
    positions.set_external(tx, position, max(ZERO, -missing))
    if missing > 0:
        positions.remove_sold(tx, position, missing, None, ZERO, None)
