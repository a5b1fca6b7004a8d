"""What all book events share."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import ClassVar, dataclass_transform

from cortex_cli.domain.book import Book
from cortex_cli.domain.events import Event
from cortex_cli.domain.structs import define

BOOK_EVENTS: dict[str, type["BookEvent"]] = {}
"""Each event's class, by its name in the log."""


@dataclass_transform(kw_only_default=True)
class BookEvent(ABC):
    """Each subclass is made a dataclass whose fields are given by keyword."""

    event: ClassVar[Event]

    def __init_subclass__(cls, event: Event | None = None) -> None:
        define(cls, kw_only=True)
        if event:
            cls.event, BOOK_EVENTS[event] = event, cls

    @abstractmethod
    def apply_to(self, book: Book, at: datetime) -> None: ...
