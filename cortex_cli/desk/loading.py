"""A document from a file, from text or as given, within the limits on size and depth."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cortex_cli.desk.findings import Place
from cortex_cli.domain.text import NESTING_MAX, decode_text, parse_json

BYTES_MAX = 2 << 20
VALUES_MAX = 100_000
ITEMS_MAX = 200
_TOO_LARGE = f"a document may be at most {BYTES_MAX >> 20} MiB"


def walk(value: object, place: Place = ()) -> Iterator[tuple[Place, object]]:
    """Every value, parents first."""
    if len(place) > NESTING_MAX:
        raise ValueError(f"a document may be nested at most {NESTING_MAX} deep")
    yield place, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*place, step))


def load(source: Path | str | dict[str, Any]) -> object:
    """Raises ValueError, with a message that holds nothing of the document."""
    if isinstance(source, Path):
        try:
            return load(_read(source))
        except (OSError, ValueError) as error:
            raise ValueError(f"{source}: {getattr(error, 'strerror', error)}") from None
    if len(source) > BYTES_MAX:
        raise ValueError(_TOO_LARGE)
    document = parse_json(source) if isinstance(source, str) else source
    _check_limits(document)
    return document


def _read(path: Path) -> str:
    if path.stat().st_size > BYTES_MAX:
        raise ValueError(_TOO_LARGE)
    if not path.is_file():
        raise ValueError("this is not a regular file")
    return decode_text(path.read_bytes())


def _check_limits(document: object) -> None:
    size = 0
    for count, (place, value) in enumerate(walk(document), 1):
        try:
            size += sum(len(text.encode()) for text in (*place[-1:], value) if isinstance(text, str))
        except UnicodeEncodeError:
            raise ValueError("the document holds text that is not valid Unicode") from None
        if size > BYTES_MAX:
            raise ValueError(_TOO_LARGE)
        if count > VALUES_MAX:
            raise ValueError(f"a document may hold at most {VALUES_MAX:,} values")
