"""Values out of replies. What is null, NaN or of the wrong type is absent, never zero."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from cortex_cli.adapters.shadowalpha.transport import BadReply, Reply
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.signals import Scalar

Fields = dict[str, Scalar]
FieldMap = Mapping[str, tuple[str, Callable[[object], Scalar | None]]]
"""For each of our fields, the wire's key and how it is read."""

_TEXT_MAX = 200


def number(value: object) -> float | None:
    exact = to_decimal(value)
    return None if exact is None else float(exact)


def positive(value: object) -> float | None:
    found = number(value)
    return found if found and found > 0 else None


def fraction(value: object) -> float | None:
    found = number(value)
    return None if found is None else min(1.0, max(0.0, found))


def whole(value: object) -> int | None:
    exact = to_decimal(value)
    return int(exact) if exact is not None and exact == int(exact) else None


def flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def text(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value.strip()[:_TEXT_MAX].encode(errors="replace").decode() or None


def moment(value: object) -> datetime | None:
    """A time with no offset is UTC. Raises ValueError for one that is there but cannot be read."""
    if value is None or value == "":
        return None
    try:
        found = datetime.fromisoformat(str(value).strip())
        return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{excerpt(value)} is not a time") from None


def section(row: Reply, key: str) -> Reply:
    found = row.get(key)
    return found if isinstance(found, dict) else {}


def pick(row: Reply, fields: FieldMap) -> Fields:
    return {name: value for name, (key, read) in fields.items() if (value := read(row.get(key))) is not None}


def mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return round(sum(present) / len(present), 2) if present else None


def missing(tool: str, key: str) -> BadReply:
    return BadReply(f"ShadowAlpha {tool} failed: the reply has no usable `{key}`")


def listed(tool: str, reply: Reply, key: str) -> list[Any]:
    rows = reply.get(key)
    if not isinstance(rows, list):
        raise missing(tool, key)
    return rows
