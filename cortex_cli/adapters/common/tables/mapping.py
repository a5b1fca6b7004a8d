"""Rows as signals. For speed, columns are found once for each list of keys, and a repeated cell is parsed once."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from operator import getitem, itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from cortex_cli.adapters.common.tables import values
from cortex_cli.adapters.common.tables.cells import AmbiguousError, Notation, join_day, with_the_day_first
from cortex_cli.adapters.common.tables.columns import Columns, lacking
from cortex_cli.adapters.common.tables.fields import BLANK, is_a_date, names_a_time, to_field
from cortex_cli.adapters.common.tables.identity import Tokens, digest, identities
from cortex_cli.adapters.common.tables.listings import listing_columns, why_foreign
from cortex_cli.adapters.common.tables.other_assets import asset_columns
from cortex_cli.adapters.common.tables.text import TableRow, fold
from cortex_cli.adapters.common.tables.values import is_secret, safe_text
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.order_fields import SIZES, part_named
from cortex_cli.domain.signals import Direction, Scalar, Signal
from cortex_cli.engine.ports import BadRow
from cortex_cli.profile.sources import RowSource

_IF_PLAIN = "if that column means something else, list it in `plainFields`"
_UNMAPPED = -1
"""The position of an empty cell added to every row. A part of a signal that has no column reads it."""


class _CellCache(dict[Any, Any]):
    """A cache of one column's parsed cells. Strings only, because `1 == True`."""

    def __init__(self, label: str, read: Callable[..., Any], blank: Any = None) -> None:
        super().__init__({"": blank, None: blank})
        self._label, self._read = label, read

    def __missing__(self, value: Any) -> Any:
        try:
            result = self._read(value)
        except ValueError as error:
            raise self._labelled(error) from None
        if isinstance(value, str):
            self[value] = result
        return result

    def within(self, row: list[Any], at: int) -> Any:
        """The cell as the rest of its row settles it, which no other row can reuse."""
        try:
            return self._read(row[at], row=row)
        except ValueError as error:
            raise self._labelled(error) from None

    def _labelled(self, error: ValueError) -> ValueError:
        return type(error)(f"{self._label} {error}".lstrip())


