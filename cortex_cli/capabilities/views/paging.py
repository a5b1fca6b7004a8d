"""Pages of a list."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field

from cortex_cli.capabilities.base import Input, Output

T = TypeVar("T")


class PageInput(Input):
    limit: int | None = Field(None, ge=1, description="At most this many rows.")
    offset: int = Field(0, ge=0, description="Skip this many rows first.")

    def cut(self, rows: Sequence[T]) -> list[T]:
        return list(rows[self.offset :][: self.limit])

    def next_offset(self, total: int) -> int | None:
        return self.offset + self.limit if self.limit and self.offset + self.limit < total else None


class Page(Output):
    total: int
    next_offset: int | None
