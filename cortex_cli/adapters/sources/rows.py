"""One row of a file as a signal."""

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from typing import Any

from cortex_cli.adapters.tables import Row
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.signals import Direction, Scalar, Signal
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.domain.times import parse_time
from cortex_cli.engine.ports import BadRow

_STANDARD = ("id", "symbol", "direction", "timestamp", "type", "strength", "confidence")
_TRUTH = {"true": True, "false": False}


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]


def to_signal(row: Row, source: str, declared: Mapping[str, str], now: datetime) -> Signal | BadRow:
    try:
        if row.cells is None:
            raise ValueError(row.fault)
        return _signal(
            {key: value for key, value in row.cells.items() if value not in (None, "")}, source, declared, now
        )
    except ValueError as error:
        return BadRow(_digest(row.cells or row.place, str(error)), f"{row.place}: {error}")


def _signal(cells: dict[str, Any], source: str, declared: Mapping[str, str], now: datetime) -> Signal:
    for required in ("symbol", "direction"):
        if required not in cells:
            raise ValueError(f"it has no {required}")
    symbol, direction = normalize_symbol(str(cells["symbol"])), str(cells["direction"]).lower()
    if direction not in tuple(Direction):
        raise ValueError(f"direction {excerpt(cells['direction'])} is neither bullish nor bearish")
    dated = parse_time(str(cells["timestamp"])) if "timestamp" in cells else None
    kind, strength, confidence = str(cells.get("type", "signal")), _unit(cells, "strength"), _unit(cells, "confidence")
    fields = {name: _field(name, value, declared.get(name)) for name, value in cells.items() if name not in _STANDARD}
    content = (symbol, direction, str(dated), kind, strength, confidence, sorted(fields.items()))
    identity = str(cells["id"]) if "id" in cells else _digest(*content)
    strength = 0.5 if strength is None else strength
    return Signal(identity, source, symbol, Direction(direction), dated or now, kind, strength, confidence, fields)


def _unit(cells: dict[str, Any], name: str) -> float | None:
    if name not in cells:
        return None
    number = to_decimal(cells[name])
    if number is None or not 0 <= number <= 1:
        raise ValueError(f"{name} {excerpt(cells[name])} is not a number from 0 to 1")
    return float(number)


def _field(name: str, value: Any, kind: str | None) -> Scalar:
    truth, number = _TRUTH.get(str(value).lower()), to_decimal(value)
    if truth is not None and kind in (None, "boolean"):
        return truth
    if number is not None and kind in (None, "number"):
        return int(number) if number == int(number) else float(number)
    if kind in (None, "string"):
        return str(value)
    raise ValueError(f"{name} {excerpt(value)} is not a {kind}")
