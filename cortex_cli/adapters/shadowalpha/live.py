"""The transport that calls ShadowAlpha's MCP server, within one budget for every command and process of a home."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Lock
from typing import TYPE_CHECKING, Any

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.shadowalpha.transport import Reply, ToolFailed, as_reply
from cortex_cli.domain.errors import Busy, LoginLost, ServiceError, excerpt
from cortex_cli.domain.times import duration
from cortex_cli.engine.ports import Clock, Document, Store

if TYPE_CHECKING:
    from cortex_cli.adapters.common.net.mcp_client import McpClient

_THROTTLED = re.compile(r"rate.?limit|too many requests|throttl|quota", re.IGNORECASE)
CALLS_PER_MINUTE = 30
KEPT_FOR_EXITS = 10
_USED_UP = f"the ShadowAlpha budget of {CALLS_PER_MINUTE} calls a minute is used up"
_MINUTE = timedelta(minutes=1)
_PAUSE_MAX = timedelta(hours=1)
_threads = Lock()


@dataclass(slots=True)
class RecentCalls:
    for_exits: list[datetime] = field(default_factory=list)
    other: list[datetime] = field(default_factory=list)
    paused_until: datetime | None = None


RECENT_CALLS = Document("shadowalpha-budget", RecentCalls, cache=True)


class LiveTransport:
    """Safe to share between threads. `token` replaces the saved one while `connect` verifies it."""

    def __init__(
        self, url: str, credentials: Credentials, store: Store, clock: Clock, *, for_exits: bool, token: str = ""
    ) -> None:
        self._url, self._credentials, self._token = url, credentials, token
        self._store, self._clock, self._for_exits = store, clock, for_exits
        self._lock = Lock()
        self._client: McpClient | None = None

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        client = self._open()
        from cortex_cli.adapters.common.net.mcp_client import McpFailure

        self._spend()
        try:
            result = client.call(tool, arguments)
        except McpFailure as failure:
            if failure.status in (401, 403):
                raise LoginLost(f"{failure.message}: the token was refused; run `cortex connect shadowalpha`") from None
            if failure.status == 429 or (failure.status and failure.retry_after):
                self._pause(failure.retry_after)
            raise
        try:
            if result.is_error or result.payload is None:
                raise ToolFailed(f"ShadowAlpha {tool} failed: {excerpt(result.text, 160)}")
            return as_reply(tool, result.payload)
        except ToolFailed as error:
            if not _THROTTLED.search(error.message):
                raise
            self._pause(None)
            raise ServiceError(error.message) from None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _open(self) -> "McpClient":
        with self._lock:
            if self._client is None:
                token = self._token or self._credentials.require("shadowalpha", self._url)[0]
                from cortex_cli.adapters.common.net.mcp_client import McpClient

                self._client = McpClient("ShadowAlpha", self._url, {"Authorization": f"Bearer {token}"}, mode="legacy")
            return self._client

    def _spend(self) -> None:
        """Count one call, or raise ServiceError. Stored times far in the future (a changed clock) are ignored."""
        try:
            with _threads, self._store.transaction() as transaction:
                spent, now = transaction.edit(RECENT_CALLS), self._clock.now()
                if spent.paused_until and now < spent.paused_until <= now + _PAUSE_MAX:
                    wait = duration(spent.paused_until - now)
                    raise ServiceError(f"ShadowAlpha is throttling this account; calls resume in {wait}")
                for calls in (spent.for_exits, spent.other):
                    calls[:] = [at for at in calls if abs(now - at) < _MINUTE]
                if len(spent.for_exits) + len(spent.other) >= CALLS_PER_MINUTE:
                    raise ServiceError(_USED_UP)
                if not self._for_exits and len(spent.other) >= CALLS_PER_MINUTE - KEPT_FOR_EXITS:
                    raise ServiceError(f"{_USED_UP}, but for the {KEPT_FOR_EXITS} kept for exits")
                (spent.for_exits if self._for_exits else spent.other).append(now)
        except Busy as error:
            raise ServiceError(f"the ShadowAlpha budget could not be read: {error.message}") from None

    def _pause(self, seconds: float | None) -> None:
        """Stop all calls for a while, exits included: calls made while throttled are said to prolong it."""
        span = min(timedelta(seconds=min(seconds, 86_400)) if seconds else _MINUTE, _PAUSE_MAX)
        with suppress(Busy), _threads, self._store.transaction() as transaction:
            transaction.edit(RECENT_CALLS).paused_until = self._clock.now() + span
