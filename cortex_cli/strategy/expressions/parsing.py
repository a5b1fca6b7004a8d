"""From text to a checked expression."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from cortex_cli.domain.fields import FieldDef


class Kind(StrEnum):
    CONDITION = "a condition"
    NUMBER = "a number"


class Scope(NamedTuple):
    """The names that an expression may use, besides those of the language."""

    params: Mapping[str, Decimal]
    fields: Sequence[FieldDef]


class ExpressionError(ValueError):
    """`start` and `end` are the offsets in the text of what is wrong."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.message, self.start, self.end = message, start, end


class Expression(NamedTuple):
    text: str
    fields: frozenset[str]
    other_symbols: frozenset[str]
    """Those named by `of`."""
    bars_needed: int
    """Enough for its value to be that of the whole history. Zero if it reads no bars."""
    is_live: bool
    """Whether it uses `price` or the position, and so can change during a day."""


def parse(text: str, wanted: Kind, scope: Scope) -> Expression:
    raise NotImplementedError
