"""A book from the audit log alone, by the same `apply` that the ticks use: to check the stored one, or replace it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache
from types import GenericAlias
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events import account, actions, brakes, orders  # noqa: F401  They fill BOOK_EVENTS.
from cortex_cli.domain.book_events.base import BOOK_EVENTS, BookEvent
from cortex_cli.domain.events import Event, camel
from cortex_cli.domain.money import plain
from cortex_cli.store.migrations.book import events_from_format_1

DOES_NOT_FOLLOW = (KeyError, TypeError, ValueError, ArithmeticError)
"""What a damaged or missing line makes a later event raise."""
_STARTS = {Event.BOOK_OPENED: "salt", Event.BOOK_RESTATED: "state", Event.PAPER_RESET: "issued"}
"""The events that a whole log starts from, each with a key that format 1 did not write."""


@cache
def _reader(name: str) -> TypeAdapter[tuple[BookEvent]]:
    """In a tuple, since pydantic takes no configuration for a bare dataclass."""
    kind: Any = GenericAlias(tuple, BOOK_EVENTS[name])
    return TypeAdapter(kind, config=ConfigDict(alias_generator=camel))


class Rebuilder:
    """Takes one book's events, oldest first."""

    def __init__(self) -> None:
        self._book = Book()
        self._format_1: list[dict[str, Any]] | None = []
        """The events so far, until one of `_STARTS` makes them needless."""

    def take(self, event: dict[str, Any]) -> None:
        name, data = event["event"], event["data"]
        if self._format_1 is not None and _STARTS.get(name) not in data:
            if name in BOOK_EVENTS or name == Event.PAPER_OPENED:
                self._format_1.append(event)
        else:
            self._format_1 = None
            _apply(self._book, name, data, datetime.fromisoformat(event["ts"]))

    def book(self) -> Book:
        if not self._format_1 or all(event["event"] == Event.PAPER_OPENED for event in self._format_1):
            return self._book
        book = Book()
        for event in self._format_1:
            at = datetime.fromisoformat(event["ts"])
            for name, data in events_from_format_1(book, event["event"], event["data"], at):
                _apply(book, name, data, at)
        book.cash, book.settling, book.is_logged = book.cash_after_fills, {}, False
        return book


def _apply(book: Book, name: str, data: dict[str, Any], at: datetime) -> None:
    if name in BOOK_EVENTS:
        book.apply(_reader(name).validate_python([data])[0], at)


def differences(stored: Book, rebuilt: Book) -> list[str]:
    """Each field in which a book and its log disagree. A format 1 log has only shares, proposals and orders."""
    if stored.is_logged and rebuilt.is_logged:
        return [] if stored == rebuilt else list(_differences(stored, rebuilt, ""))
    return list(_differences(_outline(stored), _outline(rebuilt), ""))


def _outline(book: Book) -> dict[str, object]:
    return {
        "shares": {symbol: position.shares for symbol, position in book.positions.items() if position.lots},
        "proposals": {symbol: proposal.id for symbol, proposal in book.proposals.items()},
        "orders": {order.id: order.status for order in book.orders.values() if order.is_open},
    }


def _parts(value: object) -> dict[Any, object] | None:
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value) if each.compare}
    return dict(enumerate(value)) if isinstance(value, list) else value if isinstance(value, dict) else None


def _differences(stored: object, logged: object, path: str) -> Iterator[str]:
    ours, theirs = _parts(stored), _parts(logged)
    if ours is not None and theirs is not None:
        for key in ours | theirs:
            yield from _differences(ours.get(key), theirs.get(key), f"{path}.{key}".lstrip("."))
    elif stored != logged:
        yield f"{path}: the book has {_shown(stored)} and the log has {_shown(logged)}"


def _shown(value: object) -> str:
    if isinstance(value, Decimal):
        return plain(value)
    return "none" if value is None else "one" if is_dataclass(value) else str(value)
