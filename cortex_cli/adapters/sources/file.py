"""Signals from a file, a folder or a glob. The files are only ever read."""

import glob
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from cortex_cli.adapters.sources.rows import to_signal
from cortex_cli.adapters.tables import read_rows
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.signals import Signal
from cortex_cli.engine.ports import BadRow, Poll
from cortex_cli.profile.sources import FileSource

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")


class FileSignals:
    def __init__(self, settings: FileSource, home: Path) -> None:
        self.name, self._settings, self._home = settings.label, settings, home
        self.path = home / Path(settings.path).expanduser()

    def files(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        if self.path.is_dir():
            found = [path for path in self.path.iterdir() if path.suffix.lower() in _SUFFIXES]
        elif glob.has_magic(self._settings.path):
            pattern = str(Path(self._settings.path).expanduser())
            found = [self._home / name for name in glob.glob(pattern, root_dir=self._home, recursive=True)]
        else:
            raise ServiceError(f"{self.path}: no such file or folder")
        return sorted(path for path in found if path.is_file() and not path.name.startswith((".", "~$")))

    def read(self, path: Path, now: datetime) -> list[Signal | BadRow]:
        """Undated rows are timed `now`."""
        return [to_signal(row, self.name, self._settings.fields or {}, now) for row in read_rows(path)]

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        """A file is parsed again only if it or the source's settings have changed, or one of its rows has come due."""
        poll, files = Poll(), {str(path): path for path in self.files()}
        settings = sha256(self._settings.model_dump_json().encode()).hexdigest()[:8]
        for key, path in files.items():
            stat, before = path.stat(), cursor.get(key, {})
            stamp = f"{settings} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            if before.get("stamp") == stamp and now.timestamp() < (before.get("due") or float("inf")):
                poll.cursor[key] = before
                continue
            try:
                rows = poll.batches[key] = self.read(path, now)
            except ServiceError as error:
                poll.failures.append(error.message)
                poll.cursor[key] = {}
                continue
            future = [row.timestamp.timestamp() for row in rows if isinstance(row, Signal) and row.timestamp > now]
            poll.cursor[key] = {"stamp": stamp, "due": min(future, default=None)}
        poll.batches |= {key: None for key in cursor if key not in files}
        return poll
