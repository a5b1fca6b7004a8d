"""The structure of an expression's text, from Python's parser.

The parser is given a copy of the same length in which each name, number and string is filler. So its offsets, which
count bytes, are offsets in the text, a line may break anywhere, and a field may be called `yield` or `ind.2x`.
"""

import ast
import re

from cortex_cli.strategy.expressions.errors import ExpressionError

LENGTH_MAX = 2000
DEPTH_MAX = 40
TOO_DEEP = f"an expression may be nested {DEPTH_MAX} deep"
KEYWORDS = ("and", "or", "not", "in")

_TOKEN = re.compile(
    r"""(?P<string>"[^"\n]*"|'[^'\n]*')
      | (?P<number>\.?[0-9](?:[eE][-+][0-9]|[\w.])*(?:\s*%(?!\s*[0-9]))?)
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | (?P<sign>&&|\|\||\*\*|//|<>|=>|=<|[=!]==|[<>=!]=|\S)""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SIGNS = {"+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "(", ")", "[", "]", ","}
_SPELLINGS = {
    wrong: right
    for right, wrongs in {
        "and": "&& &",
        "or": "|| |",
        "not": "! ~",
        "==": "= ===",
        "!=": "<> !== \N{NOT EQUAL TO}",
        ">=": "=> \N{GREATER-THAN OR EQUAL TO}",
        "<=": "=< \N{LESS-THAN OR EQUAL TO}",
        "-": "\N{MINUS SIGN} \N{EN DASH} \N{EM DASH}",
        "*": "\N{MULTIPLICATION SIGN}",
        "/": "// \N{DIVISION SIGN}",
        '"': "\u201c \u201d \u2018 \u2019 `",
    }.items()
    for wrong in wrongs.split()
}
_ADVICE = {
    "**": "there are no powers; multiply instead",
    "^": "there are no powers; multiply instead",
    "%": "there is no `%`; percentages are plain numbers, as in `roc(20) > 5`",
    "$": "write dollars as a plain number, without `$`",
    "#": "an expression cannot hold a comment; put it on a line of its own, above the key",
    ";": "join conditions with `and` or `or`",
    ":": "there are no ranges; use `x[n]` for one earlier bar, or `highest`, `lowest` or `sma` for several",
    '"': "this quote is never closed",
    "'": "this quote is never closed",
}
_MEANT_AS_OPERATOR = {
    "is": "==",
    "above": ">",
    "below": "<",
    "crosses": "crossesAbove(a, b)",
    "crossesabove": "crossesAbove(a, b)",
    "crossesbelow": "crossesBelow(a, b)",
    "has": '"x" in field',
}


def read(text: str) -> tuple[ast.expr, int]:
    """The tree, and what to add to its columns to get offsets in `text`."""
    if len(text) > LENGTH_MAX:
        raise ExpressionError(f"an expression may be {LENGTH_MAX:,} characters long", LENGTH_MAX, len(text))
    tokens = list(_TOKEN.finditer(text))
    if not tokens:
        raise ExpressionError("the expression is empty", 0, 0)
    filled = [" "] * len(text)
    for token in tokens:
        filled[token.start() : token.end()] = _filler(token)
    _check_order(tokens)
    indent = tokens[0].start()
    try:
        return ast.parse("".join(filled[indent:]), mode="eval").body, indent
    except (RecursionError, MemoryError):
        raise ExpressionError(TOO_DEEP, indent, tokens[-1].end()) from None
    except SyntaxError as error:
        at = indent + (error.offset or 1) - 1
        token = next((each for each in tokens if each.end() > at), tokens[-1])
        raise ExpressionError(f"`{token[0]}` cannot come here", *token.span()) from None


def _filler(token: re.Match[str]) -> str:
    word, problem = token[0], None
    if token.lastgroup == "string":
        return '"' + "x" * (len(word) - 2) + '"'
    if word in _SIGNS or word in KEYWORDS:
        return word
    if token.lastgroup == "number":
        problem = _number_problem(word)
    elif right := word.lower() if word.lower() in KEYWORDS else _SPELLINGS.get(word):
        problem = f"write `{right}`, not `{word}`"
    elif token.lastgroup == "sign":
        problem = _ADVICE.get(word, f"{word!r} has no meaning in an expression")
    if problem:
        raise ExpressionError(problem, *token.span())
    return ("1" if token.lastgroup == "number" else "x") * len(word)


def _number_problem(word: str) -> str | None:
    if re.match("0[0-9]", word):
        return "write a number without commas or leading zeros, as in `1000000` or `1_000_000`"
    if _NUMBER.fullmatch(word):
        return None
    digits, unit = word[:-1].rstrip(), word[-1].lower()
    if _NUMBER.fullmatch(digits) and unit == "%":
        return f"write `{digits}` to compare with `roc` or `gainPct`, or `{float(digits) / 100:g}` to multiply by"
    if _NUMBER.fullmatch(digits) and unit in "kmb":
        return f"write `{float(digits) * 1000 ** ('kmb'.index(unit) + 1):_.15g}`, not `{word}`"
    return f"`{word}` is not a number, and a name cannot start with a digit"


def _check_order(tokens: list[re.Match[str]]) -> None:
    """Brackets pair up, and values and operators alternate. Python's own messages for these point less exactly."""
    opened: list[re.Match[str]] = []
    follows_value = False
    for token in tokens:
        word = token[0]
        is_value = token.lastgroup != "sign" and word not in KEYWORDS
        if is_value and follows_value:
            meant = _MEANT_AS_OPERATOR.get(word.lower())
            message = f"write `{meant}`, not `{word}`" if meant else f"an operator is missing before `{word}`"
            raise ExpressionError(message, *token.span())
        if word in ("(", "["):
            opened.append(token)
            if len(opened) > DEPTH_MAX:
                raise ExpressionError(TOO_DEEP, *token.span())
        elif word in (")", "]") and (not opened or opened.pop()[0] + word not in ("()", "[]")):
            raise ExpressionError(f"this `{word}` has no matching `{'(' if word == ')' else '['}`", *token.span())
        follows_value = is_value or word in (")", "]")
    if opened:
        raise ExpressionError(f"this `{opened[-1][0]}` is never closed", *opened[-1].span())
    if not follows_value:
        raise ExpressionError(f"a value is missing after `{tokens[-1][0]}`", *tokens[-1].span())
