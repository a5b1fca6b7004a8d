"""The store's in-memory twin, for replay and dry runs. It has one user, so it needs no lock and no rollback."""

from typing import Any, Self, TypeVar

from cortex_cli.domain.events import Record
from cortex_cli.engine.ports import Document, Draft, Store

T = TypeVar("T")


class MemoryStore:
    """With a `base`, documents start as they are there, and the base is never written."""

    def __init__(self, base: Store | None = None) -> None:
        self._base = base
        self._values: dict[str, Any] = {}

    def read(self, document: Document[T]) -> T:
        try:
            value: T = self._values[document.name]
        except KeyError:
            value = self._values[document.name] = self._base.read(document) if self._base else document.kind()
        return value

    edit = read

    def replace(self, document: Document[T], value: T) -> None:
        self._values[document.name] = value

    def record(self, record: Record) -> None:
        """The engine keeps its own records, and nothing else reads them."""

    def draft(self) -> "MemoryStore":
        return self

    def encode(self, *documents: Document[Any]) -> None:
        """Nothing is stored as bytes."""

    def include(self, draft: Draft) -> None:
        """Its edits were made in place."""

    def transaction(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Its edits were made in place."""

    def hold_sender(self) -> str:
        return "memory"

    def release_sender(self) -> None:
        """Nothing was held."""

    def is_sending(self, sender: str) -> bool:
        return sender != "memory" and self._base is not None and self._base.is_sending(sender)
