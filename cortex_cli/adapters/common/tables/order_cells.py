"""Cells that describe an order, which are read more strictly than other fields."""

import re
from typing import Any

from cortex_cli.adapters.common.tables.text import fold
from cortex_cli.adapters.common.tables.values import safe_text, to_direction
from cortex_cli.domain.order_fields import Part
from cortex_cli.domain.signals import Direction

_PERCENTS = (Part.STOP_PERCENT, Part.TARGET_PERCENT)
_COUNTS = (Part.SHARES, Part.QUANTITY, Part.SHARES_AFTER)
_FAILED = ("nan", "#n/a", "inf", "-inf", "infinity", "a list")


def doubtful_text(value: Any, part: Part) -> str | None:
    """The cell as written, if reading it as a field would drop a unit that does not fit, or hide a failed formula.

    Being text, it then skips its signal: `5%` is not 5 shares, and a stop of `NaN` is not the same as no stop.
    """
    text = safe_text(str(value))
    wrong_unit = "[$€£]|USD" if part in _PERCENTS else "[%$€£]|USD" if part in _COUNTS else "[%€£]"
    return text if text.lower() in _FAILED or re.search(wrong_unit, text) else None


def to_order_direction(value: Any) -> Direction:
    """An order's `exit` closes a position, as its `sell` does."""
    return Direction.BEARISH if fold(str(value)) == "exit" else to_direction(value)
