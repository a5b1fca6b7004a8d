"""One request budget for every command and process of a home."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Lock

from cortex_cli.domain.errors import Busy, ServiceError
from cortex_cli.domain.times import duration
from cortex_cli.engine.ports import Clock, Document, Store

CALLS_PER_MINUTE = 30
KEPT_FOR_EXITS = 10
_MINUTE = timedelta(minutes=1)
_PAUSE_MAX = timedelta(hours=1)
_threads = Lock()


@dataclass(slots=True)
class RecentCalls:
    for_exits: list[datetime] = field(default_factory=list)
    other: list[datetime] = field(default_factory=list)
    paused_until: datetime | None = None


RECENT_CALLS = Document("shadowalpha-budget", RecentCalls, cache=True)


class CallBudget:
    def __init__(self, store: Store, clock: Clock, *, for_exits: bool) -> None:
        self._store, self._clock, self._for_exits = store, clock, for_exits

    def spend(self) -> None:
        """Count one call, or raise ServiceError. Stored times far in the future (a changed clock) are ignored."""
        try:
            with _threads, self._store.transaction() as transaction:
                spent, now = transaction.edit(RECENT_CALLS), self._clock.now()
                if spent.paused_until and now < spent.paused_until <= now + _PAUSE_MAX:
                    wait = duration(spent.paused_until - now)
                    raise ServiceError(f"ShadowAlpha is throttling this account; calls resume in {wait}")
                for calls in (spent.for_exits, spent.other):
                    calls[:] = [at for at in calls if abs(now - at) < _MINUTE]
                self._check(spent)
                (spent.for_exits if self._for_exits else spent.other).append(now)
        except Busy as error:
            raise ServiceError(f"the ShadowAlpha budget could not be read: {error.message}") from None

    def _check(self, spent: RecentCalls) -> None:
        used_up = f"the ShadowAlpha budget of {CALLS_PER_MINUTE} calls a minute is used up"
        if len(spent.for_exits) + len(spent.other) >= CALLS_PER_MINUTE:
            raise ServiceError(used_up)
        if not self._for_exits and len(spent.other) >= CALLS_PER_MINUTE - KEPT_FOR_EXITS:
            raise ServiceError(f"{used_up}, but for the {KEPT_FOR_EXITS} kept for exits")

    def pause(self, seconds: float | None) -> None:
        """Stop all calls for a while, exits included: calls made while throttled are said to prolong it."""
        span = min(timedelta(seconds=min(seconds, 86_400)) if seconds else _MINUTE, _PAUSE_MAX)
        with suppress(Busy), _threads, self._store.transaction() as transaction:
            transaction.edit(RECENT_CALLS).paused_until = self._clock.now() + span
