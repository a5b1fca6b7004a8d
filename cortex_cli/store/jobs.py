"""The lock of a job that must go on even if an earlier run of it is suspended or hangs."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cortex_cli.domain.errors import Busy, CortexError
from cortex_cli.store.disk import Disk

OVERTAKE_AFTER_SECONDS = 150
"""Longer than an order's sender is respected, so that the later run may settle what the earlier one left."""
RUNS_MAX = 10
_STAMP_SECONDS = 0.1


def already_running(job: str) -> str:
    return f"`cortex {job}` is already running for this home"


@contextmanager
def hold_or_overtake(disk: Disk, job: str) -> Iterator[None]:
    """Take the first free one of the job's locks. Raises Busy if any other is held by a run that is not overdue.

    A lock file's time says when its holder began, since that can be set on a full disk.
    """
    mine = None
    with ExitStack() as held:
        for name in (f"{job}.lock", *(f"{job}.{number}.lock" for number in range(2, RUNS_MAX + 1))):
            if mine and disk.size(name) is None:
                break
            try:
                with ExitStack() as attempt:
                    attempt.enter_context(disk.lock(name, 0, already_running(job)))
                    if mine is None:
                        disk.stamp(name)
                        held.enter_context(attempt.pop_all())
                        mine = name
            except Busy:
                if not _is_overdue(disk, name):
                    raise
        if mine is None:
            message = f"{RUNS_MAX} earlier runs of `cortex {job}` are suspended or hang; end them"
            raise CortexError(message, code="job_stuck")
        yield


def _is_overdue(disk: Disk, name: str) -> bool:
    if disk.seconds_since_stamp(name) <= OVERTAKE_AFTER_SECONDS:
        return False
    time.sleep(_STAMP_SECONDS)  # It may have been taken this instant, and still bear the last run's time.
    return disk.seconds_since_stamp(name) > OVERTAKE_AFTER_SECONDS
