"""A table's header, and the decimal mark and date order of its cells."""

import re
from collections.abc import Callable, Iterator
from dataclasses import field
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from cortex_cli.adapters.common.tables.cells import AmbiguousError, date_order, decimal_mark, read_number, read_time
from cortex_cli.adapters.common.tables.text import CsvTable, TableRow
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.structs import mutable

COLUMNS_MAX = 1000
TITLE_ROWS_MAX = 50
_FILLER = re.compile(r"[\s_\-\u200b]+")
_CLOCK_ONLY = re.compile(r"\d\d?(?::\d\d| ?[AaPp][Mm])")


class LayoutError(ServiceError):
    """The text could be read, but its list of rows or a needed column is not there."""


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """One spelling for `Order Action`, `order_action` and `orderAction`."""
    return _FILLER.sub("", key).casefold()


def under_header(
    name: str, table: CsvTable, score: Callable[[list[str]], int], columns_max: int = COLUMNS_MAX
) -> tuple[TableRow, list[TableRow]] | None:
    """The header (the early row that scores best) and the rows below it, given their keys. None if all score 0."""
    early = table.rows[: TITLE_ROWS_MAX + 1]
    if any(any(row.values[columns_max:]) for row in early):
        raise ServiceError(f"{name}: it is over the limit of {columns_max:,} columns")
    scores = [0 if row.fault else score(row.values[:columns_max]) for row in early]
    if not any(scores):
        return None
    start = scores.index(max(scores))
    header = TableRow(early[start].number, _trimmed(early[start].values), [])
    keys, names, rows = header.keys, set(map(fold, header.keys)), []
    spellings = {spelling for key in keys for spelling in (key, key.lower(), key.upper(), key.title())}
    for row in table.rows[start + 1 :]:
        cells = row.values
        if row.fault:
            rows.append(row)
        elif cells[0] in spellings and set(map(fold, _trimmed(cells))) == names:
            keys = _trimmed(cells)  # Exports pasted together repeat their header, not always in one order.
        elif not cells[0].startswith("# "):
            row.keys = keys
            rows.append(row)
            if len(cells) > len(keys) and any(cells[len(keys) :]):
                fault = f"it has {len(_trimmed(cells))} cells, but the header has {len(keys)}"
                row.fault = f"{fault}; put quotes around a cell that holds {table.delimiter!r}"
            else:
                del cells[len(keys) :]
    return header, rows


def _trimmed(cells: list[str]) -> tuple[str, ...]:
    return tuple(cells[: max((index for index, cell in enumerate(cells, 1) if cell), default=0)])


def join_day(day: Any, time: Any) -> Any:
    """One value from a `date` and a `time` column, where the second may be a clock time or a whole timestamp."""
    if time in (None, ""):
        return day
    return f"{day} {time}" if day and isinstance(time, str) and _CLOCK_ONLY.match(time) else time


@mutable
class Notation:
    """Reads numbers and times. An ambiguous one follows the profile, else its column, else the whole file.

    `points` is for JSON and comma-separated files, where 1.234 is a decimal unless other cells show that it is not.
    """

    rows: list[TableRow]
    zone: tzinfo
    points: bool
    mark: str | None = None
    order: str | None = None
    _marks: dict[str | None, str | None] = field(default_factory=dict)

    def number(self, value: Any, key: str) -> Decimal:
        if not isinstance(value, str):
            return read_number(str(value), ".")
        try:
            return read_number(value, self.mark)
        except AmbiguousError:
            usual = "." if self.points and "," not in value else None
            return read_number(value, self.mark or self._mark_of(key) or self._mark_of(None) or usual)

    def time(self, value: Any) -> datetime:
        try:
            moment = read_time(str(value), self.order, self.zone)
        except AmbiguousError:
            moment = read_time(str(value), self.order or self._order_shown, self.zone)
        if moment.year < 1970:
            raise ValueError(f"{excerpt(value)} is not between 1970 and 2099")
        return moment.astimezone(UTC)

    @cached_property
    def _order_shown(self) -> str | None:
        return date_order(self._texts(None))

    def _mark_of(self, key: str | None) -> str | None:
        if key not in self._marks:
            self._marks[key] = decimal_mark(self._texts(key))
        return self._marks[key]

    def _texts(self, key: str | None) -> Iterator[str]:
        for row in self.rows:
            if not row.fault:
                at = row.keys.index(key) if key in row.keys else len(row.values)
                values = row.values if key is None else row.values[at : at + 1]
                yield from (value for value in values if isinstance(value, str))
