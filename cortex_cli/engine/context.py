"""What one command's work runs in: the profile and ports, and the book while it is locked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.book import Alert, Book
from cortex_cli.domain.events import Event, Record
from cortex_cli.engine.documents import PAPER, book_document
from cortex_cli.engine.ports import Broker, Clock, History, Prices, Store, Transaction
from cortex_cli.profile.schema import Profile
from cortex_cli.strategy.exits import Exits


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why the gate says no: a stable code, a sentence and the numbers behind it."""

    code: str
    message: str
    limit: Decimal | int | None = None
    actual: Decimal | int | None = None


@dataclass(frozen=True, slots=True)
class Posture:
    """Holds that come from outside the book, such as an invalid profile or a live book that is not armed."""

    on_buys: Refusal | None = None
    on_all: Refusal | None = None


def minutes(count: Decimal) -> timedelta:
    return timedelta(minutes=float(count))


@dataclass
class Engine:
    profile: Profile
    store: Store
    clock: Clock
    broker: Broker
    prices: Prices
    new_salt: Callable[[], str]
    history: History | None = None
    book_name: str = PAPER
    actor: str = "cli"
    posture: Posture = field(default_factory=Posture)
    posture_now: Callable[[], Posture] | None = None
    """Asked before each pass of the gate, since you may disarm or edit the profile while a command waits."""
    dry_run: bool = False
    records: list[Record] = field(default_factory=list)
    """What this engine has committed to the log."""
    problems: list[str] = field(default_factory=list)
    """Faults that did not stop the work. Any of them makes a tick degraded."""

    def __post_init__(self) -> None:
        self.document = book_document(self.book_name)
        self.exits = Exits(self.profile)

    def peek(self) -> Book:
        return self.store.read(self.document)

    def in_hours(self, moment: datetime) -> bool:
        return not self.profile.market_hours_only or self.profile.calendar.is_open(moment)

    def degrade(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    @contextmanager
    def transaction(self) -> Iterator["BookTransaction"]:
        with self.store.transaction() as transaction:
            # The clock is read under the lock, since a slow source or model may have come before.
            tx = BookTransaction(self, self.profile, transaction, transaction.edit(self.document), self.clock.now())
            if not tx.book.salt:
                tx.book.salt = self.new_salt()
                tx.record(Event.BOOK_OPENED, opened=True)
            yield tx
        self.records += tx.records


@dataclass(slots=True)
class BookTransaction:
    """The book inside one transaction."""

    engine: Engine
    profile: Profile
    transaction: Transaction
    book: Book
    now: datetime
    records: list[Record] = field(default_factory=list)

    def record(self, event: Event, /, **data: Any) -> None:
        record = Record(self.now, event, self.engine.actor, {"book": self.engine.book_name, **data})
        self.records.append(record)
        self.transaction.record(record)

    def alert(self, kind: str, symbol: str | None, message: str) -> None:
        key = f"{kind}:{symbol or ''}"
        earlier = self.book.alerts.get(key)
        self.book.alerts[key] = Alert(kind, symbol, message, earlier.since if earlier else self.now)
        if earlier is None:
            self.record(Event.ALERT_RAISED, kind=kind, symbol=symbol, message=message)

    def clear_alert(self, kind: str, symbol: str | None = None) -> None:
        if self.book.alerts and (key := f"{kind}:{symbol or ''}") in self.book.alerts:
            del self.book.alerts[key]
            self.record(Event.ALERT_CLEARED, kind=kind, symbol=symbol)

    def start_cooldown(self, kind: str, symbol: str, length_minutes: Decimal | None) -> None:
        if length_minutes:
            self.book.cooldowns[f"{kind}:{symbol}"] = self.now + minutes(length_minutes)

    def cooldown_end(self, kind: str, symbol: str) -> datetime | None:
        end = self.book.cooldowns.get(f"{kind}:{symbol}")
        return end if end and end > self.now else None
