"""What the services that supply daily bars have in common."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from cortex_cli.adapters.common.loose import positive
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar


class PartlyRead(ServiceError):
    """A failure part of the way through. `answered` has the symbols before it, with no bars for an unknown one."""

    def __init__(self, cause: ServiceError, answered: dict[str, list[Bar]]) -> None:
        super().__init__(cause.message, code=cause.code)
        self.answered = answered


def calendar_days(count: int) -> int:
    """Enough to hold `count` bars. A year has about 1.45 days for each trading day, and the rest covers holidays."""
    return count * 3 // 2 + 10


def read_bar(day: date | None, row: object, names: Iterable[str], volume: Decimal | None) -> Bar | None:
    """`names` are those of the open, high, low and close. None if one is missing: zero would pass for a huge range."""
    opening, high, low, close = (positive(row, name) for name in names)
    if not (day and opening and high and low and close) or high < low:
        return None
    return Bar(day, opening, high, low, close, None if volume is None else int(volume))


def last_bars(bars: Iterable[Bar | None], count: int, before: date) -> list[Bar]:
    """Oldest first, one a day. There are none if any is unreadable, because a gap would skew every indicator."""
    by_day = {}
    for bar in bars:
        if bar is None:
            return []
        if bar.day < before:
            by_day[bar.day] = bar
    return sorted(by_day.values())[-count:] if count > 0 else []
