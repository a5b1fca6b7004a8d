"""Calls to Robinhood's tools: the login, the two forms of error, retries, paging and the one agentic account."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.common.net.mcp_client import McpClient, McpFailure, ToolResult
from cortex_cli.adapters.robinhood.logins import RECONNECT
from cortex_cli.adapters.robinhood.oauth import BearerTokens
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.secrets import mask
from cortex_cli.engine.ports import Clock
from cortex_cli.profile.schema import Robinhood

PAGES_MAX = 100
RETRY_PAUSES_SECONDS = (0.25, 1.0)
THROTTLE_PAUSE_SECONDS = 5.0
_UPSTREAM_STATUS = re.compile(r"API error (\d{3})\b")
_STATUS_OF_PREFIX = {"RATE_LIMITED": 429, "FORBIDDEN": 403, "fractional and dollar-based orders": 400}
_STATUS_OF_CATEGORY = {"invalid_request": 400, "unauthorized": 403, "rate_limited": 429}


class CallFailed(ServiceError):
    """A failed call. `status` is from HTTP or the tool's error text. `refused` means it certainly had no effect."""

    def __init__(
        self, message: str, status: int | None = None, *, refused: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.refused, self.wait = status, refused, wait

    @property
    def is_temporary(self) -> bool:
        return self.status is None or self.status in (408, 429) or self.status >= 500


def _tool_status(result: ToolResult) -> int | None:
    if found := _UPSTREAM_STATUS.search(result.text):
        return int(found[1])
    named = (status for prefix, status in _STATUS_OF_PREFIX.items() if result.text.startswith(prefix))
    return next(named, None) or _STATUS_OF_CATEGORY.get(str(result.meta.get("rh_error_category")))


def rows_in(data: Mapping[str, Any], key: str) -> list[Any]:
    """The list under `key`. Robinhood writes an empty list as null, but a missing key is an error."""
    if key not in data or not isinstance(data[key], list | None):
        raise ServiceError(f"Robinhood's reply has no readable list of {key}")
    return data[key] or []


class RobinhoodApi:
    """A client that logs in and connects on its first call. Threads may share it."""

    def __init__(self, settings: Robinhood, credentials: Credentials, clock: Clock) -> None:
        self.settings, self.clock = settings, clock
        self._tokens = BearerTokens(credentials, settings.url)
        self._client = McpClient("Robinhood", settings.url, mode="legacy")
        self._account_number: str | None = None

    def close(self) -> None:
        self._client.close()

    def call(self, tool: str, arguments: Mapping[str, Any], *, timeout: float | None = None) -> dict[str, Any]:
        """Return the reply's `data`. The call is repeated only after a 401, which proves that it had no effect."""
        token = self._tokens.get()
        for is_last in (False, True):
            try:
                return self._send(tool, arguments, token, timeout)
            except CallFailed as error:
                if error.status != 401:
                    raise
            if not is_last:
                token = self._tokens.get(rejected=token)
        raise LoginLost(f"Robinhood refused the renewed login; {RECONNECT}")

    def read(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Like `call`, but retries temporary failures. Only for tools that change nothing."""
        for pause in RETRY_PAUSES_SECONDS:
            try:
                return self.call(tool, arguments)
            except CallFailed as error:
                if not error.is_temporary:
                    raise
                asked = THROTTLE_PAUSE_SECONDS if error.wait is None else min(error.wait, THROTTLE_PAUSE_SECONDS)
                self.clock.sleep(asked if error.status == 429 else pause)
        return self.call(tool, arguments)

    def pages(self, tool: str, key: str, arguments: Mapping[str, Any]) -> Iterator[list[Any]]:
        """Yield each page's rows. Raises if the pages never end, so that a partial list is not used as complete."""
        cursors: list[Any] = []
        while len(cursors) < PAGES_MAX:
            data = self.read(tool, {**arguments, "cursor": cursors[-1]} if cursors else arguments)
            yield rows_in(data, key)
            if not data.get("next"):
                return
            if data["next"] in cursors:
                break
            cursors.append(data["next"])
        raise ServiceError(f"Robinhood's list of {key} did not end after {len(cursors)} pages")

    @property
    def account_number(self) -> str:
        """Not a `cached_property`, whose lock in Python 3.11 makes every thread wait behind one slow call."""
        if self._account_number is None:
            self._account_number = self._agentic_in(self.read("get_accounts", {}))
        return self._account_number

    def account_reached_by(self, token: str) -> str:
        """The agentic account's number, read with a token that has not been saved yet."""
        return self._agentic_in(self._send("get_accounts", {}, token, None))

    def _agentic_in(self, data: Mapping[str, Any]) -> str:
        rows = [row for row in rows_in(data, "accounts") if isinstance(row, dict)]
        agentic = [row.get("account_number") for row in rows if row.get("agentic_allowed") is True]
        numbers = [number for number in agentic if isinstance(number, str) and number]
        wanted, shown = self.settings.account_number, ", ".join(map(mask, numbers))
        if not numbers:
            problem = "this Robinhood login has no agentic account; open one in the Robinhood app"
        elif wanted and wanted not in numbers:
            problem = f"robinhood.accountNumber is {mask(wanted)}, but the agentic account is {shown}"
        elif not wanted and len(agentic) > 1:
            problem = f"this Robinhood login has several agentic accounts ({shown}); set robinhood.accountNumber"
        else:
            return wanted or numbers[0]
        raise ServiceError(problem, code="wrong_account")

    def _send(self, tool: str, arguments: Mapping[str, Any], token: str, timeout: float | None) -> dict[str, Any]:
        try:
            result = self._client.call(tool, arguments, headers={"Authorization": f"Bearer {token}"}, timeout=timeout)
        except McpFailure as error:
            # HTTP 404 is about the session or the URL. It must not read as an unknown order or symbol.
            status = None if error.status == 404 else error.status
            message = _masked(error.message, arguments)
            raise CallFailed(message, status, refused=error.unsent, wait=error.retry_after) from None
        if result.is_error:
            status = _tool_status(result)
            refused = status is not None and 400 <= status < 500 and status not in (408, 409, 499)
            message = f"Robinhood {tool} failed: {excerpt(_masked(result.text, arguments), 300)}"
            raise CallFailed(message, status, refused=refused)
        data = result.payload.get("data") if isinstance(result.payload, dict) else None
        if not isinstance(data, dict):
            raise CallFailed(f"Robinhood {tool} gave a reply that cannot be read")
        return data


def _masked(text: str, arguments: Mapping[str, Any]) -> str:
    number = arguments.get("account_number")
    return text.replace(number, mask(number)) if number else text
