"""An audit's errors and warnings. A message names a place and a cause, and never quotes a value."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from cortex_cli.domain.secrets import scrub

Place = tuple[str | int, ...]
Kind = Literal["validation", "safety", "data"]
_PLAIN_NAME = re.compile(r"\d{0,2}[A-Za-z_][A-Za-z_-]{0,34}\d{0,2}")


class AuditFinding(BaseModel, frozen=True, defer_build=True):
    code: str
    kind: Kind
    message: str
    retryable: bool
    index: int | None = None
    """The position of the item in `market_data`."""


def shown(name: object) -> str:
    """The key if it looks like a plain name, else `*`, because a key can be a secret too."""
    return name if isinstance(name, str) and _PLAIN_NAME.fullmatch(name) and scrub(name) == name else "*"


def finding(code: str, place: Sequence[str | int], cause: str, kind: Kind = "validation") -> AuditFinding:
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{shown(step)}" for step in place).lstrip(".")
    index = place[1] if len(place) > 1 and place[0] == "market_data" and isinstance(place[1], int) else None
    message = f"{path}: {cause}" if path else cause
    return AuditFinding(code=code, kind=kind, message=message, retryable=kind != "safety", index=index)
