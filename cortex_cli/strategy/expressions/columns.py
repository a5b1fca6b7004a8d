"""The operators over whole columns, with one value for each bar. None is unknown."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from math import isclose
from operator import ge, gt, is_, is_not, le, lt
from typing import Any

from cortex_cli.strategy.expressions.operators import OPERATORS, apply

Column = Sequence[Any]

_ORDERINGS = {">": gt, "<": lt, ">=": ge, "<=": le}
_OPPOSITES = {">": le, "<": ge}
_CROSSES = {"crossesAbove": ">", "crossesBelow": "<"}
QUICK_TO_RULE_OUT = {*_OPPOSITES, *_CROSSES}


def earlier(column: Column, bars: int) -> Column:
    return ([None] * bars + list(column))[: len(column)]


def operate(op: str, args: Sequence[Column]) -> Column:
    if op in ("and", "or"):
        return list(map(apply, repeat(op), zip(*args, strict=True)))
    start = max(map(_first_known, args))
    known = [each[start:] for each in args]
    if op in _CROSSES:
        is_past = _from_the_first_known(_CROSSES[op], known)
        # True is over False: it is past now, and was not on the bar before.
        return [None] * (start + bool(is_past)) + _from_the_first_known(">", [is_past[1:], is_past[:-1]])
    return [None] * start + _from_the_first_known(op, known)


def surely_false(op: str, args: Sequence[Column]) -> bytes:
    """For each bar, 1 only if the condition is False. A sweep asks it of every setting, so the usual ones are quick."""
    start = max(map(_first_known, args))
    known = [each[start:] for each in args]
    with suppress(TypeError):  # There is an unknown value after all.
        if op in _OPPOSITES:
            return bytes(start) + bytes(map(_OPPOSITES[op], *known))
        if op in _CROSSES and known[0]:
            marked = bytes(_compare(_CROSSES[op], *known)).replace(b"\0\1", b"\0x")
            return bytes(start + 1) + marked[1:].translate(bytes.maketrans(b"\0x", b"\1\0"))
    return bytes(map(is_, operate(op, args), repeat(False)))


def _first_known(column: Column) -> int:
    return next(compress(count(), map(is_not, column, repeat(None))), len(column))


def _from_the_first_known(op: str, args: Sequence[Column]) -> list[Any]:
    if op in _ORDERINGS:
        with suppress(TypeError):  # There is an unknown value after all.
            return _compare(op, *args)
    operator = OPERATORS[op]
    return [None if None in row else operator(*row) for row in zip(*args, strict=True)]


def _compare(op: str, left: Column, right: Column) -> list[Any]:
    """Python's own comparison is right but for the few numbers that are close enough to count as equal."""
    results = list(map(_ORDERINGS[op], left, right))
    if left and isinstance(left[0], float) and any(map(isclose, left, right)):
        for at in compress(count(), map(isclose, left, right)):
            results[at] = OPERATORS[op](left[at], right[at])
    return results
