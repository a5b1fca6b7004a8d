"""A lock on a file, and the waking of a process that was suspended while it held one."""

import fcntl
import os
import signal
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cortex_cli.domain.errors import Busy

WAKE_AFTER_SECONDS = 3.0
_POLL_SECONDS = 0.01


@contextmanager
def hold_lock(path: Path, wait_seconds: float, busy_message: str) -> Iterator[None]:
    """The kernel releases the lock when its process dies, so a kill leaves nothing to clean up.

    The holder of a lock that is waited for also takes a record lock on a `.holder` file, since the kernel tells whose
    that is. Unlike a process id in a file, it cannot outlive its process, and needs no room on the disk.
    """
    from filelock import FileLock, Timeout  # Slow to load, and commands that only read take no lock.

    lock, record = FileLock(path, fallback_to_soft=False), path.with_suffix(".holder")
    deadline = time.monotonic() + wait_seconds
    while not lock.is_locked:
        wait = min(WAKE_AFTER_SECONDS, max(0, deadline - time.monotonic()))
        try:
            lock.acquire(timeout=wait, poll_interval=_POLL_SECONDS)
        except Timeout:
            if time.monotonic() >= deadline:
                raise Busy(busy_message) from None
            _wake_holder(record)
    with ExitStack() as held:
        held.callback(lock.release)
        if wait_seconds:
            with suppress(OSError):  # The lock itself is had, and the work must not fail for want of the record.
                descriptor = os.open(record, os.O_WRONLY | os.O_CREAT, 0o600)
                held.callback(os.close, descriptor)
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _wake_holder(record: Path) -> None:
    """SIGCONT does nothing to a process that is running."""
    with suppress(OSError), record.open("rb") as file:
        if (pid := _holder_of(file.fileno())) > 0:
            os.kill(pid, signal.SIGCONT)


def _holder_of(descriptor: int) -> int:
    """Not positive if there is none, or if it is in another container or on another machine."""
    if sys.platform == "linux":
        layout = struct.Struct("hhqqi4x")
        kind, _, _, _, pid = layout.unpack(
            fcntl.fcntl(descriptor, fcntl.F_GETLK, layout.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
        )
    else:  # macOS and the BSDs order `struct flock` differently.
        layout = struct.Struct("qqihh8x")
        _, _, pid, kind, _ = layout.unpack(
            fcntl.fcntl(descriptor, fcntl.F_GETLK, layout.pack(0, 0, 0, fcntl.F_WRLCK, 0))
        )
    return 0 if kind == fcntl.F_UNLCK else int(pid)
