"""One read of the account, its orders and the market, as the engine then works from it."""

from dataclasses import field, replace
from datetime import datetime
from enum import StrEnum

from cortex_cli.domain.account import Asset, Balance, Holdings
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.orders import ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.domain.structs import mutable
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.marks import usable_quote


class Part(StrEnum):
    """What a snapshot can lack, and still serve for exits."""

    HOLDINGS = "the holdings"
    PRICES = "prices"
    BALANCE = "the account's cash"
    ORDERS = "orders"
    ORDER_LIST = "the broker's order list"
    ACTIONS = "corporate actions"


_NEEDED_TO_BUY = (Part.HOLDINGS, Part.BALANCE, Part.ORDER_LIST)


@mutable
class Snapshot:
    revision: int | None
    """The book's, when the read began. None if the holdings are from an earlier read."""
    began_at: datetime
    holdings: Holdings
    is_patient: bool
    """Whether the rest was waited for at length. Only then is a slow answer a failure."""
    balance: Balance | None = None
    reports: dict[str, OrderReport] = field(default_factory=dict)
    unlisted: dict[str, int] = field(default_factory=dict)
    """Orders that nobody is sending and the broker does not list, with their attempts at that time."""
    listed: dict[str, list[ListedOrder]] = field(default_factory=dict)
    """Recent and open orders by symbol, whoever placed them."""
    has_new_list: bool = False
    needs_approval: bool | None = None
    """The broker's setting, if it was read."""
    requests: list[ListedOrder] | None = None
    """The orders that wait in the broker's app. None if they could not be read."""
    followed_requests: set[str] = field(default_factory=set)
    """The ids of the book's own requests. They stay here when their order has ended, since `requests` may be older."""
    found_late: set[str] = field(default_factory=set)
    """Symbols bought on an earlier day by an order that the book has only now found in the list."""
    quotes: Quotes = field(default_factory=dict)
    feed: list[CorporateAction] | None = None
    """The feed's answer, if it was asked and gave one."""
    actions: dict[CorporateAction, str] = field(default_factory=dict)
    """Those that are due, each with its evidence."""
    assets: dict[str, Asset] = field(default_factory=dict)
    failures: dict[Part, ServiceError] = field(default_factory=dict)

    def after_cancels(self, stops: list[Order], ended: dict[str, OrderReport]) -> "Snapshot":
        """This snapshot with the orders that have since ended, and the shares of the stops among them free again."""
        long = dict(self.holdings.long)
        for stop in stops:
            if stop.holds_shares and (report := ended.get(stop.client_id)) and (holding := long.get(stop.symbol)):
                free = min(holding.shares, holding.free_shares + stop.shares - report.filled_shares)
                long[stop.symbol] = replace(holding, free_shares=free)
        holdings, reports = replace(self.holdings, long=long), self.reports | ended
        return replace(self, revision=None, holdings=holdings, reports=reports, unlisted={}, has_new_list=False)

    def is_unlisted(self, order: Order) -> bool:
        return self.unlisted.get(order.client_id) == order.attempts

    def has_found(self, order: Order) -> bool:
        return order.client_id in self.reports and self.has_read(order)

    def has_read(self, order: Order) -> bool:
        report = self.reports.get(order.client_id)
        return report.status is not OrderStatus.UNKNOWN if report else order.client_id in self.unlisted

    def failure(self, part: Part) -> str | None:
        return f"{part} could not be read: {self.failures[part].message}" if part in self.failures else None

    def why_no_buys(self) -> Refusal | None:
        """A buy needs the cash, and the order list that shows whether it has been made before."""
        for part in _NEEDED_TO_BUY:
            if part in self.failures:
                return Refusal("account_unread", str(self.failure(part)))
        if self.balance and self.balance.blocked:
            return Refusal("account_blocked", f"the broker takes no orders: {self.balance.blocked}")
        return None

    def usable_quotes(self, tx: BookTransaction) -> Quotes:
        """Each quote as judged now. A command that was overtaken takes the newer prices of the one that overtook it."""
        if not tx.engine.in_hours(tx.now):
            return dict.fromkeys(self.quotes, NoQuote("the market is closed"))
        quotes, marks = dict(self.quotes), tx.book.marks
        if marks.checked_at and marks.checked_at > self.began_at:
            for symbol, mark in marks.prices.items():
                if isinstance(quote := quotes.get(symbol), Quote) and quote.as_of < mark.at <= tx.now:
                    quotes[symbol] = Quote(*mark)
        return {symbol: usable_quote(tx.engine, tx.now, quotes, symbol) for symbol in quotes}
