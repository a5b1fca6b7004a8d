"""Faults that stand until they are ended, for the calls that they match."""

from dataclasses import dataclass, field
from math import inf
from threading import Event


@dataclass(frozen=True)
class Call:
    """One request. `symbols` are those that it names, or that of the order that it is about."""

    operation: str
    symbols: tuple[str, ...] = ()
    side: str | None = None
    type: str | None = None

    @classmethod
    def about(cls, operation, order):
        return cls(operation, (order.symbol,), order.side, order.type) if order else cls(operation)


class Interrupted(Exception):
    """A refusal with a status and a message. With no status, the connection is dropped."""

    def __init__(self, status=None, message=None):
        self.status, self.message = status, message


@dataclass
class Fault:
    """It refuses with `status`, or hangs if it has none. `symbol`, `side`, `type` and `times` narrow it."""

    operations: list[str]
    status: int | None = None
    message: str | None = None
    after: bool = False
    symbol: str | None = None
    side: str | None = None
    type: str | None = None
    times: float = inf
    hits: int = 0
    reached: Event = field(default_factory=Event)
    ended: Event = field(default_factory=Event)

    def end(self):
        """Calls that hang are dropped."""
        self.ended.set()

    def takes(self, call):
        is_about = self.symbol in (None, *call.symbols) and self.side in (None, call.side)
        is_live = self.hits < self.times and not self.ended.is_set()
        taken = is_live and is_about and call.operation in self.operations and self.type in (None, call.type)
        self.hits += taken
        return taken

    def interrupt(self, answer):
        if self.after:
            answer()
        self.reached.set()
        if self.status is None:
            self.ended.wait()
        raise Interrupted(self.status, self.message)
