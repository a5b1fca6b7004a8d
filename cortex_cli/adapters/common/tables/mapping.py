"""Rows as signals. For speed, columns are found once for each list of keys, and a repeated cell is parsed once."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from hashlib import sha256
from operator import getitem, itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from cortex_cli.adapters.common.tables import values
from cortex_cli.adapters.common.tables.cells import Notation, join_day
from cortex_cli.adapters.common.tables.columns import Columns, lacking
from cortex_cli.adapters.common.tables.order_cells import doubtful_text, to_order_direction
from cortex_cli.adapters.common.tables.text import TableRow, fold
from cortex_cli.adapters.common.tables.values import is_secret, safe_text
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.order_fields import part_named
from cortex_cli.domain.signals import Direction, Scalar, Signal
from cortex_cli.engine.ports import BadRow
from cortex_cli.profile.sources import RowSource

_UNMAPPED = -1
"""The position of an empty cell added to every row. A part of a signal that has no column reads it."""


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:20]


class _CellCache(dict[Any, Any]):
    """A cache of one column's parsed cells. Strings only, because `1 == True`."""

    def __init__(self, label: str, read: Callable[[Any], Any], blank: Any = None) -> None:
        super().__init__({"": blank, None: blank})
        self._label, self._read = label, read

    def __missing__(self, value: Any) -> Any:
        try:
            result = self._read(value)
        except ValueError as error:
            raise ValueError(f"{self._label} {error}".lstrip()) from None
        if isinstance(value, str):
            self[value] = result
        return result


class _RowReader:
    """Makes signals from the rows that have one list of keys."""

    def __init__(self, keys: tuple[str, ...], settings: RowSource, notation: Notation, now: datetime) -> None:
        self._keys, self._settings, self._notation, self._now = keys, settings, notation, now
        self._columns = columns = Columns(keys, settings)
        self._source, self._constants = settings.label, settings.constants
        self._has_secret = any(map(is_secret, keys))
        readers: dict[str, Callable[[Any], Any]] = {
            "id": values.to_id,
            "symbol": values.to_symbol,
            "direction": to_order_direction if settings.order_fields else values.to_direction,
            "timestamp": self._time,
            "type": lambda value: safe_text(str(value)),
            "strength": values.to_fraction,
            "confidence": values.to_fraction,
        }
        places = {part: at for part, at in columns.parts.items() if getattr(self._constants, part, None) is None}
        self._places = [places.get(part, _UNMAPPED) for part in readers]
        self._part_cells = itemgetter(*self._places)
        self._parts = [_CellCache("" if part == "symbol" else part, read) for part, read in readers.items()]
        self._fields = []
        for at, name in columns.fields:
            read = partial(values.to_field, key=keys[at], kind=(settings.fields or {}).get(name), notation=notation)
            self._fields.append((at, name, fold(keys[at]), _CellCache(name, read, (None, ""))))
        named = columns.fields if settings.order_fields else []
        self._order_fields = [(at, name, part) for at, name in named if (part := part_named(name))]

    def _time(self, value: Any) -> datetime:
        try:
            return self._notation.time(value)
        except ValueError:
            return self._notation.time(safe_text(str(value)))  # The error quotes the cell, which may hold a secret.

    def signal(self, given: list[Any]) -> Signal:
        cells, constants = self._checked(given), self._constants
        parts = list(map(getitem, self._parts, self._part_cells(cells)))
        identity, symbol, direction, dated, kind, strength, confidence = parts
        if symbol is None:
            raise ValueError("its symbol is empty")
        if direction is None or self._columns.other_sides:
            direction = self._direction(cells, symbol, direction)
        fields: dict[str, Scalar] = {}
        content = ""
        for at, name, key, known in self._fields:
            value, token = known[cells[at]]
            if value is not None:
                fields[name] = value
                content += f"\n{key}={token}"
        if self._columns.identity:
            identity = self._chosen_identity(cells, parts)
        elif identity is None:
            second = dated and round(dated.timestamp())
            identity = digest(f"{symbol} {direction} {second} {kind and kind.lower()} {strength} {confidence}{content}")
        if strength is None:
            strength = 0.5 if constants.strength is None else float(constants.strength)
        if constants.confidence is not None:
            confidence = float(constants.confidence)
        fields |= {name: text for at, name, part in self._order_fields if (text := doubtful_text(cells[at], part))}
        fields |= constants.fields
        kind = constants.type or kind or "signal"
        return Signal(identity, self._source, symbol, direction, dated or self._now, kind, strength, confidence, fields)

    def _checked(self, given: list[Any]) -> list[Any]:
        columns, short = self._columns, len(self._keys) - len(given)
        if columns.missing:
            raise ValueError(columns.missing)
        if short and self._has_secret:  # With a cell missing, the secret may be under another heading.
            raise ValueError(f"it has {len(given)} cells, but the header has {len(self._keys)}")
        cells = given + [None] * (short + 1)
        for first, second in columns.same_named:
            if cells[first] != cells[second]:
                raise ValueError(f"two columns are named {excerpt(self._keys[first])}, and they differ; rename one")
        if columns.day is not None:
            at = columns.parts["timestamp"]
            cells[at] = join_day(cells[columns.day], cells[at])
        return cells

    def _direction(self, cells: list[Any], symbol: str, direction: Direction | None) -> Direction:
        if self._constants.direction:
            return Direction(self._constants.direction)
        sides = {direction, *(values.DIRECTIONS.get(fold(str(cells[at]))) for at in self._columns.other_sides)}
        if sides == {None}:
            sides = {values.direction_in(str(cells[at] or ""), symbol) for at in self._columns.messages}
        found = [side for side in sides if side]
        if len(found) > 1:
            raise ValueError("it says both to buy and to sell; set `map.direction` to the key that counts")
        if not found:
            empty = "direction" in self._columns.parts
            raise ValueError("its direction is empty" if empty else lacking("direction", self._settings))
        return found[0]

    def _chosen_identity(self, cells: list[Any], parts: list[Any]) -> str:
        read = dict(zip(self._places, parts, strict=True))
        read |= {at: known[cells[at]][1] for at, _, _, known in self._fields}
        chosen = [read.get(at, cells[at]) for at in self._columns.identity]
        if all(value in (None, "") for value in chosen):
            raise ValueError("every key that `identity` names is empty")
        texts = (str(round(each.timestamp()) if isinstance(each, datetime) else each) for each in chosen)
        return digest("\n".join(texts))


