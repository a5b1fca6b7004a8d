"""The value of a node that has no live name in it, from completed bars and fields."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import repeat
from operator import attrgetter, is_
from typing import Any, NamedTuple

from cortex_cli.strategy.cards import Value
from cortex_cli.strategy.chart import NO_CHART, Chart
from cortex_cli.strategy.expressions import columns
from cortex_cli.strategy.expressions.columns import Column
from cortex_cli.strategy.expressions.operators import NUMBER_MAX, OPERATORS, above, apply
from cortex_cli.strategy.expressions.series import INDICATORS
from cortex_cli.strategy.expressions.tree import BARS, Node, Type

_COLUMNS = {name: attrgetter(f"{name}s") for name in BARS}
_HOLDS = {Type.NUMBER: float, Type.TEXT: str, Type.CONDITION: bool, Type.LIST: list, Type.UNDECLARED: object}


class Subject(NamedTuple):
    """What is known of a symbol before `day` opens. `field` gives None for a field that has no value."""

    symbol: str
    day: date
    charts: Mapping[str, Chart]
    field: Callable[[str], Value]


def daily_value(node: Node, subject: Subject) -> Any:
    """None is unknown."""
    chart = subject.charts.get(subject.symbol, NO_CHART)
    return _RULES[node.op](node, chart, bisect_left(chart.days, subject.day) - 1, subject)


def constant_value(node: Node) -> Any:
    """None unless it is made of numbers and params alone."""
    return None if node.is_live else daily_value(node, Subject("", date.min, {}, lambda name: None))


def ruled_out(node: Node, symbol: str, charts: Mapping[str, Chart]) -> Sequence[int]:
    """For each of the symbol's bars, whether the bars alone make the condition false, whatever else is known.

    A replay asks this once, so that it need not work the condition out on those days. A near tie may be left in.
    """
    chart, subject = charts[symbol], Subject(symbol, date.max, charts, lambda name: None)
    found = chart.computed.get(key := (False, _key(node, subject)))
    if found is None:
        if node.op in ("and", "or"):
            found = bytes(map(max if node.op == "and" else min, *(ruled_out(arg, symbol, charts) for arg in node.args)))
        elif any(each.op in ("live", "field") for each in node.walk()):
            found = bytes(len(chart.days))
        elif node.op in columns.QUICK_TO_RULE_OUT:
            found = columns.surely_false(node.op, [_series(arg, chart, subject) for arg in node.args])
        else:
            found = bytes(map(is_, _series(node, chart, subject), repeat(False)))
        chart.computed[key] = found
    return found


def _value(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    """Its value on the bar at index `at`, which is -1 if there is no bar yet."""
    return _RULES[node.op](node, chart, at, subject)


def _bar(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    value = _COLUMNS[node.value](chart)[at] if at >= 0 else None
    return None if value is None else float(value)


def _field(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    """A value of another type than the expression needs is unknown."""
    value = subject.field(node.value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        value = float(value) if abs(value) <= NUMBER_MAX else None
    return value if isinstance(value, _HOLDS[node.type]) else None


def _indicator(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    return (chart.computed.get(node.key) or _indicator_series(node, chart, subject))[at] if at >= 0 else None


def _key(node: Node, subject: Subject) -> object:
    """What a chart keeps the node's series under."""
    if not node.symbols:
        return node.key
    return node.key, *(subject.charts.get(symbol, NO_CHART).identity for symbol in node.symbols)


def _indicator_series(node: Node, chart: Chart, subject: Subject) -> Column:
    series = chart.computed.get(key := _key(node, subject))
    if series is None:
        name, periods = node.value
        series = chart.computed[key] = INDICATORS[name].over(
            [_series(arg, chart, subject) for arg in node.args], periods
        )
    return series


def _series(node: Node, chart: Chart, subject: Subject) -> Column:
    """Its value on every bar. The common nodes are done a column at a time, which is many times faster."""
    if node.op == "indicator":
        return _indicator_series(node, chart, subject)
    if node.op == "constant":
        return [node.value] * len(chart.days)
    if node.op == "bar" and node.value != "volume":  # Volumes are whole numbers, and may be missing.
        column: Column = _COLUMNS[node.value](chart)
        return column
    if node.op == "of":
        other = subject.charts.get(node.value, NO_CHART)
        return list(map(dict(zip(other.days, _series(node.args[0], other, subject), strict=True)).get, chart.days))
    if node.op in ("bar", "field"):
        return [_RULES[node.op](node, chart, at, subject) for at in range(len(chart.days))]
    args = [_series(arg, chart, subject) for arg in node.args]
    return columns.earlier(args[0], node.value) if node.op == "earlier" else columns.operate(node.op, args)


def _earlier(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    return _value(node.args[0], chart, at - node.value, subject) if at >= node.value else None


def _of(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    """On the other symbol's bar of the same date, or on its last completed bar if this symbol has none."""
    other = subject.charts.get(node.value, NO_CHART)
    day = chart.days[at] if at >= 0 else other.last_day_before(subject.day)
    if day is None:
        return None
    there = bisect_left(other.days, day)
    return _value(node.args[0], other, there, subject) if there < len(other.days) and other.days[there] == day else None


def _cross(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    if at < 1:
        return None
    rising, falling = node.args if node.op == "crossesAbove" else reversed(node.args)
    values = [_RULES[each.op](each, chart, bar, subject) for bar in (at, at - 1) for each in (rising, falling)]
    return None if None in values else above(values[0], values[1]) and not above(values[2], values[3])


def _operator(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    values = []
    for arg in node.args:
        if (value := _RULES[arg.op](arg, chart, at, subject)) is None:
            return None
        values.append(value)
    return OPERATORS[node.op](*values)


def _logic(node: Node, chart: Chart, at: int, subject: Subject) -> Any:
    return apply(node.op, (_RULES[arg.op](arg, chart, at, subject) for arg in node.args))


_RULES: dict[str, Callable[[Node, Chart, int, Subject], Any]] = dict.fromkeys(OPERATORS, _operator) | {
    "constant": lambda node, chart, at, subject: node.value,
    "bar": _bar,
    "field": _field,
    "indicator": _indicator,
    "earlier": _earlier,
    "of": _of,
    "crossesAbove": _cross,
    "crossesBelow": _cross,
    "and": _logic,
    "or": _logic,
}