class _RowReader:
    """Makes signals from the rows that have one list of keys."""

    def __init__(self, keys: tuple[str, ...], settings: RowSource, delimiter: str, now: datetime) -> None:
        notation = Notation(ZoneInfo(settings.timezone), delimiter, settings.decimal_mark, settings.date_order)
        self._keys, self._settings, self._notation, self._now = keys, settings, notation, now
        self._columns = columns = Columns(keys, settings)
        self._source, self._constants = settings.label, settings.constants
        self._maps_time = bool(settings.map.timestamp)
        self._has_secret = any(map(is_secret, keys))
        self._assets = asset_columns(keys, columns.plain, has_one_view=bool(settings.constants.direction))
        self._has_listing = bool(listing_columns(keys) or self._assets)
        readers: dict[str, Callable[[Any], Any]] = {
            "id": values.to_id,
            "symbol": values.to_symbol,
            "direction": values.to_direction,
            "timestamp": self._time,
            "type": lambda value: safe_text(str(value)),
            "strength": values.to_fraction,
            "confidence": values.to_fraction,
        }
        places = {part: at for part, at in columns.parts.items() if getattr(self._constants, part, None) is None}
        self._places = [places.get(part, _UNMAPPED) for part in readers]
        self._side = columns.parts.get("direction", _UNMAPPED)
        self._part_cells = itemgetter(*self._places)
        self._parts = [_CellCache("" if part == "symbol" else part, read) for part, read in readers.items()]
        self._fields = []
        for at, name in columns.fields:
            read = partial(to_field, key=keys[at], kind=(settings.fields or {}).get(name), notation=notation)
            self._fields.append((at, name, f"\n{fold(keys[at])}=", _CellCache(name, read, BLANK)))
        self._may_date = [
            (at, _CellCache("", partial(is_a_date, is_named=names_a_time(keys[at])))) for at in columns.may_date
        ]
        self._closing_word = _CellCache("", values.closing_word)
        named = columns.fields if settings.order_fields else []
        is_a_plain_order = not (settings.order_fields or settings.constants.direction)
        sizes = (
            name for at, name in columns.fields if part_named(name) in SIZES and fold(keys[at]) not in columns.plain
        )
        self._sizes = list(sizes) if is_a_plain_order else []
        self._order_fields = [(at, name, part) for at, name in named if (part := part_named(name))]

    def _time(self, value: Any) -> datetime:
        try:
            return self._notation.time(value)
        except ValueError:
            text = safe_text(str(value))  # The error quotes the cell, which may hold a secret.
            return self._notation.time(with_the_day_first(text))

    def signal(self, given: list[Any]) -> Signal:
        cells, constants = self._checked(given), self._constants
        parts = list(map(getitem, self._parts, self._part_cells(cells)))
        identity, symbol, direction, dated, kind, strength, confidence = parts
        if symbol is None:
            raise ValueError("its symbol is empty")
        if direction is None or self._columns.other_sides:
            direction = self._direction(cells, symbol, direction)
        if dated is None:
            self._require_no_date(cells)
        fields: dict[str, Scalar] = {}
        labelled: list[tuple[str, Tokens]] = []
        for at, name, label, known in self._fields:
            try:
                value, tokens = known[cells[at]]
            except AmbiguousError:
                value, tokens = known.within(cells, at)
            if value is not None:
                fields[name] = value
                labelled.append((label, tokens))
        if self._sizes and direction is Direction.BULLISH and not self._is_a_view(cells):
            self._require_a_size(fields)
        formers: tuple[str, ...] = ()
        if self._columns.identity:
            identity, formers = self._chosen_identities(cells, parts, dict(labelled))
        elif identity is None:
            second = dated and round(dated.timestamp())
            head = f"{symbol} {direction} {second} {kind and kind.lower()} {strength} {confidence}"
            identity, formers = identities(head, labelled)
        if formers or (self._maps_time and identity is not parts[0]):
            formers += self._unsettled_identities(given)
        if strength is None:
            strength = 0.5 if constants.strength is None else float(constants.strength)
        if constants.confidence is not None:
            confidence = float(constants.confidence)
        for at, name, part in self._order_fields:
            if text := values.doubtful_text(cells[at], part):
                fields[name] = text
        if (word := self._closing_word[cells[self._side]]) and direction is Direction.BULLISH:
            fields["action"] = word
        if constants.fields:
            fields |= constants.fields
        kind, when = constants.type or kind or "signal", dated or self._now
        return Signal(
            identity, self._source, symbol, direction, when, kind, strength, confidence, fields, formers, not dated
        )

    def _checked(self, given: list[Any]) -> list[Any]:
        columns, short = self._columns, len(self._keys) - len(given)
        if columns.missing:
            raise AmbiguousError(columns.missing)
        if short and self._has_secret:  # With a cell missing, the secret may be under another heading.
            raise ValueError(f"it has {len(given)} cells, but the header has {len(self._keys)}")
        cells = given + [None] * (short + 1)
        for first, second in columns.same_named:
            if cells[first] != cells[second]:
                raise ValueError(f"two columns are named {excerpt(self._keys[first])}, and they differ; rename one")
        if self._has_listing and (found := why_foreign(self._keys, cells, columns.plain) or self._why_no_stock(cells)):
            raise ValueError(f"{safe_text(found)}; {_IF_PLAIN}")
        if columns.day is not None:
            at = columns.parts["timestamp"]
            cells[at] = join_day(cells[columns.day], cells[at])
        return cells

    def _is_a_view(self, cells: list[Any]) -> bool:
        """An options scanner's `bullish` is a view on the stock, and its `buy` is an order for the option."""
        return fold(str(cells[self._side])).startswith(("bull", "bear"))

    def _require_a_size(self, fields: dict[str, Scalar]) -> None:
        stated = {name: to_decimal(fields[name]) for name in self._sizes if name in fields}
        if stated and all(size is not None and size <= 0 for size in stated.values()):
            name = next(iter(stated))
            raise ValueError(f"`{name}` is {excerpt(fields[name])}, so this buys nothing; {_IF_PLAIN}")

    def _why_no_stock(self, cells: list[Any]) -> str | None:
        for at, other in self._assets:
            if other.search(str(cells[at])) and not self._is_a_view(cells):
                return f"`{self._keys[at]}` is {excerpt(safe_text(str(cells[at])))}, so this is no trade in the stock"
        return None

    def _direction(self, cells: list[Any], symbol: str, direction: Direction | None) -> Direction:
        if self._constants.direction:
            return Direction(self._constants.direction)
        sides = {direction, *(values.side_of(str(cells[at])) for at in self._columns.other_sides)}
        if sides == {None}:
            sides = {values.direction_in(str(cells[at] or ""), symbol) for at in self._columns.messages}
        found = [side for side in sides if side]
        if len(found) > 1:
            raise ValueError("it says both to buy and to sell; set `map.direction` to the key that counts")
        if not found:
            empty = "direction" in self._columns.parts
            raise ValueError("its direction is empty" if empty else lacking("direction", self._settings))
        return found[0]

    def _require_no_date(self, cells: list[Any]) -> None:
        """A row with no timestamp counts as made now, which one that shows a date of its own must not."""
        for at, is_date in self._may_date:
            if is_date[cells[at]]:
                key, value = safe_text(self._keys[at]), excerpt(safe_text(str(cells[at])))
                if not key:
                    raise AmbiguousError(f"column {at + 1} holds the date {value} and has no name; name it `date`")
                raise AmbiguousError(
                    f"`{key}` holds the date {value}, so the row may be old; set `map: {{timestamp: {key}}}` "
                    f"if it is the row's time, or else `plainFields: [{key}]`"
                )

    def _chosen_identities(
        self, cells: list[Any], parts: list[Any], by_label: dict[str, Tokens]
    ) -> tuple[str, tuple[str, ...]]:
        texts = (str(round(each.timestamp()) if isinstance(each, datetime) else each) for each in parts)
        read: dict[int, Tokens] = {at: (text,) for at, text in zip(self._places, texts, strict=True)}
        read |= {at: by_label.get(label, ("",)) for at, _, label, _ in self._fields}
        chosen = [read.get(at) or (str(cells[at]),) for at in self._columns.identity]
        if all(each[0] in ("None", "") for each in chosen):
            raise ValueError("every key that `identity` names is empty")
        return identities("", [("\n" if index else "", each) for index, each in enumerate(chosen)])

    def _unsettled_identities(self, given: list[Any]) -> tuple[str, ...]:
        """Those from before the profile had a line that a refusal asks for, so that adding one buys nothing again."""
        found: list[str] = []
        for reader in self._unsettled_readers:
            with suppress(ValueError):
                signal = reader.signal(given)
                found += [signal.id, *signal.former_ids]
        return tuple(dict.fromkeys(found))

    @cached_property
    def _unsettled_readers(self) -> "list[_RowReader]":
        settings = self._settings
        changes: list[dict[str, Any]] = [
            {key: None} for key in ("decimal_mark", "date_order") if getattr(settings, key)
        ]
        if self._maps_time:
            changes.append({"map": settings.map.model_copy(update={"timestamp": None}), "plain_fields": self._keys})
        without = (settings.model_copy(update=change) for change in changes)
        return [_RowReader(self._keys, each, self._notation.delimiter, self._now) for each in without]


