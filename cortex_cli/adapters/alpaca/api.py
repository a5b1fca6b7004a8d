"""Requests to Alpaca's trading and market data hosts."""

from collections.abc import Iterator, Mapping
from typing import Any

from cortex_cli.adapters.alpaca.allowance import Allowance
from cortex_cli.adapters.common.broker_time import trust_date
from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.common.net.web import BadReply, NoReply, NotSent, Reply, Web
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.engine.ports import Clock
from cortex_cli.profile.schema import Alpaca

Params = Mapping[str, str | int]

DEADLINE_SECONDS = 10.0
RETRY_PAUSES_SECONDS = (0.25, 1.0)
THROTTLE_PAUSE_MAX_SECONDS = 3.0
PAGES_MAX = 100
_TRADING_PATHS = ("/v2/account", "/v2/positions", "/v2/orders", "/v2/assets")
"""They share one rate limit. Market data has another."""


class AlpacaError(ServiceError):
    """An HTTP error. `number` and `reason` are the `code` and `message` in its body, if it has them."""

    def __init__(self, reply: Reply) -> None:
        try:
            body = reply.json()
        except BadReply:
            body = None
        fields = body if isinstance(body, dict) else {}
        self.status, self.number, self.reason = reply.status, fields.get("code"), str(fields.get("message") or "")
        detail = f": {excerpt(self.reason, 200)}" if self.reason else ""
        super().__init__(f"Alpaca answered HTTP {reply.status}{detail}")

    @property
    def is_not_found(self) -> bool:
        """Whether Alpaca's own error code says so. A bare 404 may come from a proxy."""
        return self.status == 404 and str(self.number) == "40410000"


def unreadable(what: str) -> BadReply:
    return BadReply(f"Alpaca sent {what} that cannot be read")


class AlpacaApi:
    """`keys` stand in for the stored credential while `connect` verifies them."""

    def __init__(
        self, settings: Alpaca, credentials: Credentials, clock: Clock, *, keys: tuple[str, ...] | None = None
    ) -> None:
        self.settings, self.credentials, self.clock = settings, credentials, clock
        self._keys = dict.fromkeys((settings.url, settings.data_url), keys) if keys else {}
        self._web = Web(deadline_seconds=DEADLINE_SECONDS)
        self.allowance, self._is_closed = Allowance(), False

    def close(self) -> None:
        self._is_closed = True
        self._web.close()

    def trading(self, path: str, params: Params | None = None) -> Any:
        return self._read(self.settings.url, path, params)

    def data(self, path: str, params: Params) -> dict[str, Any]:
        body = self._read(self.settings.data_url, path, params)
        if not isinstance(body, dict):
            raise unreadable("market data")
        return body

    def data_pages(self, path: str, params: Params) -> Iterator[dict[str, Any]]:
        """Every page, until one has no next-page token. A short page may not be the last."""
        tokens: list[str] = []
        while len(tokens) < PAGES_MAX:
            page = self.data(path, {**params, "page_token": tokens[-1]} if tokens else params)
            yield page
            token = page.get("next_page_token")
            if not token:
                return
            if not isinstance(token, str) or token in tokens:
                raise unreadable("a page token")
            tokens.append(token)
        raise BadReply(f"Alpaca's listing runs past the limit of {PAGES_MAX} pages")

    def write(self, method: str, path: str, body: object = None) -> Reply:
        """Send a request that changes something. It is never retried, since it may have taken effect."""
        reply = self._send(method, self.settings.url, path, body=body)
        if not reply.ok:
            raise _failure(reply, login_statuses=(401,))
        return reply

    @property
    def key_id(self) -> str:
        return self._keys_for(self.settings.url)[0]

    def _keys_for(self, base: str) -> tuple[str, ...]:
        if base not in self._keys:
            self._keys[base] = self.credentials.require("alpaca", base)
        return self._keys[base]

    def _send(self, method: str, base: str, path: str, params: Params | None = None, body: object = None) -> Reply:
        if self._is_closed:  # A read that was given up on may still be retrying.
            raise ServiceError("the connection to Alpaca is closed")
        key_id, secret = self._keys_for(base)
        headers = {"APCA-API-KEY-ID": key_id, "APCA-API-SECRET-KEY": secret, "Accept": "application/json"}
        asked_at = self.clock.now()
        reply = self._web.request(method, base.rstrip("/") + path, params=params, headers=headers, json=body)
        if reply.ok:
            trust_date(self.clock, reply.headers.get("Date"), asked_at)
        if path.startswith(_TRADING_PATHS):
            self.allowance.note(reply.headers)
        return reply

    def _read(self, base: str, path: str, params: Params | None) -> Any:
        for pause in RETRY_PAUSES_SECONDS:
            try:
                reply = self._send("GET", base, path, params)
            except (NotSent, NoReply):
                self.clock.sleep(pause)
                continue
            if reply.status != 429 and reply.status < 500:
                break
            self.clock.sleep(max(pause, self._throttle_pause(reply)))
        else:
            reply = self._send("GET", base, path, params)
        if not reply.ok:
            raise _failure(reply, login_statuses=(401, 403))
        return reply.json()

    def _throttle_pause(self, reply: Reply) -> float:
        """Seconds until the rate limit resets, capped because the next tick will try again anyway."""
        reset = to_decimal(reply.headers.get("X-RateLimit-Reset"))
        if reply.status != 429 or reset is None:
            return 0.0
        return min(float(reset) - self.clock.now().timestamp(), THROTTLE_PAUSE_MAX_SECONDS)


def _failure(reply: Reply, *, login_statuses: tuple[int, ...]) -> ServiceError:
    """The error for a failed reply. A 403 means bad keys on a read (data plan aside), but a refusal on an order."""
    error = AlpacaError(reply)
    if reply.status in login_statuses and "subscription" not in error.reason.lower():
        return LoginLost(
            f"{reply.host} refused the Alpaca keys (HTTP {reply.status}); paper and live keys differ. "
            "Check APCA_API_KEY_ID and APCA_API_SECRET_KEY, or run `cortex connect alpaca`"
        )
    return error
