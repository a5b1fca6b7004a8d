"""From text to a checked expression."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property

from cortex_cli.domain.structs import frozen
from cortex_cli.strategy.expressions.checking import Checker
from cortex_cli.strategy.expressions.errors import ExpressionError
from cortex_cli.strategy.expressions.names import TRUTHS, Scope
from cortex_cli.strategy.expressions.series import INDICATORS
from cortex_cli.strategy.expressions.tree import Node, Type, make_node

__all__ = ["Expression", "ExpressionError", "Kind", "Scope", "parse"]

INDICATORS_MAX = 30
BARS_MAX = 5000
_SETTLING_EXTRA = 50
"""Added to what a smoothed indicator needs. A short period is otherwise settled by a few bars, which may be flat."""


class Kind(StrEnum):
    CONDITION = "a condition"
    NUMBER = "a number"


@frozen
class Expression:
    text: str
    fields: frozenset[str]
    other_symbols: frozenset[str]
    """Those named by `of`."""
    bars_needed: int
    """Enough for its value to be that of the whole history, up to BARS_MAX. Zero if it reads no bars."""
    is_live: bool
    """Whether it uses `price` or the position, and so can change during a day."""
    root: Node

    @cached_property
    def one_line(self) -> str:
        return " ".join(self.text.split())

    @cached_property
    def terms(self) -> dict[str, Node]:
        """Each comparison, call and name in it by its text, in reading order."""
        return dict(_terms(self.root, self.text))


def parse(text: str, wanted: Kind, scope: Scope) -> Expression:
    """Raises ExpressionError for the first mistake."""
    root = Checker(text, scope).root(Type(wanted))
    indicators = list({node.key: node for node in root.walk() if node.op == "indicator"}.values())
    if len(indicators) > INDICATORS_MAX:
        extra = indicators[INDICATORS_MAX]
        raise ExpressionError(f"an expression may use {INDICATORS_MAX} different indicators", extra.start, extra.end)
    if (least := _bars(root, settled=False)) > BARS_MAX:
        message = f"this needs {least:,} bars for its first value, and the limit is {BARS_MAX:,}"
        raise ExpressionError(message, root.start, root.end)
    fields = frozenset(node.value for node in root.walk() if node.op == "field")
    needed = min(_bars(root, settled=True), BARS_MAX)
    return Expression(text, fields, frozenset(root.symbols), needed, root.is_live, root)


def _bars(node: Node, *, settled: bool) -> int:
    """How many bars give it a value or, with `settled`, one that no longer depends on where they start."""
    count = max((_bars(arg, settled=settled) for arg in node.args), default=int(node.op == "bar"))
    if node.op == "indicator":
        name, periods = node.value
        indicator = INDICATORS[name]
        settling = indicator.settling * periods[-1] + _SETTLING_EXTRA if settled and indicator.settling else 0
        return count + indicator.lookback(periods[-1]) + settling
    return count + (int(node.value) if node.op == "earlier" else node.op.startswith("crosses"))


def _terms(node: Node, source: str) -> Iterator[tuple[str, Node]]:
    """A part under `of` or `[n]` is given with it, as in `of("SPY", close)`, since it has another value alone."""
    text = " ".join(source[node.start : node.end].split())
    if node.op == "constant":
        is_shown = text.isidentifier() and text not in TRUTHS
    else:
        is_shown = node.op not in ("and", "or", "not", "negative", "+", "-", "*", "/")
    if node.op == "not" and node.args[0].start == node.start:  # `x not in y` is one comparison.
        is_shown, args = True, node.args[0].args
    elif node.op == "indicator":  # It reads a run of bars, so the last of them alone would mislead.
        args = tuple(arg for arg in node.args if arg.op != "bar")
    else:
        args = tuple(arg for arg in node.args if (arg.start, arg.end) != (node.start, node.end))
    if is_shown:
        yield text, node
    for arg in args:
        for inner, part in _terms(arg, source):
            if node.op not in ("of", "earlier") or part.op == "constant":
                yield inner, part
            elif part is not arg:
                yield _placed(inner, part, node), make_node(node.op, (part,), node.value, part.type, (0, 0))


def _placed(text: str, part: Node, under: Node) -> str:
    if under.op == "of":
        return f'of("{under.value}", {text})'
    return f"({text})[{under.value}]" if part.type is Type.CONDITION else f"{text}[{under.value}]"
