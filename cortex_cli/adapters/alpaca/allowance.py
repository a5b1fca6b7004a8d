"""What is left of Alpaca's limit on trading requests."""

from collections.abc import Mapping
from datetime import datetime
from threading import Lock

from cortex_cli.domain.money import ZERO, to_decimal


class Allowance:
    def __init__(self) -> None:
        self._lock = Lock()
        self._left = self._resets_at = ZERO

    def note(self, headers: Mapping[str, str]) -> None:
        """Replies arrive in any order, so within one window the lowest count is the latest."""
        left, resets_at = (to_decimal(headers.get(f"X-RateLimit-{name}")) for name in ("Remaining", "Reset"))
        with self._lock:
            if left is not None and resets_at is not None and resets_at >= self._resets_at:
                self._left = min(left, self._left) if resets_at == self._resets_at else left
                self._resets_at = resets_at

    def take(self, now: datetime, *, keeping: int) -> bool:
        """Whether a request that can wait may go. It is counted at once, since many threads may ask together."""
        with self._lock:
            if now.timestamp() < self._resets_at and self._left < keeping:
                return False
            self._left -= 1
            return True
