"""Taking a snapshot, outside the state lock.

A stop needs only the holdings and a price. Everything else is read beside them, and is waited for only briefly.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from math import inf
from typing import TypeVar

from cortex_cli.domain.account import Holdings, account_key
from cortex_cli.domain.book import Book
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import IN_DOUBT, ListedOrder, Order, OrderReport, ProposalStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.engine import approvals, corporate_actions, price_checks
from cortex_cli.engine.calls import Call, Deadline, first_of_two
from cortex_cli.engine.context import Engine
from cortex_cli.engine.marks import usable_quote
from cortex_cli.engine.snapshot import Part, Snapshot

T = TypeVar("T")

BRIEF_SECONDS = 2.0
"""How long an exit waits for what it can do without."""
PATIENT_SECONDS = 10.0
_GAP_SECONDS = 5.0
"""How long it waits for the corporate actions when a price has gapped overnight, which one of them may explain."""
_GAP = Decimal("0.03")
SENDER_OVERTAKEN_AFTER = timedelta(minutes=2)
"""No request lasts this long, so the sender has been suspended, and its order is settled without it."""
_LIST_OVERLAP = timedelta(minutes=35)
_FIRST_LIST = timedelta(days=30)
_ORDER_LIFE = timedelta(days=90)
_ACTIONS_AHEAD = timedelta(days=7)
_SYMBOLS_LOOKED_INTO_MAX = 5
_ASSETS_MAX = 50
_READ_AGAIN: set[Part] = {Part.BALANCE, Part.ORDERS}


def observe(
    engine: Engine,
    to_buy: Collection[str] = (),
    *,
    patient: bool = True,
    prices: bool = True,
    recorded: Mapping[CorporateAction, str] | None = None,
    without_holdings: ServiceError | None = None,
) -> Snapshot:
    """Read the broker and the market. Raises ServiceError only if the holdings are unread or another account's.

    `recorded` are corporate actions that a person has entered, each with its evidence. `without_holdings` is the
    failure of an earlier call for them, which is then not made again.
    """
    book = engine.peek()
    if engine.focus and not (book.orders or engine.actions):
        return _observe_in_focus(engine, book, to_buy)
    reading = _Reading(engine, book, patient)
    feed = reading.start_feed() if prices else None
    snapshot = reading.do_without_holdings(without_holdings) if without_holdings else reading.read_holdings()
    orders = reading.start_orders(with_list=True)
    assets = engine.start(partial(engine.broker.assets, list(to_buy)[:_ASSETS_MAX])) if to_buy else None
    if prices and engine.in_hours(engine.clock.now()):
        reading.read_quotes(to_buy)
    deadline = Deadline(reading.seconds)
    reading.finish(deadline, *orders)
    if feed:
        snapshot.feed = reading.take(Part.ACTIONS, Deadline(_GAP_SECONDS) if reading.has_gapped() else deadline, feed)
    if assets and not isinstance(found := deadline.wait(assets), ServiceError):
        snapshot.assets = found
    snapshot.actions = {**(recorded or {}), **corporate_actions.due(book, snapshot, engine.clock.now())}
    reading.look_again()
    return observe_again(engine, snapshot, is_new=True) if reading.show_market() else snapshot


def _observe_in_focus(engine: Engine, book: Book, to_buy: Collection[str]) -> Snapshot:
    """A replay's snapshot while it has no order to follow. No call can be slow, or answer otherwise a second time."""
    snapshot = Snapshot(book.revision, engine.clock.now(), engine.broker.holdings(), True, engine.broker.balance())
    snapshot.has_new_list = True
    snapshot.quotes = engine.prices.quotes([*engine.priced(book), *book.proposals, *to_buy])
    return snapshot