def to_signals(
    place: str, rows: list[TableRow], settings: RowSource, now: datetime, *, points: bool
) -> list[Signal | BadRow]:
    """One result for each row. `place` comes before a row's number in messages. `Notation` explains `points`."""
    notation = Notation(rows, ZoneInfo(settings.timezone), points, settings.decimal_mark, settings.date_order)
    readers: dict[tuple[str, ...], _RowReader] = {}
    symbol_by_id: dict[str, str] = {}
    results: list[Signal | BadRow] = []
    for row in rows:
        try:
            if row.fault:
                raise ValueError(row.fault)
            if (reader := readers.get(row.keys)) is None:
                reader = readers[row.keys] = _RowReader(row.keys, settings, notation, now)
            signal = reader.signal(row.values)
            if (first := symbol_by_id.setdefault(signal.id, signal.symbol)) != signal.symbol:
                remedy = "set `identity` to keys that tell rows apart"
                raise ValueError(f"it has the same id as a row for {first}; {remedy}")
            results.append(signal)
        except ValueError as error:
            results.append(bad_row(place, row, str(error)))
    return results


def bad_row(place: str, row: TableRow, cause: str) -> BadRow:
    """The line number is no part of the identity, so a fault that moves down the file is not reported again."""
    secrets = {at for at, key in enumerate(row.keys) if is_secret(key)}
    cells = sorted(safe_text(str(value)) for at, value in enumerate(row.values) if at not in secrets)
    return BadRow(digest(f"{place} {cause} {cells}"), f"{place}{row.number}: {cause}")
