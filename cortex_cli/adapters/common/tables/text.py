"""Text files, JSON and CSV, with errors that name the place."""

import csv
import json
import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.text import decode_text, drop_cut_character, parse_json

FILE_BYTES_MAX = 64 << 20
LINES_MAX = 1_000_000
_STRAY_QUOTES_MAX = 100
_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|])) ?"(?:[^"]|"")*+"', re.MULTILINE)
_END = "\0"


class FileAccessError(ServiceError):
    """The system would not hand the file over, which may pass without the file changing."""


@dataclass(slots=True)
class Row:
    """`number` is a line or a place in a list. Rows of one shape share `keys`. `fault` says why a row is unreadable."""

    number: int
    keys: tuple[str, ...]
    values: list[Any]
    fault: str = ""


def read_text(path: Path) -> str:
    """The text of a file that another program may still be writing. Raises ServiceError, naming the file."""
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            raise ValueError(f"it is over the limit of {FILE_BYTES_MAX >> 20} MiB")
        return decode_text(drop_cut_character(path.read_bytes()))
    except OSError as error:
        raise FileAccessError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ServiceError(f"{path}: {error}") from None


def read_json(path: Path | str, text: str) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        raise ServiceError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise ServiceError(f"{path}: {error}") from None


@dataclass(slots=True)
class Table:
    """Rows with their first line numbers. `unfinished` is the line of a last row that stops inside its quotes."""

    delimiter: str
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    stray_quotes: list[tuple[int, str]] = field(default_factory=list)
    unfinished: int | None = None


def split_lines(name: str, text: str) -> list[str]:
    if text.count("\n") > LINES_MAX:
        raise ServiceError(f"{name}: it is over the limit of {LINES_MAX:,} lines")
    return text.split("\n")


def split_csv(name: str, text: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, with stripped cells and their first line numbers. Raises ServiceError."""
    table = scan_csv(name, text)
    if line := table.stray_quotes[0][0] if table.stray_quotes else table.unfinished:
        raise ServiceError(f"{name}:{line}: not valid CSV: a quote is never closed")
    return table.rows


def scan_csv(name: str, text: str) -> Table:
    """Like `split_csv`, but a quote that is never closed costs only its own row."""
    lines = split_lines(name, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)
    if declared := _DECLARED.fullmatch(lines[0]):
        lines[0] = ""
    table = Table(declared[1] if declared and declared[1] not in '" ' else _sniff("\n".join(lines[:200])[:65536]))
    if '"' not in text:
        delimiter, strip = table.delimiter, str.strip
        split = enumerate((list(map(strip, line.split(delimiter))) for line in lines), 1)
        table.rows = [row for row in split if any(row[1])]
        return table
    lines = [*(line + "\n" for line in lines), _END]
    start: int | None = 0
    while start is not None:
        if len(table.stray_quotes) > _STRAY_QUOTES_MAX:
            raise ServiceError(f"{name}:{table.stray_quotes[0][0]}: not valid CSV: a quote is never closed")
        start = _scan_quoted(name, table, lines, start)
    return table


def _sniff(sample: str) -> str:
    """The delimiter on the longest run of lines. A header has no decimal commas, so it breaks their run."""
    lines = [line.strip(" ") for line in _QUOTED.sub("x", sample).split("\n") if line.strip() and line[0] != "#"]

    def longest_run(mark: str) -> int:
        runs = groupby(mark in line.rstrip() for line in lines)
        return max((len(list(run)) for present, run in runs if present), default=0)

    return max(_DELIMITERS, key=longest_run) if any(map(longest_run, _DELIMITERS)) else ","


def _scan_quoted(name: str, table: Table, lines: list[str], start: int) -> int | None:
    """Reads to the end, or to a stray quote, and then returns where to go on."""
    reader = csv.reader(lines[start:], delimiter=table.delimiter, skipinitialspace=True)
    first = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if end == len(lines) and end - first == 1:
                break
            if end == len(lines) and _cut_short(lines[first:-1], cells[-1]):
                table.unfinished = first + 1
                break
            if end - first > 1 and (end == len(lines) or not _well_quoted(lines[first:end], table.delimiter)):
                table.stray_quotes.append((first + 1, lines[first].strip()))
                return first + 1
            if any(stripped := list(map(str.strip, cells))):
                table.rows.append((first + 1, stripped))
            first = end
    except csv.Error as error:
        raise ServiceError(f"{name}:{first + 1}: not valid CSV: {error}") from None
    return None


def _cut_short(lines: list[str], open_cell: str) -> bool:
    """Whether an open quote is a row still being written: it is on the very last line, or it holds unclosed JSON."""
    return len(lines) == 1 or (open_cell.startswith("{") and open_cell.count("{") >= open_cell.count("}"))


def _well_quoted(lines: list[str], delimiter: str) -> bool:
    """A stray quote swallows rows up to the next quote, which then has text right after it."""
    mark = re.escape(delimiter)
    cell = rf'(?: *"(?:[^"]|"")*+" *|[^"{mark}\n][^{mark}\n]*+|)'
    return re.fullmatch(rf"(?>{cell})(?:{mark}(?>{cell}))*+\n", "".join(lines)) is not None
