"""Single values out of loose JSON. Each is None if it cannot be read, and the caller decides what that costs."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.times import parse_time


def member(row: object, name: str) -> Any:
    return row.get(name) if isinstance(row, dict) else None


def text(row: object, name: str) -> str | None:
    value = member(row, name)
    return value if isinstance(value, str) and value else None


def number(row: object, name: str) -> Decimal | None:
    return to_decimal(member(row, name))


def positive(row: object, name: str) -> Decimal | None:
    value = number(row, name)
    return value if value is not None and value > 0 else None


def moment(row: object, name: str) -> datetime | None:
    try:
        return parse_time(text(row, name) or "")
    except ValueError:
        return None
