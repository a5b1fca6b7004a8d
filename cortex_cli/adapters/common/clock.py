"""The real clock, and one that stands still."""

import time
from datetime import UTC, datetime

from cortex_cli.domain.structs import mutable


class SystemClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@mutable
class SetClock:
    """For `--now`, the demo and replay. It moves only when `moment` is set."""

    moment: datetime

    def now(self) -> datetime:
        return self.moment

    def sleep(self, seconds: float) -> None:
        """Simulated time needs no waiting."""
