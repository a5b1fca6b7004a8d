"""One read of the account, its orders and the market, made outside the state lock."""

from collections.abc import Collection
from dataclasses import field
from datetime import datetime

from cortex_cli.domain.account import Account, account_key
from cortex_cli.domain.book import Book
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import NoQuote, Quote, Quotes, Split
from cortex_cli.domain.orders import IN_DOUBT, Order, OrderReport, OrderStatus, ProposalStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.domain.structs import mutable
from cortex_cli.engine import splits
from cortex_cli.engine.context import Engine
from cortex_cli.engine.marks import usable_quote


@mutable
class Snapshot:
    revision: int
    """The book's, when the read began."""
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

    def usable_quotes(self, engine: Engine, now: datetime) -> Quotes:
        if not engine.in_hours(now):
            return dict.fromkeys(self.quotes, NoQuote("the market is closed"))
        return {symbol: usable_quote(engine, now, self.quotes, symbol) for symbol in self.quotes}


def observe(engine: Engine, also_quote: Collection[str] = (), *, quotes: Quotes | None = None) -> Snapshot:
    """Read the broker, and the market unless `quotes` are given."""
    book = engine.peek()
    snapshot = _read_broker(engine, book)
    if quotes is not None:
        snapshot.quotes = quotes
    elif engine.in_hours(engine.clock.now()):
        _read_market(engine, book, snapshot, also_quote)
    if _show_market(engine, book, snapshot):
        again = _read_broker(engine, book)
        snapshot.account, snapshot.reports, snapshot.unlisted = again.account, again.reports, again.unlisted
    return snapshot


def _read_broker(engine: Engine, book: Book) -> Snapshot:
    """Positions are read before orders, so that they can trail the fills that are booked but never lead them."""
    senders = book.marks.senders
    sending = {sender for sender in set(senders.values()) if engine.store.is_sending(sender)}
    snapshot = Snapshot(book.revision, engine.broker.account())
    if book.account_key not in (None, account_key(snapshot.account.id)):
        message = f"the credentials reach account {mask(snapshot.account.id)}, not this book's"
        raise ServiceError(f"{message}; `cortex arm` switches to it", code="account_changed")
    if watched := [each for each in book.orders.values() if senders.get(each.client_id) not in sending]:
        try:
            reports = snapshot.reports = engine.broker.lookup(watched)
            snapshot.unlisted = {order.client_id: order.attempts for order in watched if order.client_id not in reports}
        except ServiceError as error:
            engine.degrade(f"orders could not be read: {error.message}")
    return snapshot


def _read_market(engine: Engine, book: Book, snapshot: Snapshot, also_quote: Collection[str]) -> None:
    approved = [symbol for symbol, each in book.proposals.items() if each.status is ProposalStatus.APPROVED]
    ordered = [order.symbol for order in book.orders.values()]
    symbols = dict.fromkeys([*book.positions, *snapshot.account.holdings, *approved, *ordered, *also_quote])
    try:
        snapshot.quotes = engine.prices.quotes(symbols) if symbols else {}
    except ServiceError as error:
        snapshot.quotes = dict.fromkeys(symbols, NoQuote(error.message))
    if book.positions and book.marks.synced_at:
        since = trading_date(book.marks.synced_at) - splits.SAME_SPLIT_WITHIN
        try:
            snapshot.splits = engine.prices.splits(book.positions, since, trading_date(engine.clock.now()))
        except ServiceError as error:
            engine.degrade(f"splits could not be read: {error.message}")


def _show_market(engine: Engine, book: Book, snapshot: Snapshot) -> bool:
    """Show the broker the prices that bear on open orders, but none from after a split that it has yet to follow."""
    lagging = [position.split_lag.split for position in book.positions.values() if position.split_lag]
    now = engine.clock.now()
    splitting = {split.symbol for split in snapshot.splits if splits.is_due(book, split, now)}
    ordered = book.open_orders().keys() - splitting if engine.in_hours(now) else ()
    usable = {symbol: usable_quote(engine, now, snapshot.quotes, symbol) for symbol in ordered}
    prices = {symbol: quote.price for symbol, quote in usable.items() if isinstance(quote, Quote)}
    return bool(prices or lagging) and engine.broker.follow(prices, lagging)
