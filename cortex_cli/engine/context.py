"""What one command's work runs in: the profile and ports, and the book while it is locked."""

import re
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from cortex_cli.domain.book import Alert, AlertKind, Book, Cooldown, alert_key
from cortex_cli.domain.book_events.account import AlertCleared, AlertRaised, BookOpened, BookRestated, CooldownStarted
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event, Record
from cortex_cli.domain.marks import Marks
from cortex_cli.domain.position import Position
from cortex_cli.domain.structs import frozen, mutable
from cortex_cli.engine.calls import Start, in_turn
from cortex_cli.engine.documents import PAPER, book_document
from cortex_cli.engine.ports import ActionFeed, Broker, Clock, History, Prices, Store, StrategyData
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.strategies import Strategies
from cortex_cli.strategy.exits import Exits
from cortex_cli.strategy.model import Strategy

if TYPE_CHECKING:
    from cortex_cli.engine.focus import Focus

_FIGURES = re.compile(r"[\d.,]+")
_UNREAD_IN_A_REPLAY = {
    *(Event.DAY_OPENED, Event.ACCOUNT_SYNCED, Event.STRATEGY_SCREENED),
    *(Event.PROPOSAL_CREATED, Event.ORDER_INTENDED, Event.COOLDOWN_STARTED),
}
"""They change no position, and are most of what it would record."""


@frozen
class Refusal:
    """Why the gate says no: a stable code, a sentence and the numbers behind it."""

    code: str
    message: str
    limit: Decimal | int | None = None
    actual: Decimal | int | None = None


@frozen
class Posture:
    """Blocks that come from outside the book, such as an invalid profile or a live book that is not armed."""

    on_buys: Refusal | None = None
    on_all: Refusal | None = None


@lru_cache(maxsize=64)
def minutes(count: Decimal) -> timedelta:
    return timedelta(minutes=float(count))


@mutable
class Engine:
    profile: Profile
    store: Store
    clock: Clock
    broker: Broker
    prices: Prices
    new_salt: Callable[[], str]
    history: History | None = None
    actions: ActionFeed | None = None
    data: StrategyData | None = None
    start: Start = in_turn
    """How calls to the outside are made: one after another, or side by side."""
    book_name: str = PAPER
    actor: str = "cli"
    posture: Posture = field(default_factory=Posture)
    posture_now: Callable[[], Posture] | None = None
    """Asked before each pass of the gate and each send, since the arming or the profile may change meanwhile."""
    dry_run: bool = False
    focus: "Focus | None" = None
    is_rehearsal: bool = False
    """Its store and broker are copies, its owner is taken to say yes, and it asks no model."""
    records: list[Record] = field(default_factory=list)
    """What this engine has committed to the log."""
    problems: list[str] = field(default_factory=list)
    """Faults that did not stop the work. Any of them makes a tick degraded."""

    def __post_init__(self) -> None:
        self.document = book_document(self.book_name)
        is_open = self.profile.calendar.is_open if self.profile.market_hours_only else lambda moment: True
        self.in_hours: Callable[[datetime], bool] = lru_cache(maxsize=8)(is_open)
        self.strategies = Strategies(self.profile)
        self.has_strategies = bool(self.strategies.named)
        """Whether the profile has named strategies, or the book kept any when it was last locked."""

    def peek(self) -> Book:
        return self.store.read(self.document)

    def watched(self, book: Book) -> Mapping[str, Position]:
        """The holdings whose exits this tick judges."""
        if self.focus is None:
            return book.positions
        if not (wanted := self.focus.holdings):
            return {}
        if len(wanted) == 1:  # With more, their order is the book's.
            return {symbol: book.positions[symbol] for symbol in wanted if symbol in book.positions}
        return {symbol: book.positions[symbol] for symbol in filter(wanted.__contains__, book.positions)}

    def priced(self, book: Book) -> Mapping[str, Position]:
        """The holdings whose prices this tick needs."""
        return book.positions if self.focus is None or self.focus.needs_equity else self.watched(book)

    def refresh_posture(self) -> None:
        if self.posture_now:
            self.posture = self.posture_now()

    def degrade(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def transaction(self) -> "BookTransaction":
        return BookTransaction(self)


class BookTransaction:
    """The book while the state lock is held, in a `with` block. Its changes and their events are committed together."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.profile, self._locked = engine, engine.profile, engine.store.transaction()
        self.records: list[Record] = []

    def __enter__(self) -> Self:
        self.documents = self._locked.__enter__()
        try:
            self._open_book()
        except BaseException:
            self._locked.__exit__(*sys.exc_info())
            raise
        return self

    def _open_book(self) -> None:
        book = self.book = self.documents.edit(self.engine.document)
        now = self.now = self.engine.clock.now()  # Under the lock, since a slow source or model may have come before.
        if not book.is_logged:
            self.apply(BookRestated(state=deepcopy(replace(book, marks=Marks()))))
        if not book.salt:
            self.apply(BookOpened(salt=self.engine.new_salt()))
        if book.marks.kept_since is None or now < book.marks.kept_since:
            book.marks.kept_since = now

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._locked.__exit__(kind, error, trace)
        if kind is None:
            self.engine.has_strategies = bool(self.engine.strategies.named or self.book.strategies)
            self.engine.records += self.records

    def apply(self, event: BookEvent) -> None:
        """Change the book, and put the change on record."""
        self.book.apply(event, self.now)
        self._record(event.event, vars(event))

    def record(self, event: Event, /, **data: Any) -> None:
        """Put on record something that does not change the book."""
        self._record(event, data)

    def _record(self, event: Event, data: dict[str, Any]) -> None:
        if self.engine.focus and event in _UNREAD_IN_A_REPLAY:
            return
        record = Record(self.now, event, self.engine.actor, {"book": self.engine.book_name, **data})
        self.records.append(record)
        self.documents.record(record)

    def strategy(self, name: str | None) -> Strategy:
        return self.engine.strategies.get(name, self.book)

    def exits_of(self, position: Position) -> Exits:
        return self.strategy(position.strategy).exits

    def alert(self, kind: AlertKind, subject: str | None, message: str) -> None:
        """Raise an alert. One that stands is recorded again only if more than the figures in its message change."""
        earlier = self.book.alerts.get(alert_key(kind, subject))
        if earlier is None or _FIGURES.sub("", earlier.message) != _FIGURES.sub("", message):
            alert = Alert(kind, subject, message, self.now)
            self.apply(AlertRaised(kind=alert.label, symbol=alert.symbol, message=message))

    def clear_alert(self, kind: AlertKind, subject: str | None = None) -> None:
        if self.book.alerts and (alert := self.book.alerts.get(alert_key(kind, subject))):
            self.apply(AlertCleared(kind=alert.label, symbol=alert.symbol))

    def set_alert(self, kind: AlertKind, subject: str | None, message: str | None) -> None:
        """Raise the alert if there is a message, and otherwise clear it."""
        if message:
            self.alert(kind, subject, message)
        else:
            self.clear_alert(kind, subject)

    def start_cooldown(self, kind: Cooldown, symbol: str, length_minutes: Decimal | None) -> None:
        if length_minutes:
            self.apply(CooldownStarted(kind=kind, symbol=symbol, until=self.now + minutes(length_minutes)))

    def is_today(self, moment: datetime | None) -> bool:
        return moment is not None and trading_date(moment) == trading_date(self.now)

    def cooldown_end(self, kind: Cooldown, symbol: str) -> datetime | None:
        return self.book.cooldown_end(kind, symbol, self.now)
