"""The transport that calls ShadowAlpha's MCP server."""

import re
from collections.abc import Mapping
from threading import Lock
from typing import TYPE_CHECKING, Any

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.shadowalpha.budget import CallBudget
from cortex_cli.adapters.shadowalpha.transport import Reply, ToolFailed, as_reply
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.engine.ports import Clock, Store

if TYPE_CHECKING:
    from cortex_cli.adapters.common.net.mcp_client import McpClient

_THROTTLED = re.compile(r"rate.?limit|too many requests|throttl|quota", re.IGNORECASE)


class LiveTransport:
    """Safe to share between threads. `token` replaces the saved one while `connect` verifies it."""

    def __init__(
        self,
        url: str,
        credentials: Credentials,
        store: Store,
        clock: Clock,
        *,
        for_exits: bool,
        token: str | None = None,
    ) -> None:
        self._url, self._credentials, self._token = url, credentials, token
        self._budget = CallBudget(store, clock, for_exits=for_exits)
        self._lock = Lock()
        self._client: McpClient | None = None

    def call(self, tool: str, arguments: Mapping[str, Any]) -> Reply:
        client = self._open()
        from cortex_cli.adapters.common.net.mcp_client import McpFailure

        self._budget.spend()
        try:
            result = client.call(tool, arguments)
        except McpFailure as failure:
            if failure.status in (401, 403):
                raise LoginLost(f"{failure.message}: the token was refused; run `cortex connect shadowalpha`") from None
            if failure.status == 429 or (failure.status and failure.retry_after):
                self._budget.pause(failure.retry_after)
            raise
        try:
            if result.is_error or result.payload is None:
                raise ToolFailed(f"ShadowAlpha {tool} failed: {excerpt(result.text, 160)}")
            return as_reply(tool, result.payload)
        except ToolFailed as error:
            if not _THROTTLED.search(error.message):
                raise
            self._budget.pause(None)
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
