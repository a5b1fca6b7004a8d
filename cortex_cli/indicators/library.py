"""Indicators' source, and the installed ones. Nothing here runs any of it."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from cortex_cli.domain.errors import BadInput, excerpt, suggest
from cortex_cli.domain.fields import FieldType
from cortex_cli.domain.text import decode_text
from cortex_cli.engine.ports import Document

FOLDER = "indicators"
SOURCE_BYTES_MAX = 64 << 10
INSTALLED_MAX = 100
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


@dataclass(frozen=True, slots=True)
class Indicator:
    name: str
    source: str
    bars: int
    about: str = ""
    type: FieldType = FieldType.NUMBER

    @property
    def hash(self) -> str:
        return sha256(self.source.encode()).hexdigest()


@dataclass(slots=True)
class Library:
    indicators: dict[str, Indicator] = field(default_factory=dict)

    def missing(self, name: str) -> str:
        hint = suggest(name, self.indicators) or " `cortex indicator install FILE` installs one."
        return f"no indicator called {excerpt(name)} is installed.{hint}"

    def get(self, name: str) -> Indicator:
        if name not in self.indicators:
            raise BadInput(self.missing(name), code="unknown_indicator")
        return self.indicators[name]


LIBRARY = Document(f"{FOLDER}/installed", Library, resilient=True)
"""One document for all, so that no indicator's name is ever part of a path."""


def read_source(path: Path, text: str | None = None) -> tuple[str, str]:
    """The name and source of an indicator. Given `text`, the path only names it."""
    if path.suffix != ".py" or not _NAME.fullmatch(path.stem):
        rule = "NAME.py, where NAME is a letter and up to 39 more letters, digits or underscores"
        raise BadInput(f"{excerpt(path.name)}: an indicator's file is called {rule}", code="invalid_indicator")
    try:
        raw = _head(path) if text is None else text.encode()
        if len(raw) > SOURCE_BYTES_MAX:
            raise ValueError(f"an indicator may be at most {SOURCE_BYTES_MAX >> 10} KiB")
        return path.stem, decode_text(raw)
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', error)}", code="invalid_indicator") from None


def _head(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise ValueError("this is not a regular file")
    with path.open("rb") as file:
        return file.read(SOURCE_BYTES_MAX + 1)
