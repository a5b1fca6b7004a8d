"""Working an expression out, in two steps: once a day from the bars, and at each tick from the price."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import NamedTuple

from cortex_cli.strategy.cards import Value
from cortex_cli.strategy.chart import Chart
from cortex_cli.strategy.expressions.parsing import Expression


class Subject(NamedTuple):
    """What is known of a symbol before `day` opens. `field` gives None for a field that has no value."""

    symbol: str
    day: date
    charts: Mapping[str, Chart]
    field: Callable[[str], Value]


class Live(NamedTuple):
    """What moves during a day. Before a fill, `cost` and `peak` are the price."""

    price: float | None = None
    cost: float | None = None
    peak: float | None = None
    bars_held: int = 0


class Term(NamedTuple):
    text: str
    value: Value


def bind(expression: Expression, subject: Subject) -> str:
    """The expression with all but its live names worked out: `True`, `False`, `unknown`, `12.5`, `price > 12.5`.

    It is text so that it can be stored. Later ticks, and a fill, then need no bars.
    """
    raise NotImplementedError


def value_of(bound: str, live: Live) -> float | bool | None:
    """None is unknown."""
    raise NotImplementedError


def is_live(bound: str) -> bool:
    raise NotImplementedError


def terms(expression: Expression, subject: Subject, live: Live) -> list[Term]:
    """Each comparison, call and name in it with its value, in reading order and once each."""
    raise NotImplementedError
