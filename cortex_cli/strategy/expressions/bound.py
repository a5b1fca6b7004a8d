"""A bound expression: text with only numbers, truths and live names left. This writes it and reads it back."""

import ast
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from cortex_cli.strategy.expressions.checking import SIGNS
from cortex_cli.strategy.expressions.operators import apply, in_range

_ATOM = 8
_PRECEDENCE = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "negative": 7}
_COMPARISON = 4


class Live(NamedTuple):
    """What moves during a day. Before a fill, `cost` and `peak` are the price."""

    price: float | None = None
    cost: float | None = None
    peak: float | None = None
    bars_held: int = 0


class Pending(NamedTuple):
    """A part that waits for live values."""

    text: str
    precedence: int = _ATOM


def write(part: Any, precedence: int = 0) -> str:
    """A value or a Pending, in brackets if it binds more loosely than `precedence`."""
    if isinstance(part, Pending):
        return part.text if part.precedence >= precedence else f"({part.text})"
    return "unknown" if part is None else repr(part)


def combine(op: str, parts: Sequence[Any]) -> Any:
    """An operator over values and Pendings: a value if no live name can change it, else a Pending."""
    if op in ("and", "or"):
        known = apply(op, (part for part in parts if not isinstance(part, Pending)))
        waiting = [part for part in parts if isinstance(part, Pending)]
        if known is (op == "or") or not waiting:
            return known
        parts = [*waiting, None] if known is None else waiting
        if len(parts) == 1:
            return parts[0]
    elif None in parts or not any(isinstance(part, Pending) for part in parts):
        return apply(op, parts)
    if op in ("min", "max", "abs"):
        return Pending(f"{op}({', '.join(map(write, parts))})")
    level = _PRECEDENCE.get(op, _COMPARISON)
    if op in ("not", "negative"):
        return Pending(("not " if op == "not" else "-") + write(parts[0], level), level)
    first, rest = write(parts[0], level + (level == _COMPARISON)), [write(part, level + 1) for part in parts[1:]]
    return Pending(f"{first} in [{', '.join(rest)}]" if op == "in" else f" {op} ".join([first, *rest]), level)


def _number(value: float | None, otherwise: float | None = None) -> float | None:
    value = otherwise if value is None else value
    return None if value is None else in_range(float(value))


def _gain_pct(live: Live) -> float | None:
    """Rounded, since the subtraction magnifies the noise of floats."""
    price, cost = _number(live.price), _number(live.cost, live.price)
    return in_range(round((price - cost) / cost * 100, 10)) if price is not None and cost else None


_NAMES: dict[str, Callable[[Live], float | None]] = {
    "price": lambda live: _number(live.price),
    "cost": lambda live: _number(live.cost, live.price),
    "peak": lambda live: _number(live.peak, live.price),
    "gainPct": _gain_pct,
    "barsHeld": lambda live: float(live.bars_held),
    "unknown": lambda live: None,
}


@lru_cache(maxsize=4096)
def read(bound: str) -> Callable[[Live], Any]:
    """Raises ValueError for text that `write` did not give."""
    try:
        return _compile(ast.parse(bound, mode="eval").body)
    except (SyntaxError, KeyError):
        raise ValueError(f"{bound!r} is not a bound expression") from None


def _compile(tree: ast.expr) -> Callable[[Live], Any]:
    match tree:
        case ast.Constant(value=bool() | float() | int() as value):
            constant = value if isinstance(value, bool) else float(value)
            return lambda live: constant
        case ast.Name():
            return _NAMES[tree.id]
        case ast.UnaryOp():
            op, args = SIGNS[type(tree.op)], [tree.operand]
        case ast.BinOp():
            op, args = SIGNS[type(tree.op)], [tree.left, tree.right]
        case ast.BoolOp():
            op, args = SIGNS[type(tree.op)], tree.values
        case ast.Compare(ops=[ast.In()], comparators=[ast.List(elts=choices)]):
            op, args = "in", [tree.left, *choices]
        case ast.Compare(ops=[sign]):
            op, args = SIGNS[type(sign)], [tree.left, *tree.comparators]
        case ast.Call(func=ast.Name(id="min" | "max" | "abs" as op)):
            args = tree.args
        case _:
            raise SyntaxError
    parts = [_compile(arg) for arg in args]
    return lambda live: apply(op, [part(live) for part in parts])