def observe_again(engine: Engine, earlier: Snapshot, *, is_new: bool = False) -> Snapshot:
    """Read the broker once more, keeping the earlier prices and order list.

    If the holdings cannot be read, the earlier ones stand in, so that a sale can follow its cancel.
    """
    reading = _Reading(engine, engine.peek(), earlier.is_patient)
    failures = {part: error for part, error in earlier.failures.items() if part not in _READ_AGAIN}
    try:
        fresh = reading.read_holdings(within=Deadline(2 * reading.seconds))
    except ServiceError as error:
        engine.degrade(f"the account could not be read back: {error.message}")
        fresh = replace(earlier, revision=None)
    reading.snapshot = replace(
        earlier,
        revision=fresh.revision,
        holdings=fresh.holdings,
        balance=None,
        reports={},
        unlisted={},
        has_new_list=is_new and earlier.has_new_list,
        failures=failures,
    )
    reading.finish(Deadline(reading.seconds), *reading.start_orders(with_list=False))
    return reading.snapshot


def _nobody_is_sending(engine: Engine, book: Book) -> list[Order]:
    now = engine.clock.now()
    senders = {key: each for key, each in book.marks.senders.items() if now - each.since < SENDER_OVERTAKEN_AFTER}
    alive = {lock for lock in {each.lock for each in senders.values()} if engine.store.is_sending(lock)}
    return [each for key, each in book.orders.items() if key not in senders or senders[key].lock not in alive]


