"""Reading a whole universe from a service once a day, slowly enough to leave calls for the stops."""

import json
import os
import shutil
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from cortex_cli.domain.errors import ServiceError
from cortex_cli.engine.ports import Clock
from cortex_cli.store.disk import replace_file

CALLS_MAX = 90
TIME_MAX = timedelta(seconds=45)
"""Both are for one command, so that it ends before the timer starts the next."""


class DayCache:
    """One day's answers, a small file each, so that none needs the state lock. Other days' are removed."""

    def __init__(self, folder: Path, day: date, *, read_only: bool) -> None:
        self._folder, self._read_only = folder / day.isoformat(), read_only

    def get(self, key: str) -> Any:
        """None if it is absent or damaged."""
        try:
            return json.loads((self._folder / f"{key}.json").read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, key: str, value: object) -> None:
        """An answer that cannot be saved is asked for again."""
        if self._read_only:
            return
        with suppress(OSError):
            if not self._folder.exists():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                for other in set(self._folder.parent.iterdir()) - {self._folder}:
                    shutil.rmtree(other, ignore_errors=True)
            own = self._folder / f"{key}.{os.getpid()}"  # `intake` and `manage` may save one key at once.
            replace_file(own, json.dumps(value, separators=(",", ":")).encode(), durable=False)
            own.replace(self._folder / f"{key}.json")


class Pace:
    """The calls that one command may make to one service for its universes."""

    def __init__(self, clock: Clock, seconds_apart: float) -> None:
        self._clock, self._seconds_apart = clock, seconds_apart
        self._calls: list[datetime] = []

    def wait(self, unread: str) -> None:
        """Wait until the next call may go. Raises ServiceError if it must be left to the next tick."""
        if self._calls:
            now = self._clock.now()
            if len(self._calls) >= CALLS_MAX or now - self._calls[0] > TIME_MAX:
                raise ServiceError(f"{unread} are still to be read; the next tick goes on", code="still_reading")
            self._clock.sleep(max(0, self._seconds_apart - abs(now - self._calls[-1]).total_seconds()))
        self._calls.append(self._clock.now())
