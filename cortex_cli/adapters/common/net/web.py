"""HTTP for every adapter: one client, no redirects, and limits on time and size.

Messages name the host only, because a path or a query can be a secret.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event, Lock
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from cortex_cli.adapters.common.deadline import within
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.text import parse_json

if TYPE_CHECKING:
    import httpx

DEADLINE_SECONDS = 15.0
REPLY_BYTES_MAX = 16 * 2**20
_KEEP_ALIVE_SECONDS = 30.0
NEVER_PROXIED = ("all://127.0.0.1", "all://localhost", "all://[::1]")


class NotSent(ServiceError):
    """The request was certainly not sent, so it is safe to repeat."""


class NoReply(ServiceError):
    """No complete answer arrived. The service may have acted on the request."""


class BadReply(ServiceError):
    """The service answered, and may have acted, but the answer is too large or cannot be read."""


@dataclass(frozen=True, slots=True)
class Reply:
    """An HTTP response of any status. Header names are case-insensitive."""

    host: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        try:
            return parse_json(self.body)
        except ValueError:
            raise BadReply(f"the reply from {self.host} (HTTP {self.status}) is not JSON") from None


class Web:
    """An HTTP client that opens on first use, and that threads may share. Retrying is left to the caller."""

    def __init__(self, *, deadline_seconds: float = DEADLINE_SECONDS, bytes_max: int = REPLY_BYTES_MAX) -> None:
        self.deadline_seconds, self.bytes_max = deadline_seconds, bytes_max
        self._client: httpx.Client | None = None
        self._lock = Lock()

    def close(self) -> None:
        with self._lock:
            if self._client is not None:
                self._client.close()
                self._client = None

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        json: object = None,
        content: bytes | None = None,
    ) -> Reply:
        """Return the reply, whatever its status, or raise NotSent, NoReply or BadReply."""
        import httpx

        host = host_of(url)
        try:
            client = self._open()
            request = client.build_request(
                method, url, params=params or None, headers=headers, json=json, content=content
            )
        except (httpx.InvalidURL, ValueError, OSError, ImportError) as error:
            cause = f"check the URL, headers and proxy settings ({type(error).__name__})"
            raise NotSent(f"no request could be made to {host}: {cause}") from None
        abandoned = Event()
        try:
            return within(self.deadline_seconds, lambda: self._exchange(client, request, host, abandoned))
        except TimeoutError:
            raise self._timed_out(host) from None
        finally:
            abandoned.set()

    def _open(self) -> "httpx.Client":
        import httpx

        with self._lock:
            if self._client is None:
                self._client = httpx.Client(
                    follow_redirects=False,
                    timeout=httpx.Timeout(self.deadline_seconds, connect=self.deadline_seconds / 3),
                    limits=httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
                    mounts=dict.fromkeys(NEVER_PROXIED),
                )
            return self._client

    def _timed_out(self, host: str) -> NoReply:
        return NoReply(f"{host} did not answer within {self.deadline_seconds:g} s")

    def _exchange(self, client: "httpx.Client", request: "httpx.Request", host: str, abandoned: Event) -> Reply:
        import httpx

        def stop_if_abandoned(step: str, _: object) -> None:
            if abandoned.is_set() and step.endswith("send_request_headers.started"):
                raise self._timed_out(host)

        request.extensions["trace"] = stop_if_abandoned
        body = bytearray()
        try:
            response = client.send(request, stream=True)
            try:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > self.bytes_max:
                        raise BadReply(f"the reply from {host} is larger than the limit of {self.bytes_max:,} bytes")
                    if abandoned.is_set():
                        raise self._timed_out(host)
            finally:
                response.close()
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise NotSent(f"{host} could not be reached: {error}") from None
        except (httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol) as error:
            raise NotSent(f"{host} could not be reached ({type(error).__name__})") from None
        except httpx.TimeoutException:
            raise self._timed_out(host) from None
        except httpx.DecodingError:
            raise BadReply(f"the reply from {host} cannot be decompressed") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RuntimeError) as error:
            # RuntimeError means that another thread closed the client.
            raise NoReply(f"the exchange with {host} broke off ({type(error).__name__})") from None
        return Reply(host, response.status_code, response.headers, bytes(body))


def host_of(url: str) -> str:
    """The part of a URL that is safe to show."""
    try:
        return urlsplit(url).hostname or "a URL with no host"
    except ValueError:
        return "an invalid URL"
