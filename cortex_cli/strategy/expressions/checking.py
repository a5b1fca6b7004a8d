"""From Python's syntax tree to typed nodes, refusing all that the language lacks."""

import ast

from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.strategy.expressions import syntax
from cortex_cli.strategy.expressions.daily import constant_value
from cortex_cli.strategy.expressions.errors import ExpressionError
from cortex_cli.strategy.expressions.names import TRUTHS, USAGE, Scope, function_problem
from cortex_cli.strategy.expressions.operators import NUMBER_MAX
from cortex_cli.strategy.expressions.series import INDICATORS
from cortex_cli.strategy.expressions.tree import BARS, LIVE, Node, Type, make_node

PERIOD_MAX = 1000

SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
}
Span = tuple[int, int]


class Checker:
    def __init__(self, text: str, scope: Scope) -> None:
        self._text, self._scope = text, scope
        self._tree, self._indent = syntax.read(text)
        self._depth = 0

    def root(self, wanted: Type) -> Node:
        return self._typed(self._tree, wanted)

    def _span(self, tree: ast.expr) -> Span:
        return tree.col_offset + self._indent, (tree.end_col_offset or 0) + self._indent

    def _quoted(self, node: Node) -> str:
        text = " ".join(self._text[node.start : node.end].split())
        return f"`{text}`" if len(text) <= 40 else "this"

    def _typed(self, tree: ast.expr, wanted: Type) -> Node:
        return self._as(self._node(tree), wanted)

    def _as(self, node: Node, wanted: Type) -> Node:
        """An undeclared field takes the type that its place needs."""
        if node.type in (wanted, Type.UNDECLARED):
            return node._replace(type=wanted)
        advice = {
            (Type.NUMBER, Type.CONDITION): "; compare it with something, as in `x > 0`",
            (Type.CONDITION, Type.NUMBER): "; a comparison is only true or false",
            (Type.LIST, Type.TEXT): '; test a list with `"x" in field`',
        }.get((node.type, wanted), "")
        message = f"{self._quoted(node)} is {node.type}, but {wanted} is needed here{advice}"
        raise ExpressionError(message, node.start, node.end)

    def _node(self, tree: ast.expr) -> Node:
        self._depth += 1
        if self._depth > syntax.DEPTH_MAX:
            raise ExpressionError(syntax.TOO_DEEP, *self._span(tree))
        node = self._build(tree, self._span(tree))
        self._depth -= 1
        return node

    def _build(self, tree: ast.expr, span: Span) -> Node:
        text = self._text[span[0] : span[1]]
        match tree:
            case ast.Constant(value=str()):
                return make_node("constant", (), text[1:-1], Type.TEXT, span)
            case ast.Constant():
                return _number(float(text), span)
            case ast.Name():
                return self._name(text, span)
            case ast.UnaryOp(op=ast.UAdd()):
                return self._typed(tree.operand, Type.NUMBER)
            case ast.UnaryOp():
                kind = Type.CONDITION if isinstance(tree.op, ast.Not) else Type.NUMBER
                return self._operation(SIGNS[type(tree.op)], [tree.operand], kind, span)
            case ast.BinOp():
                return self._operation(SIGNS[type(tree.op)], [tree.left, tree.right], Type.NUMBER, span)
            case ast.BoolOp():
                return self._operation(SIGNS[type(tree.op)], tree.values, Type.CONDITION, span)
            case ast.Compare():
                return self._comparisons(tree, span)
            case ast.Subscript():
                return self._earlier(tree, span)
            case ast.Call(func=ast.Name()):
                return self._call(tree, span)
            case ast.Call():
                raise ExpressionError("an operator is missing before `(`", self._span(tree.func)[1], span[1])
            case ast.List():
                raise ExpressionError('a list can only follow `in`, as in `sector in ["Energy"]`', *span)
            case ast.Tuple(elts=[_, *_]):
                raise ExpressionError("a comma cannot come here; join conditions with `and` or `or`", *span)
        raise ExpressionError("a value is missing here", span[0], span[0] + 1)

    def _operation(self, op: str, trees: list[ast.expr], kind: Type, span: Span) -> Node:
        return make_node(op, tuple(self._typed(each, kind) for each in trees), None, kind, span)

    def _name(self, name: str, span: Span) -> Node:
        if name in self._scope.params:
            if problem := self._scope.param_problem(name):
                raise ExpressionError(problem, *span)
            return _number(float(self._scope.params[name]), span)
        if name in TRUTHS:
            return make_node("constant", (), TRUTHS[name], Type.CONDITION, span)
        if name in BARS or name in LIVE:
            return make_node("bar" if name in BARS else "live", (), name, Type.NUMBER, span)
        if kind := self._scope.type_of_field(name):
            return make_node("field", (), name, kind, span)
        raise ExpressionError(self._scope.name_problem(name), *span)

    def _comparisons(self, tree: ast.Compare, span: Span) -> Node:
        """`a < b < c` is `a < b and b < c`."""
        if len(tree.ops) == 1:
            return self._comparison(tree.left, tree.ops[0], tree.comparators[0], span)
        sides = [tree.left, *tree.comparators]
        if not all(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in tree.ops):
            raise ExpressionError("only `<`, `<=`, `>` and `>=` can be chained; join the rest with `and`", *span)
        pairs = tuple(
            self._comparison(left, op, right, self._span_of_pair(left, right))
            for left, op, right in zip(sides, tree.ops, sides[1:], strict=False)
        )
        return make_node("and", pairs, None, Type.CONDITION, span)

    def _span_of_pair(self, left: ast.expr, right: ast.expr) -> Span:
        """Two sides of a chain, with the brackets around each, which their own spans leave out."""
        (start, gap_start), (gap_end, end) = self._span(left), self._span(right)
        for sign in self._text[gap_start:gap_end]:
            start = self._text.rindex("(", 0, start) if sign == ")" else start
            end = self._text.index(")", end) + 1 if sign == "(" else end
        return start, end

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, span: Span) -> Node:
        if isinstance(op, ast.In | ast.NotIn):
            found = self._membership(self._node(left), right, span)
            return found if isinstance(op, ast.In) else make_node("not", (found,), None, Type.CONDITION, span)
        first, kind = self._node(left), Type.NUMBER
        second = self._compared_with(first, right)
        if isinstance(op, ast.Eq | ast.NotEq):
            kind = second.type if first.type is Type.UNDECLARED else first.type
            kind = Type.TEXT if kind is Type.LIST else kind
        return make_node(SIGNS[type(op)], (self._as(first, kind), self._as(second, kind)), None, Type.CONDITION, span)

    def _compared_with(self, other: Node, tree: ast.expr) -> Node:
        """An unknown name that is compared with text was probably meant as text."""
        start, end = self._span(tree)
        name = self._text[start:end]
        is_word = isinstance(tree, ast.Name) and name.isidentifier() and name not in self._scope.withheld
        if other.type is Type.TEXT and is_word and not self._scope.declared(name):
            raise ExpressionError(f'text goes in quotes: `"{name}"`', start, end)
        return self._node(tree)

    def _membership(self, item: Node, tree: ast.expr, span: Span) -> Node:
        if not isinstance(tree, ast.List | ast.Tuple):
            items = self._node(tree)
            if items.type not in (Type.LIST, Type.UNDECLARED):
                raise ExpressionError("`in` needs a list in square brackets, or a list field", items.start, items.end)
            return make_node("has", (self._as(item, Type.TEXT), self._as(items, Type.LIST)), None, Type.CONDITION, span)
        choices = [self._compared_with(item, each) for each in tree.elts]
        if not choices:
            raise ExpressionError("the list is empty", *self._span(tree))
        for each in choices:
            if constant_value(each) is None:
                raise ExpressionError("a list holds only numbers, params or quoted text", each.start, each.end)
        kind = choices[0].type if item.type in (Type.UNDECLARED, Type.LIST) else item.type
        return make_node("in", tuple(self._as(each, kind) for each in (item, *choices)), None, Type.CONDITION, span)

    def _earlier(self, tree: ast.Subscript, span: Span) -> Node:
        series, offset = self._series(self._node(tree.value), "`[n]`"), self._typed(tree.slice, Type.NUMBER)
        if (constant_value(offset) or 0) < 0:
            raise ExpressionError("an offset cannot look ahead; `[1]` is one bar earlier", offset.start, offset.end)
        return make_node("earlier", (series,), self._whole(offset, "an offset", 0), series.type, span)

    def _with_history(self, node: Node, place: str) -> Node:
        for each in node.walk():
            if each.op in ("live", "field"):
                advice = "; use `close`" if each.value == "price" else ""
                message = f"`{each.value}` has no history, so {place} cannot take it{advice}"
                raise ExpressionError(message, each.start, each.end)
        return node

    def _series(self, node: Node, place: str) -> Node:
        if not any(each.op == "bar" for each in self._with_history(node, place).walk()):
            message = f"{place} needs a series such as `close`, but {self._quoted(node)} never changes"
            raise ExpressionError(message, node.start, node.end)
        return node

    def _whole(self, node: Node, what: str, least: int) -> int:
        value: float | None = constant_value(node)
        if value is None or abs(value - round(value)) > 1e-9 or not least <= round(value) <= PERIOD_MAX:
            given = "written as a number or a param" if value is None else f"not {value:g}"
            message = f"{what} is a whole number from {least} to {PERIOD_MAX}, {given}"
            raise ExpressionError(message, node.start, node.end)
        return round(value)

    def _call(self, tree: ast.Call, span: Span) -> Node:
        start, end = self._span(tree.func)
        name = self._text[start:end]
        if name not in USAGE:
            raise ExpressionError(function_problem(name), start, end)
        if name in INDICATORS:
            return self._indicator(name, [self._typed(each, Type.NUMBER) for each in tree.args], span)
        count = len(tree.args)
        if not (count >= 2 if name in ("min", "max") else count == (1 if name == "abs" else 2)):
            raise ExpressionError(f"`{name}` is written `{USAGE[name]}`", *span)
        if name == "of":
            symbol, series = self._symbol(tree.args[0]), self._series(self._node(tree.args[1]), "`of`")
            return make_node("of", (series,), symbol, series.type, span)
        node = self._operation(name, tree.args, Type.NUMBER, span)
        if name.startswith("crosses"):
            return self._series(node, f"`{name}`")._replace(type=Type.CONDITION)
        return node

    def _symbol(self, tree: ast.expr) -> str:
        start, end = self._span(tree)
        if not (isinstance(tree, ast.Constant) and isinstance(tree.value, str)):
            example = self._text[start:end] if isinstance(tree, ast.Name) else "SPY"
            raise ExpressionError(f'`of` takes a symbol in quotes first, as in `of("{example}", close)`', start, end)
        try:
            return normalize_symbol(self._text[start + 1 : end - 1])
        except ValueError as error:
            raise ExpressionError(str(error), start, end) from None

    def _indicator(self, name: str, args: list[Node], span: Span) -> Node:
        indicator, count = INDICATORS[name], 2 if name == "macd" else 1
        series = tuple(make_node("bar", (), each, Type.NUMBER, span) for each in indicator.columns or ("close",))
        if len(args) == 2 and not indicator.columns and constant_value(args[0]) is None:
            series, args = (self._series(args[0], f"`{name}`"),), args[1:]
        if len(args) != count:
            other = "" if indicator.columns else f" or `{indicator.usage.replace('(', '(close, ')}`"
            raise ExpressionError(f"`{name}` is written `{indicator.usage}`{other}", *span)
        periods = tuple(self._whole(each, f"the period of `{name}`", indicator.period_min) for each in args)
        if count == 2 and periods[0] >= periods[1]:
            raise ExpressionError("`macd` takes the shorter period first, as in `macd(12, 26)`", *span)
        return make_node("indicator", series, (name, periods), Type.NUMBER, span)


def _number(value: float, span: Span) -> Node:
    if abs(value) > NUMBER_MAX:
        raise ExpressionError(f"a number may be at most {NUMBER_MAX:g}", *span)
    return make_node("constant", (), value, Type.NUMBER, span)
