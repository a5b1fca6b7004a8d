"""Work in the background, so that the caller can stop waiting for it.

Client libraries time each read, not the whole call, so a slow reply or a stuck name lookup outlasts their timeouts.
"""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def start(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread. Unlike an executor's threads, it never keeps the process from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def within(seconds: float, work: Callable[[], T]) -> T:
    """Return the result of `work`, or raise TimeoutError and leave it running."""
    return start(work).result(seconds)
