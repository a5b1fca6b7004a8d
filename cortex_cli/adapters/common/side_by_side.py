"""Many reads at once, so that one that hangs costs only its own answer."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from typing import TypeVar

from cortex_cli.adapters.common.deadline import start
from cortex_cli.domain.errors import ServiceError

K = TypeVar("K")
T = TypeVar("T")


def batches(symbols: Iterable[str], size: int) -> list[list[str]]:
    listed = list(dict.fromkeys(symbols))
    return [listed[first : first + size] for first in range(0, len(listed), size)]


def read_each(
    service: str, read: Callable[[K], T], items: Collection[K], seconds: float, *, await_first: bool = False
) -> Sequence[tuple[K, T | ServiceError]]:
    """Each item with its answer or its error. The wait ends once `seconds` pass in which no read ends.

    With `await_first` it has no limit until one read has ended, since giving up sooner would save nothing.
    """
    reads = [start(partial(read, item)) for item in items]
    waiting, limit = set(reads), None if await_first else seconds
    while waiting:
        ended, waiting = wait(waiting, limit, FIRST_COMPLETED)
        if not ended:
            break
        limit = seconds
    answers: list[T | ServiceError] = []
    for each in reads:
        try:
            answers.append(each.result() if each.done() else ServiceError(f"{service} did not answer in time"))
        except ServiceError as error:
            answers.append(error)
    return list(zip(items, answers, strict=True))
