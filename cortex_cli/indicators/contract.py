"""Checks that an indicator's source loads, defines `compute` and runs. It needs no real prices."""

import math
from datetime import date, timedelta
from decimal import Decimal

from cortex_cli.domain.errors import BadInput
from cortex_cli.domain.fields import FieldType
from cortex_cli.domain.market import Bar
from cortex_cli.indicators.library import Indicator
from cortex_cli.indicators.sandbox import Sandbox

BARS_DEFAULT = 50
BARS_MAX = 1000
_ABOUT_MAX = 200
_DECLARED = f"""
try:
    compute
    _defined = True
except NameError:
    _defined = False
try:
    _count = BARS
except NameError:
    _count = {BARS_DEFAULT}
(_defined, _count)
"""


def check(name: str, source: str, today: date) -> Indicator:
    """Load it, read BARS, and call it once on invented bars. Raises BadInput."""
    sandbox = Sandbox()
    loaded = sandbox.run(source, _DECLARED, today)
    if loaded.error:
        raise BadInput(loaded.problem(name), code="invalid_indicator")
    defined, count = loaded.value
    if not defined:
        raise BadInput(f"{name}.py: it must define the function compute(bars)", code="invalid_indicator")
    if type(count) is not int or not 1 <= count <= BARS_MAX:
        raise BadInput(f"{name}.py: BARS must be a whole number from 1 to {BARS_MAX}", code="invalid_indicator")
    tried = sandbox.compute(source, _invented(count, today), today)
    if tried.error:
        raise BadInput(f"{tried.problem(name)} (on {count} invented bars)", code="invalid_indicator")
    kind = FieldType.BOOLEAN if isinstance(tried.value, bool) else FieldType.NUMBER
    return Indicator(name, source, count, _about(source), kind)


def _about(source: str) -> str:
    """The first line, if it is a comment or opens a docstring."""
    first = source.lstrip().partition("\n")[0]
    return first.strip("#\"' \t")[:_ABOUT_MAX] if first.startswith(("#", '"""', "'''")) else ""


def _invented(count: int, today: date) -> list[Bar]:
    """Made-up bars that move every day, so that an ordinary ratio never divides by zero."""
    days = (today - timedelta(days=back) for back in range(count * 2 + 3, 0, -1))
    bars = []
    for index, day in enumerate([day for day in days if day.weekday() < 5][-count:]):
        opening, close = (Decimal(f"{100 + index / 20 + 3 * math.sin(index * 2 + shift):.2f}") for shift in (0, 1))
        volume = 1_000_000 + index % 7 * 50_000
        bars.append(Bar(day, opening, max(opening, close) + 1, min(opening, close) - 1, close, volume))
    return bars
