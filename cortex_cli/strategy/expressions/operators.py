"""What each operator gives for known values. None is unknown."""

from collections.abc import Callable, Iterable
from math import isclose
from typing import Any

NUMBER_MAX = 1e100
"""A larger result is unknown, so that nothing overflows."""
_NOISE = 1e-12
"""Numbers this close, by ratio, are equal. Floats would otherwise put 1.1 * 100 above 110."""


def in_range(number: float) -> float | None:
    return number if -NUMBER_MAX <= number <= NUMBER_MAX else None


def above(a: float, b: float) -> bool:
    return a > b and not isclose(a, b, rel_tol=_NOISE)


def _subtract(a: float, b: float) -> float | None:
    return 0.0 if isclose(a, b, rel_tol=_NOISE) else in_range(a - b)


def _equal(a: Any, b: Any) -> bool | None:
    if type(a) is not type(b):
        return None
    return isclose(a, b, rel_tol=_NOISE) if isinstance(a, float) else bool(a == b)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": lambda a, b: _subtract(a, -b),
    "-": _subtract,
    "*": lambda a, b: in_range(a * b),
    "/": lambda a, b: in_range(a / b) if b else None,
    ">": above,
    "<": lambda a, b: above(b, a),
    ">=": lambda a, b: not above(b, a),
    "<=": lambda a, b: not above(a, b),
    "==": _equal,
    "!=": lambda a, b: None if (same := _equal(a, b)) is None else not same,
    "in": lambda a, *choices: any(_equal(a, each) for each in choices),
    "has": lambda a, items: a in items,
    "not": lambda a: not a,
    "negative": lambda a: 0.0 - a,
    "abs": abs,
    "min": min,
    "max": max,
}


def apply(op: str, values: Iterable[Any]) -> Any:
    """`and` and `or` stop at the value that decides them, even after an unknown. Others need every value."""
    if op in ("and", "or"):
        deciding = op == "or"
        result: bool | None = not deciding
        for value in values:
            if value is deciding:
                return deciding
            if value is None:
                result = None
        return result
    known = list(values)
    return None if None in known else OPERATORS[op](*known)
