"""When each tick last ran and how it ended, for `status` and `doctor`."""

from dataclasses import field
from datetime import datetime

from cortex_cli.domain.structs import mutable
from cortex_cli.engine.ports import Document


@mutable
class TickMark:
    at: datetime
    exit_code: int
    problems: list[str]


@mutable
class TickMarks:
    last: dict[str, TickMark] = field(default_factory=dict)


TICKS = Document("ticks", TickMarks, cache=True)
