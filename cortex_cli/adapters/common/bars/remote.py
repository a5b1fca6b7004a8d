"""What the services that supply daily bars have in common."""

from collections.abc import Iterable
from datetime import date

from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar


class PartlyRead(ServiceError):
    """A failure after some symbols were read. `answered` has their bars: an empty list for an unknown symbol."""

    def __init__(self, cause: ServiceError, answered: dict[str, list[Bar]]) -> None:
        super().__init__(cause.message, code=cause.code)
        self.answered = answered


def calendar_days(count: int) -> int:
    """The days to ask for to get `count` bars: about 1.45 for each trading day, and some spare for holidays."""
    return count * 3 // 2 + 10


class BarRow(ServiceRow):
    """A daily bar. Each service's subclass says how its keys are named and how its day is written."""

    day: date | None = None
    open: Positive | None = None
    high: Positive | None = None
    low: Positive | None = None
    close: Positive | None = None
    volume: Number | None = None

    def to_bar(self) -> Bar | None:
        """None if the day or a price is missing, or the high is below the low."""
        if not (self.day and self.open and self.high and self.low and self.close) or self.high < self.low:
            return None
        volume = None if self.volume is None else int(self.volume)
        return Bar(self.day, self.open, self.high, self.low, self.close, volume)


def last_bars(bars: Iterable[Bar | None], count: int, before: date) -> list[Bar]:
    """The last `count` bars, oldest first. Empty if any is unreadable, because a gap would skew every indicator."""
    by_day = {}
    for bar in bars:
        if bar is None:
            return []
        if bar.day < before:
            by_day[bar.day] = bar
    return sorted(by_day.values())[-count:] if count > 0 else []
