"""Rows under their keys, and the notation that their numbers and dates are written in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Any

from cortex_cli.adapters.common.tables.cells import AmbiguousError, date_order, decimal_mark, read_number, read_time
from cortex_cli.adapters.common.tables.text import Row, Table
from cortex_cli.domain.errors import ServiceError, excerpt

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


def under_header(name: str, table: Table, score: Callable[[list[str]], int]) -> tuple[Row, list[Row]] | None:
    """The header, which is the early row that scores best, and the rows below it. None if no row scores."""
    if any(len(cells) > COLUMNS_MAX and any(cells[COLUMNS_MAX:]) for _, cells in table.rows[: TITLE_ROWS_MAX + 1]):
        raise ServiceError(f"{name}: it is over the limit of {COLUMNS_MAX:,} columns")
    scores = [score(cells[:COLUMNS_MAX]) for _, cells in table.rows[: TITLE_ROWS_MAX + 1]]
    if not any(scores):
        return None
    start = scores.index(max(scores))
    header = Row(table.rows[start][0], tuple(_trimmed(table.rows[start][1])), [])
    keys, names, rows = header.keys, set(map(fold, header.keys)), []
    openers = {spelling for key in keys for spelling in (key, key.lower(), key.upper(), key.title())}
    for line, cells in table.rows[start + 1 :]:
        if cells[0] in openers and set(map(fold, _trimmed(cells))) == names:
            keys = tuple(_trimmed(cells))  # Exports pasted together repeat their header, not always in one order.
        elif cells[0].startswith("# "):
            continue
        elif len(cells) <= len(keys):
            rows.append(Row(line, keys, cells))
        elif any(cells[len(keys) :]):
            fault = f"it has {len(_trimmed(cells))} cells, but the header has {len(keys)}"
            rows.append(Row(line, keys, cells, f"{fault}; put quotes around a cell that holds {table.delimiter!r}"))
        else:
            rows.append(Row(line, keys, cells[: len(keys)]))
    strays = [Row(line, (), [text], "a quote is never closed") for line, text in table.stray_quotes]
    if strays:
        rows = sorted(rows + [row for row in strays if row.number > header.number], key=lambda row: row.number)
    return header, rows


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index for index, cell in enumerate(cells, 1) if cell), default=0)]


def join_day(day: Any, time: Any) -> Any:
    """One value from a `date` and a `time` column, where the second may be a clock time or a whole timestamp."""
    if time in (None, ""):
        return day
    return f"{day} {time}" if day and isinstance(time, str) and _CLOCK_ONLY.match(time) else time


@dataclass(slots=True)
class Notation:
    """Settles an ambiguous value by the profile, else by its column, else by the whole file.

    With `points`, the format is one that programs write, where 1.234 is a decimal unless the file shows otherwise.
    """

    rows: list[Row]
    zone: tzinfo
    points: bool
    mark: str | None = None
    order: str | None = None
    _marks: dict[str | None, str | None] = field(default_factory=dict)
    _orders: list[str | None] = field(default_factory=list)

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
            self._orders = self._orders or [self.order or date_order(self._texts(None))]
            moment = read_time(str(value), self._orders[0], self.zone)
        if moment.year < 1970:
            raise ValueError(f"{excerpt(value)} is not between 1970 and 2099")
        return moment.astimezone(UTC)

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
