"""Files of rows: CSV, JSON and JSON Lines, each row with its place."""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.text import decode_text, parse_json

FILE_BYTES_MAX = 64 << 20


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` is None for a row that could not be read, and `fault` says why."""

    place: str
    cells: dict[str, Any] | None
    fault: str = ""


def read_text(path: Path) -> str:
    """Raises ServiceError, naming the file."""
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            raise ValueError(f"it is over the limit of {FILE_BYTES_MAX >> 20} MiB")
        return decode_text(path.read_bytes())
    except OSError as error:
        raise ServiceError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ServiceError(f"{path}: {error}") from None


def read_json(path: Path, text: str) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        raise ServiceError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise ServiceError(f"{path}: {error}") from None


def read_rows(path: Path) -> list[Row]:
    text = read_text(path)
    if not text.strip():
        return []
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return list(_json_lines(path, text))
    if path.suffix.lower() == ".json":
        data = read_json(path, text)
        items = data if isinstance(data, list) else [data]
        return [_json_row(f"{path}: item {number}", item) for number, item in enumerate(items, 1)]
    return list(csv_rows(path, text))


def _json_row(place: str, item: object) -> Row:
    return Row(place, item) if isinstance(item, dict) else Row(place, None, "it is not a JSON object")


def _json_lines(path: Path, text: str) -> Iterator[Row]:
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield _json_row(f"{path}:{number}", parse_json(line))
        except ValueError as error:
            if number < len(lines):  # A last line with no newline is still being written.
                yield Row(f"{path}:{number}", None, f"not valid JSON: {getattr(error, 'msg', error)}")


def csv_rows(path: Path, text: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text))
    try:
        header = [name.strip() for name in next(reader, [])]
        for cells in reader:
            place = f"{path}:{reader.line_num}"
            if len(cells) > len(header):
                yield Row(place, None, f"it has {len(cells)} cells, but the header has {len(header)}")
            elif any(cell.strip() for cell in cells):
                yield Row(place, dict(zip(header, (cell.strip() for cell in cells), strict=False)))
    except csv.Error as error:
        raise ServiceError(f"{path}:{reader.line_num}: not valid CSV: {error}") from None
