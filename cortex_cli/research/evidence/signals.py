"""What your own sources said about a symbol."""

from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from cortex_cli.domain.times import parse_time

SPAN = timedelta(days=30)
SIGNALS_MAX = 50
FIELDS_MAX = 12
TEXT_MAX = 300
_SHOWN = ("source", "type", "direction", "strength", "confidence")


def received(
    events: Iterable[dict[str, Any]], symbol: str, cutoff: datetime, ignored: Collection[str]
) -> list[dict[str, Any]]:
    """The signals received in the 30 days to `cutoff`. Their own timestamps are ignored, as a source can set any."""
    found: deque[dict[str, Any]] = deque(maxlen=SIGNALS_MAX)
    for event in events:
        data = event["data"]
        if data.get("symbol") != symbol or data.get("source") in ignored:
            continue
        with suppress(ValueError):
            if cutoff - SPAN <= parse_time(str(event["ts"])) <= cutoff:
                fields = islice((data.get("fields") or {}).items(), FIELDS_MAX)
                shown = {name: _short(data.get(name)) for name in _SHOWN}
                found.append(shown | {"receivedAt": event["ts"], "fields": {_short(k): _short(v) for k, v in fields}})
    return list(found)


def _short(value: object) -> object:
    return value[:TEXT_MAX] if isinstance(value, str) else value
