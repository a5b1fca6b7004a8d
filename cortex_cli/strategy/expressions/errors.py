"""A mistake in an expression, and how to point at it."""

from unicodedata import combining, east_asian_width

_CONTEXT = 50
"""How many characters are shown on each side of the start of a mistake."""


class ExpressionError(ValueError):
    """`start` and `end` are the offsets in the text of what is wrong."""

    def __init__(self, message: str, start: int, end: int) -> None:
        super().__init__(message)
        self.message, self.start, self.end = message, start, end


def point_at(text: str, start: int, end: int) -> tuple[str, str]:
    """The line of `text` that holds `start`, cut if it is long, and a line with carets under the span."""
    before, after = text[:start].rpartition("\n")[2].lstrip(), text[start:].partition("\n")[0]
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
    before, after = ("".join(each if each.isprintable() else " " for each in part) for part in (before, after))
    return (before + after).rstrip(), " " * _width(before) + "^" * max(1, _width(after[: end - start]))


def _width(text: str) -> int:
    """Columns on a terminal."""
    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in text)
