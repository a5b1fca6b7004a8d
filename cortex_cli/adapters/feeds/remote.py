"""Signals from any HTTP endpoint or MCP tool that lists rows."""

from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from typing import Any

from cortex_cli.adapters.common.net.credentials import secret_headers
from cortex_cli.adapters.common.net.web import Web, host_of
from cortex_cli.adapters.common.tables.rows import signals_in_data, signals_in_text
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.text import decode_text
from cortex_cli.engine.ports import Poll
from cortex_cli.profile.sources import HttpSource, McpSource


class HttpSignals:
    def __init__(self, settings: HttpSource, env: Mapping[str, str]) -> None:
        self.name, self._settings, self._env = settings.label, settings, env

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        settings, host = self._settings, host_of(self._settings.url)
        with closing(Web(deadline_seconds=settings.timeout_seconds)) as web:
            reply = web.request("GET", settings.url, headers=secret_headers(settings, self._env))
        if not reply.ok:
            raise ServiceError(f"{host} answered HTTP {reply.status}")
        try:
            text = decode_text(reply.body)
        except ValueError as error:
            raise ServiceError(f"the reply from {host}: {error}") from None
        if not text.strip() and reply.status != 204:
            raise ServiceError(f"the reply from {host} is empty; for no signals, answer `[]` or HTTP 204")
        # The added newline keeps the reader from treating the last line as half written, as it would in a file.
        return Poll({"reply": signals_in_text(f"the reply from {host}", text + "\n", settings, now)})


class McpSignals:
    def __init__(self, settings: McpSource, env: Mapping[str, str]) -> None:
        self.name, self._settings, self._env = settings.label, settings, env

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        from cortex_cli.adapters.common.net.mcp_client import McpClient

        settings, host, headers = self._settings, host_of(self._settings.url), secret_headers(self._settings, self._env)
        with closing(McpClient(host, settings.url, headers, timeout=settings.timeout_seconds)) as client:
            result = client.call(settings.tool, settings.arguments)
        if result.is_error or result.payload is None:
            fault = "failed" if result.is_error else "gave no JSON"
            raise ServiceError(f"the tool {settings.tool} {fault}: {excerpt(result.text, 200)}")
        return Poll({"reply": signals_in_data(f"the result of {settings.tool}", result.payload, settings, now)})
