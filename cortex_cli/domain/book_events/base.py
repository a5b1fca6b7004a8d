"""What all book events share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, dataclass_transform

from cortex_cli.domain.book import Book
from cortex_cli.domain.events import Event

BOOK_EVENTS: dict[str, type["BookEvent"]] = {}
"""Each event's class, by its name in the log."""


@dataclass_transform(kw_only_default=True)
class BookEvent(ABC):
    """Each subclass is made a dataclass with only `__init__`, since every tick pays for defining them all."""

    event: ClassVar[Event]

    def __init_subclass__(cls, event: Event | None = None) -> None:
        dataclass(cls, eq=False, repr=False, kw_only=True)
        if event:
            cls.event, BOOK_EVENTS[event] = event, cls

    @abstractmethod
    def apply_to(self, book: Book, at: datetime) -> None: ...
