"""A limit on how many calls are under way at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from time import monotonic


class Slots:
    """A call stops counting after `seconds`, so that calls that hang cannot keep the others waiting."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count, self._seconds = count, seconds
        self._freed = Condition()
        self._ends: dict[object, float] = {}

    @contextmanager
    def one(self) -> Iterator[None]:
        call = object()
        with self._freed:
            while len(waits := self._waits()) >= self._count:
                self._freed.wait(min(waits))
            self._ends[call] = monotonic() + self._seconds
        try:
            yield
        finally:
            with self._freed:
                del self._ends[call]
                self._freed.notify()

    def _waits(self) -> list[float]:
        now = monotonic()
        return [end - now for end in self._ends.values() if end > now]
