"""Poll every source side by side, so that one that hangs or fails costs only itself."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from threading import Thread
from typing import Any

from cortex_cli.domain.errors import CortexError
from cortex_cli.engine.ports import Poll, Source

POLL_SECONDS_MAX = 45.0


class SideBySide:
    def __init__(self, sources: Sequence[Source], seconds_max: float = POLL_SECONDS_MAX) -> None:
        self._sources, self._seconds_max = sources, seconds_max

    def poll(self, cursors: Mapping[str, Mapping[str, Any]], now: datetime) -> dict[str, Poll]:
        def failed(source: Source, reason: str) -> Poll:
            return Poll(cursor=dict(cursors.get(source.name, {})), failures=[reason])

        def run(source: Source) -> None:
            try:
                polls[source.name] = source.poll(cursors.get(source.name, {}), now)
            except CortexError as error:
                polls[source.name] = failed(source, error.message)
            except Exception as error:  # A bug in one source must not stop the others.
                polls[source.name] = failed(source, f"{type(error).__name__}: {error}")

        polls = {source.name: failed(source, f"no answer within {self._seconds_max:g} s") for source in self._sources}
        # Daemon threads, because one that is stuck in a read would otherwise keep the process from exiting.
        threads = [Thread(target=run, args=(source,), daemon=True) for source in self._sources]
        deadline = time.monotonic() + self._seconds_max
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        return dict(polls)
