"""The real clock, and one that stands still."""

import time
from datetime import UTC, datetime, timedelta

from cortex_cli.domain.structs import mutable

SKEW_MAX = timedelta(seconds=20)
"""A reply's time is in whole seconds and takes a moment to arrive, so a smaller difference says nothing."""


class SystemClock:
    def __init__(self) -> None:
        self.correction = timedelta()

    def now(self) -> datetime:
        return datetime.now(UTC) + self.correction

    def trust(self, broker_time: datetime) -> None:
        if abs(error := broker_time - self.now()) > SKEW_MAX:
            self.correction += error

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@mutable
class SetClock:
    """For `--now`, the demo and replay. It moves only when `moment` is set."""

    moment: datetime

    def now(self) -> datetime:
        return self.moment

    def trust(self, broker_time: datetime) -> None:
        """Simulated time is not corrected."""

    def sleep(self, seconds: float) -> None:
        """Simulated time needs no waiting."""
