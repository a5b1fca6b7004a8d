"""When each tick last ran and how it ended, for `status` and `doctor`."""

from dataclasses import dataclass, field
from datetime import datetime

from cortex_cli.engine.ports import Document


@dataclass(slots=True)
class TickMark:
    at: datetime
    exit_code: int
    problems: list[str]


@dataclass(slots=True)
class TickMarks:
    last: dict[str, TickMark] = field(default_factory=dict)


TICKS = Document("ticks", TickMarks, cache=True)
