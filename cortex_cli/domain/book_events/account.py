"""Events about the book as a whole: its opening, cash, days, halts, alerts and cooldowns."""

from copy import deepcopy
from dataclasses import fields
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal

from cortex_cli.domain.book import Alert, AlertKind, Book, Cooldown, Day, alert_key
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.brakes import Brake, Halt
from cortex_cli.domain.events import Event

_VANISHED_KEPT = timedelta(days=30)
_LONGEST_PERIOD = timedelta(days=31)


def _overwrite(book: Book, state: Book) -> None:
    for each in fields(Book):
        if each.compare:
            setattr(book, each.name, getattr(state, each.name))
    book.is_logged = True


class BookOpened(BookEvent, event=Event.BOOK_OPENED):
    opened: bool = True
    salt: str

    def apply_to(self, book: Book, at: datetime) -> None:
        book.salt, book.is_logged = self.salt, True


class BookRestated(BookEvent, event=Event.BOOK_RESTATED):
    """The whole book, from which a rebuild starts where the earlier log lacks fields."""

    state: Book

    def apply_to(self, book: Book, at: datetime) -> None:
        _overwrite(book, deepcopy(self.state))


class PaperReset(BookEvent, event=Event.PAPER_RESET):
    """The counts carry on, so that no id is used twice and a tick that began before the reset is out of date."""

    issued: int
    revision: int

    def apply_to(self, book: Book, at: datetime) -> None:
        _overwrite(book, Book(issued=self.issued, revision=self.revision))


class AccountSynced(BookEvent, event=Event.ACCOUNT_SYNCED):
    """The broker's cash has changed, or its positions now show the fills on the `settled` symbols."""

    account_key: str | None
    cash: Decimal
    settled: tuple[str, ...] = ()
    forgotten: tuple[str, ...] = ()
    """The client ids of cancelled orders that have been watched long enough for a late fill."""

    def apply_to(self, book: Book, at: datetime) -> None:
        book.account_key, book.cash = self.account_key, self.cash
        for symbol in self.settled:
            del book.settling[symbol]
            book.revision += 1
        for client_id in self.forgotten:
            del book.orders[client_id]


class StrategiesKept(BookEvent, event=Event.STRATEGIES_KEPT):
    """The named strategies have changed. The book keeps them, so that no edit can take a position's exits away."""

    definitions: dict[str, str]

    def apply_to(self, book: Book, at: datetime) -> None:
        book.strategies = dict(self.definitions)


class DayOpened(BookEvent, event=Event.DAY_OPENED):
    """A day begins, or the one before resumes after a clock that was ahead. What has run out is dropped."""

    date: date
    bases: dict[str, Decimal]
    past_since: datetime | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        if (day := book.day_before) and day.date == self.date:
            day.bases = self.bases | {symbol: base for symbol, base in day.bases.items() if symbol in book.positions}
        else:
            day = Day(self.date, bases=dict(self.bases))
        book.day, book.day_before = day, None if day is book.day_before else book.day
        book.cooldowns = {symbol: ends for symbol, ends in book.cooldowns.items() if max(ends.values()) > at}
        if book.vanished:
            book.vanished = {key: each for key, each in book.vanished.items() if at - each.booked_at < _VANISHED_KEPT}
        oldest = self.date - _LONGEST_PERIOD
        book.bought_on = {symbol: day for symbol, day in book.bought_on.items() if day >= oldest}
        book.sold_on = {symbol: day for symbol, day in book.sold_on.items() if day >= self.date}
        if since := self.past_since:
            book.past_orders = {key: ended for key, ended in book.past_orders.items() if ended >= since}
            book.past_since = since


class DayBasesSet(BookEvent, event=Event.DAY_BASES_SET):
    """The day's first prices of holdings that had none from the day before."""

    bases: dict[str, Decimal]

    def apply_to(self, book: Book, at: datetime) -> None:
        book.day.bases |= self.bases
        for symbol, price in self.bases.items():
            book.brakes.count_missed_move(symbol, book.positions[symbol].total_shares, price)
            book.brakes.last_prices.pop(symbol, None)


class Halted(BookEvent, event=Event.HALTED):
    scope: Literal["entries", "all", "day"]
    reason: str
    limit: Decimal | None = None
    actual: Decimal | None = None
    brake: Brake | None = None
    until: datetime | None = None
    sales_until: datetime | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        if self.scope == "day":
            book.day.halting_loss = self.actual
        elif self.brake:
            book.brakes.halts[self.brake] = Halt(self.reason, at, brake=self.brake, until=self.until)
        else:
            book.halt = Halt(self.reason, at, self.scope == "all", until=self.until, sales_until=self.sales_until)


class Resumed(BookEvent, event=Event.RESUMED):
    """It lifts the owner's halt and the brakes', or with the scope `day`, only that for the daily loss."""

    scope: Literal["day"] | None = None
    reason: str | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        if self.scope == "day":
            book.day.halting_loss = None
            return
        if Brake.STOPS in book.brakes.halts:
            book.brakes.stop_outs = []
        book.halt, book.brakes.halts = None, {}


class AlertEvent(BookEvent):
    kind: str
    """An alert's `label`."""
    symbol: str | None

    @property
    def identity(self) -> tuple[AlertKind, str | None]:
        kind, _, source = self.kind.partition(" ")
        return AlertKind(kind), source or self.symbol


class AlertRaised(AlertEvent, event=Event.ALERT_RAISED):
    message: str

    def apply_to(self, book: Book, at: datetime) -> None:
        key = alert_key(*self.identity)
        book.alerts[key] = Alert(*self.identity, self.message, book.alerts[key].since if key in book.alerts else at)


class AlertCleared(AlertEvent, event=Event.ALERT_CLEARED):
    def apply_to(self, book: Book, at: datetime) -> None:
        del book.alerts[alert_key(*self.identity)]


class CooldownStarted(BookEvent, event=Event.COOLDOWN_STARTED):
    kind: Cooldown
    symbol: str
    until: datetime

    def apply_to(self, book: Book, at: datetime) -> None:
        book.cooldowns.setdefault(self.symbol, {})[self.kind] = self.until