class _Reading:
    """The calls behind one snapshot. The cash is asked for as soon as this is made."""

    snapshot: Snapshot

    def __init__(self, engine: Engine, book: Book, patient: bool) -> None:
        self.engine, self.book, self.patient = engine, book, patient
        self.seconds = PATIENT_SECONDS if patient else BRIEF_SECONDS
        self.watched = _nobody_is_sending(engine, book) if book.orders else []
        self.balance = engine.start(engine.broker.balance)
        self.has_doubt = any(each.status in IN_DOUBT for each in self.watched)
        self.setting: Call[bool | None] | None = None
        self.requests: Call[list[ListedOrder]] | None = None

    def take(self, part: Part, deadline: Deadline, call: Call[T]) -> T | None:
        answer = deadline.wait(call)
        if isinstance(answer, ServiceError):
            self.snapshot.failures[part] = answer
            return None
        return answer

    def read_holdings(self, within: Deadline | None = None) -> Snapshot:
        """They are read before the orders, so that they can trail the fills that are booked but never lead them."""
        broker = self.engine.broker
        holdings = within.wait(self.engine.start(broker.holdings)) if within else self._needed(broker.holdings)
        if isinstance(holdings, ServiceError):
            raise holdings
        self.snapshot = Snapshot(self.book.revision, self.engine.clock.now(), holdings, self.patient)
        return self.snapshot

    def do_without_holdings(self, error: ServiceError) -> Snapshot:
        unread = Holdings({}, frozenset(self.book.positions))
        self.snapshot = Snapshot(None, self.engine.clock.now(), unread, self.patient, failures={Part.HOLDINGS: error})
        return self.snapshot

    def start_feed(self) -> Call[list[CorporateAction]] | None:
        engine, synced_at, now = self.engine, self.book.marks.synced_at, self.engine.clock.now()
        if not (engine.actions and self.book.positions and engine.in_hours(now)):
            return None
        since = trading_date(synced_at or now) - corporate_actions.SAME_ACTION_WITHIN
        until = trading_date(now) + _ACTIONS_AHEAD
        return engine.start(partial(engine.actions.actions, list(self.book.positions), since, until))

    def start_orders(
        self, *, with_list: bool
    ) -> tuple[Call[dict[str, OrderReport]] | None, Call[list[ListedOrder]] | None]:
        """The list goes back to before the last count of the shares too, so that it has every trade since."""
        engine, marks, now = self.engine, self.book.marks, self.snapshot.began_at
        since = (
            min(marks.listed_at, marks.synced_at or now, now) - _LIST_OVERLAP if marks.listed_at else now - _FIRST_LIST
        )
        if engine.broker.abilities.has_approvals and (with_list or self.has_doubt):
            self.setting = engine.start(engine.broker.needs_approval)
            self.requests = engine.start(engine.broker.requests) if approvals.may_have_requests(self.book) else None
        return (
            engine.start(partial(engine.broker.lookup, self.watched)) if self.watched else None,
            engine.start(partial(engine.broker.listed, since)) if with_list else None,
        )

    def finish(
        self, deadline: Deadline, lookup: Call[dict[str, OrderReport]] | None, listing: Call[list[ListedOrder]] | None
    ) -> None:
        snapshot = self.snapshot
        self._take_balance(deadline)
        if lookup and (reports := self.take(Part.ORDERS, deadline, lookup)) is not None:
            snapshot.reports = reports
            snapshot.unlisted = {
                each.client_id: each.attempts for each in self.watched if each.client_id not in reports
            }
        if listing and (listed := self.take(Part.ORDER_LIST, deadline, listing)) is not None:
            snapshot.has_new_list = True
            for order in listed:
                snapshot.listed.setdefault(order.symbol, []).append(order)
            self._take_listed_reports(listed)
        if self.setting:
            self._take_approvals(
                self.setting, Deadline(BRIEF_SECONDS) if self.patient and not self.has_doubt else deadline
            )

    def _take_approvals(self, call: Call[bool | None], deadline: Deadline) -> None:
        """Neither is a failure, since not every connection can read them."""
        setting = deadline.wait(call)
        self.snapshot.needs_approval = None if isinstance(setting, ServiceError) else setting
        if self.snapshot.needs_approval and not self.requests:
            self.requests = self.engine.start(self.engine.broker.requests)
        requests = deadline.wait(self.requests) if self.requests else []
        self.snapshot.requests = None if isinstance(requests, ServiceError) else requests

    def _take_listed_reports(self, listed: list[ListedOrder]) -> None:
        """The list stands in for a lookup that failed or knows less, except of an order that may have been replaced.

        Otherwise a later order that only the list shows would be booked ahead of this one's fill.
        """
        snapshot, rows = self.snapshot, {each.client_id: each for each in listed}
        for order in self.watched:
            row, known = rows.get(order.client_id), snapshot.reports.get(order.client_id)
            if row is None or not (row.is_open or row.report.filled_shares):
                continue
            is_later = known is None or (
                row.report.broker_id == known.broker_id and row.report.filled_shares > known.filled_shares
            )
            if is_later or not snapshot.has_read(order):
                snapshot.reports[order.client_id] = row.report
                snapshot.unlisted.pop(order.client_id, None)

    def _take_balance(self, deadline: Deadline) -> None:
        """It names the account, so with other credentials than last time nothing can be done without it."""
        snapshot, known = self.snapshot, self.book.marks.reached_by
        is_known = known in (None, snapshot.holdings.reached_by)
        snapshot.balance = self.take(Part.BALANCE, deadline if is_known else Deadline(PATIENT_SECONDS), self.balance)
        if snapshot.balance is None and not is_known:
            raise ServiceError(f"the credentials have changed, and {snapshot.failure(Part.BALANCE)}")
        if snapshot.balance and self.book.account_key not in (None, account_key(snapshot.balance.account_id)):
            message = f"the credentials reach account {mask(snapshot.balance.account_id)}, not this book's"
            raise ServiceError(f"{message}; `cortex arm` switches to it", code="account_changed")

    def _needed(self, read: Callable[[], T], *, has_last_resort: bool = True) -> T:
        """A read that the exits can do without only as a last resort."""
        limit = 3 * BRIEF_SECONDS if has_last_resort else inf
        return read() if self.patient else first_of_two(self.engine.start, read, BRIEF_SECONDS, limit)

    def read_quotes(self, to_buy: Collection[str]) -> None:
        book, snapshot = self.book, self.snapshot
        approved = [symbol for symbol, each in book.proposals.items() if each.status is ProposalStatus.APPROVED]
        ordered = [order.symbol for order in book.orders.values()]
        held = self.engine.priced(book) if self.engine.focus else [*book.positions, *snapshot.holdings.long]
        symbols = dict.fromkeys([*held, *approved, *ordered, *to_buy])
        read = partial(self.engine.prices.quotes, symbols)
        has_marks = not self.patient and any(each.mark for each in snapshot.holdings.long.values())
        try:
            snapshot.quotes = self._needed(read, has_last_resort=has_marks) if symbols else {}
        except ServiceError as error:
            if has_marks:
                snapshot.failures[Part.PRICES] = error
            snapshot.quotes = dict.fromkeys(symbols, NoQuote(error.message))

    def has_gapped(self) -> bool:
        today, quotes = trading_date(self.snapshot.began_at), self.snapshot.quotes
        return any(
            trading_date(mark.at) < today
            and isinstance(quote := quotes.get(symbol), Quote)
            and abs(quote.price / mark.price - 1) > _GAP
            for symbol, mark in self.book.marks.prices.items()
        )

    def look_again(self) -> None:
        """Ask once more about what one reply should not decide: prices that jumped, and shares that are missing."""
        engine, snapshot, marks = self.engine, self.snapshot, self.book.marks
        adjusting, jumped = {action.symbol for action in snapshot.actions}, []
        for symbol, quote in snapshot.quotes.items():
            if isinstance(quote, Quote):
                # Across a corporate action, neither the last price nor the broker's own says anything.
                holding = None if symbol in adjusting else snapshot.holdings.long.get(symbol)
                last, mark = None if symbol in adjusting else marks.price(symbol), holding.mark if holding else None
                snapshot.quotes[symbol] = checked = price_checks.check_price(quote, last, mark)
                jumped += [symbol] if price_checks.needs_second_read(checked, last, mark) else []
        related = {name for each in snapshot.actions for name in (each.child, each.into) if name and snapshot.quotes}
        wanted, missing = [*jumped, *(related - snapshot.quotes.keys())], self._missing()
        if not (wanted or missing):
            return
        deadline = Deadline(BRIEF_SECONDS)
        quotes = engine.start(partial(engine.prices.quotes, wanted)) if wanted else None
        holdings = engine.start(engine.broker.holdings) if missing else None
        lists = {
            symbol: engine.start(partial(engine.broker.listed, snapshot.began_at - _ORDER_LIFE, symbol))
            for symbol in missing[:_SYMBOLS_LOOKED_INTO_MAX]
        }
        if quotes and not isinstance(second := deadline.wait(quotes), ServiceError):
            self._take_second_quotes(second)
        if holdings and isinstance(again := deadline.wait(holdings), Holdings):
            back = {symbol: again.long[symbol] for symbol in missing if symbol in again.long}
            more = {key: each for key, each in back.items() if each.shares >= self.book.positions[key].total_shares}
            snapshot.holdings = replace(snapshot.holdings, long=snapshot.holdings.long | more)
        for symbol, call in lists.items():
            if not isinstance(listed := deadline.wait(call), ServiceError):
                snapshot.listed[symbol] = listed

    def _take_second_quotes(self, second: Quotes) -> None:
        quotes = self.snapshot.quotes
        for symbol, read in second.items():
            first, last = quotes.get(symbol), self.book.marks.price(symbol)
            quote = price_checks.check_price(read, None, None) if isinstance(read, Quote) else read
            quotes[symbol] = price_checks.steadier(first, quote, last) if isinstance(first, Quote) and last else quote

    def _missing(self) -> list[str]:
        """Managed holdings of which the broker shows too few, though no fill of ours or split accounts for it."""
        book, holdings = self.book, self.snapshot.holdings
        short_of = [
            symbol
            for symbol, position in book.positions.items()
            if (holdings.long[symbol].shares if symbol in holdings.long else ZERO) < position.shares
            and not (position.split_lag or symbol in holdings.unreadable)
        ]
        reports = self.snapshot.reports
        filling = {
            each.symbol
            for key, each in book.orders.items()
            if key in reports and reports[key].filled_shares > each.filled_shares
        }
        return [symbol for symbol in short_of if symbol not in filling]

    def show_market(self) -> bool:
        """Show the broker the corporate actions, and the prices that bear on open orders. True if it changed."""
        engine, book, snapshot, now = self.engine, self.book, self.snapshot, self.engine.clock.now()
        actions = [*corporate_actions.lagging(book), *snapshot.actions]
        ordered = book.open_orders().keys() - {each.symbol for each in snapshot.actions} if engine.in_hours(now) else ()
        usable = {symbol: usable_quote(engine, now, snapshot.quotes, symbol) for symbol in ordered}
        prices = {symbol: quote.price for symbol, quote in usable.items() if isinstance(quote, Quote)}
        return bool(prices or actions) and engine.broker.follow(prices, actions)
