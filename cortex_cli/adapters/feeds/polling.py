"""Polling all sources in parallel, so that one that hangs or fails does not affect the others."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from datetime import datetime
from functools import partial
from typing import Any

from cortex_cli.adapters.common.deadline import start
from cortex_cli.domain.errors import CortexError
from cortex_cli.engine.ports import Poll, Source

POLL_SECONDS_MAX = 45.0


class ParallelSources:
    def __init__(self, sources: Sequence[Source], seconds_max: float = POLL_SECONDS_MAX) -> None:
        self._sources, self._seconds_max = sources, seconds_max

    def poll(self, cursors: Mapping[str, Mapping[str, Any]], now: datetime) -> dict[str, Poll]:
        calls = {each.name: start(partial(each.poll, cursors.get(each.name, {}), now)) for each in self._sources}
        wait(calls.values(), self._seconds_max)
        polls = {}
        for name, call in calls.items():
            if not call.done():
                reason = f"no answer within {self._seconds_max:g} s"
            elif (error := call.exception()) is not None:
                reason = error.message if isinstance(error, CortexError) else f"{type(error).__name__}: {error}"
            else:
                polls[name] = call.result()
                continue
            polls[name] = Poll(cursor=dict(cursors.get(name, {})), failures=[reason])
        return polls