def to_signals(
    place: str, rows: list[TableRow], settings: RowSource, now: datetime, delimiter: str = ","
) -> list[Signal | BadRow]:
    """One result for each row. `place` comes before a row's number in messages."""
    readers: dict[tuple[str, ...], _RowReader] = {}
    symbol_by_id: dict[str, str] = {}
    results: list[Signal | BadRow] = []
    for row in rows:
        try:
            if row.fault:
                raise ValueError(row.fault)
            if (reader := readers.get(row.keys)) is None:
                reader = readers[row.keys] = _RowReader(row.keys, settings, delimiter, now)
            signal = reader.signal(row.values)
            if (first := symbol_by_id.setdefault(signal.id, signal.symbol)) != signal.symbol:
                remedy = "set `identity` to keys that tell rows apart"
                raise ValueError(f"it has the same id as a row for {first}; {remedy}")
            results.append(signal)
        except ValueError as error:
            results.append(bad_row(place, row, error))
    return results


def bad_row(place: str, row: TableRow, cause: ValueError) -> BadRow:
    """The line number is no part of the identity, so a fault that moves down the file is not reported again."""
    secrets = {at for at, key in enumerate(row.keys) if is_secret(key)}
    cells = sorted(safe_text(str(value)) for at, value in enumerate(row.values) if at not in secrets)
    is_garbled = bool(row.fault) and (len(row.values) > len(row.keys))  # As when a line is joined to the one before.
    may_be_spent = is_garbled or isinstance(cause, AmbiguousError)
    return BadRow(digest(f"{place} {cause} {cells}"), f"{place}{row.number}: {cause}", may_be_spent)
