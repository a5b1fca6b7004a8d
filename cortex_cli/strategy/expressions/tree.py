"""A checked expression, as a tree."""

from collections.abc import Iterator
from enum import StrEnum
from sys import intern
from typing import Any, NamedTuple

BARS = ("open", "high", "low", "close", "volume")
LIVE = ("price", "cost", "peak", "gainPct", "barsHeld")


class Type(StrEnum):
    CONDITION = "a condition"
    NUMBER = "a number"
    TEXT = "text"
    LIST = "a list"
    UNDECLARED = "a field of no declared type"


class Node(NamedTuple):
    """`op` is an operator, a function's name, or one of `constant`, `bar`, `live`, `field`, `indicator`, `earlier`."""

    op: str
    args: tuple["Node", ...]
    value: Any
    """What is fixed at parse: a constant, a name, an offset, a symbol, or an indicator's name and periods."""
    type: Type
    start: int
    end: int
    key: str
    """The same for nodes that compute the same, whatever their spacing or the names of their params."""
    is_live: bool
    symbols: tuple[str, ...]
    """Those named by an `of` at or under it."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def make_node(op: str, args: tuple[Node, ...], value: object, type: Type, span: tuple[int, int]) -> Node:
    key = intern(f"{op}:{value!r}({','.join(arg.key for arg in args)})")
    symbols = {symbol for arg in args for symbol in arg.symbols} | ({str(value)} if op == "of" else set())
    is_live = op == "live" or any(arg.is_live for arg in args)
    return Node(op, args, value, type, *span, key, is_live, tuple(sorted(symbols)))
