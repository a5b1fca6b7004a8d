"""A synchronous client for any MCP server that speaks streamable HTTP."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Literal, TypeVar

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, RequestTimeoutError
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, TextContent

from cortex_cli.adapters.common.deadline import start
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.text import parse_json

T = TypeVar("T")

TIMEOUT_SECONDS = 15.0
REPLY_BYTES_MAX = 16 * 2**20
_CLOSE_SECONDS = 2.0
_DRAIN_SECONDS = 0.05
_NOT_SENT_ERRORS = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.UnsupportedProtocol)

# With no handler, the library's tracebacks would go to stderr. Every failure is raised to the caller instead.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class McpFailure(ServiceError):
    """A call with no result. `status` is the HTTP status, if that was the failure. The tool may have run."""

    unsent = False

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class McpUnsent(McpFailure):
    """The tool certainly did not run: the request was not sent, or the server rejected it first."""

    unsent = True


class McpInvalid(McpUnsent):
    """The server has no such tool, or does not take these arguments."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A tool's answer. `payload` is its text parsed as JSON, else its structured content, else None."""

    is_error: bool
    text: str
    payload: Any
    meta: Mapping[str, Any] = field(default_factory=dict)
    date: str | None = None
    """The reply's Date header."""


@dataclass(slots=True)
class _HttpTrace:
    """One call's request headers and response status, which the SDK leaves out of its errors."""

    headers: Mapping[str, str]
    status: int | None = None
    retry_after: float | None = None
    oversized: bool = False
    date: str | None = None


_trace: ContextVar[_HttpTrace] = ContextVar("mcp_trace")


class _SizeLimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, limit: int, trace: _HttpTrace) -> None:
        self._stream, self._left, self._trace = stream, limit, trace
        self._chunks = aiter(stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._chunks:
            self._left -= len(chunk)
            if self._left < 0:
                self._trace.oversized = True
                raise httpx2.ReadError("the reply is too large")
            yield chunk

    async def aclose(self) -> None:
        """Read to the end before closing, which the SDK does not, so that the connection can be reused."""
        try:
            with suppress(TimeoutError, httpx2.RequestError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await anext(self._chunks, None)
        finally:
            await self._stream.aclose()


class _Session:
    """One MCP session, run by `serve` on an event loop in its own thread. `ready` resolves once it is open."""

    def __init__(self, headers: Mapping[str, str], serve: "Callable[[_Session], Coroutine[None, None, None]]") -> None:
        self.trace, self.stop, self.broken = _HttpTrace(headers), asyncio.Event(), False
        self.ready: Future[tuple[Client, asyncio.AbstractEventLoop]] = Future()
        self._ended = start(lambda: asyncio.run(serve(self)))

    def accepts(self, headers: Mapping[str, str]) -> bool:
        """Whether a call may use it. One with a newer token must not fail because an older one is being refused."""
        is_alive = not self.broken and not self._ended.done()
        return is_alive and (self.ready.done() or headers == self.trace.headers)

    def close(self) -> None:
        self.ready.cancel()
        with suppress(Exception):  # It never opened, has ended already, or is slow to end.
            _, loop = self.ready.result()
            loop.call_soon_threadsafe(self.stop.set)
            self._ended.result(_CLOSE_SECONDS)


class McpClient:
    """Connects on the first call and stays connected until `close`. Threads' calls overlap. It never retries.

    `name` is for messages. `mode="legacy"` saves a request to a server that is known to need `initialize`.
    """

    def __init__(
        self,
        name: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        mode: Literal["auto", "legacy"] = "auto",
        timeout: float = TIMEOUT_SECONDS,
        reply_bytes_max: int = REPLY_BYTES_MAX,
    ) -> None:
        self.name, self.url, self.headers = name, url, dict(headers or {})
        self._mode, self._timeout, self._limit = mode, timeout, reply_bytes_max
        self._lock = Lock()
        self._sessions: list[_Session] = []

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> ToolResult:
        """Return the tool's result, with `is_error` if the tool failed. Any other failure raises McpFailure."""
        trace = _HttpTrace({**self.headers, **(headers or {})})
        result = self._run(tool, lambda client: client.call_tool(tool, dict(arguments or {})), trace, timeout)
        text = "\n".join(block.text for block in result.content if isinstance(block, TextContent))
        try:
            payload = parse_json(text)
        except ValueError:
            payload = _floats_to_decimals(result.structured_content)
        return ToolResult(bool(result.is_error), text, payload, result.meta or {}, trace.date)

    def close(self) -> None:
        with self._lock:
            sessions, self._sessions = self._sessions, []
        for session in sessions:
            session.close()

    def _run(self, what: str, request: Callable[[Client], Awaitable[T]], trace: _HttpTrace, timeout: float | None) -> T:
        with self._lock:
            session = next((each for each in self._sessions if each.accepts(trace.headers)), None)
            if session is None:
                self._sessions.append(session := _Session(trace.headers, self._serve))
        try:
            client, loop = session.ready.result(self._timeout)
        except Exception as error:
            session.broken = True
            raise self._failure(what, error, session.trace, connected=False) from None

        async def traced() -> T:
            _trace.set(trace)
            return await request(client)

        call, future = traced(), None
        try:
            future = asyncio.run_coroutine_threadsafe(call, loop)
            return future.result(timeout or self._timeout)
        except Exception as error:
            if future:
                future.cancel()
            else:  # Another thread has closed the session.
                call.close()
            if trace.status == 404:  # The server has forgotten the session, so the next call starts another.
                session.broken = True
            raise self._failure(what, error, trace, connected=future is not None) from None

    async def _serve(self, session: _Session) -> None:
        """Open the session and keep it until `stop`, because the SDK needs one task to both open and close it."""
        _trace.set(session.trace)
        try:
            async with httpx2.AsyncClient(
                headers={"Accept-Encoding": "identity"},
                timeout=httpx2.Timeout(self._timeout * 4, connect=self._timeout / 2),
                limits=httpx2.Limits(max_connections=None),
                event_hooks={"request": [self._on_request], "response": [self._on_response]},
            ) as http:
                transport = streamable_http_client(
                    self.url,
                    http_client=http,
                    terminate_on_close=False,
                    max_sse_event_size=None,
                    keep_open_on_network_error=True,
                )
                async with Client(transport, mode=self._mode, validate_tool_results=False) as client:
                    session.ready.set_result((client, asyncio.get_running_loop()))
                    await session.stop.wait()
        except Exception as error:
            session.broken = True
            if not session.ready.done():
                session.ready.set_exception(error)

    async def _on_request(self, request: httpx2.Request) -> None:
        if request.method == "GET" and "last-event-id" not in request.headers:
            raise httpx2.RequestError("Cortex does not listen for server notifications")
        request.headers.update(_trace.get().headers)

    async def _on_response(self, response: httpx2.Response) -> None:
        trace = _trace.get()
        if response.request.method == "POST":  # A GET only resumes a stream, so its status is not the call's.
            trace.status = None if response.is_success else response.status_code
            trace.date = response.headers.get("date")
            wait = to_decimal(response.headers.get("retry-after"))
            trace.retry_after = None if wait is None else max(0.0, float(wait))
        if response.headers.get("content-encoding", "identity") != "identity":
            raise httpx2.DecodingError("the reply is compressed, so its size cannot be limited")
        if 300 <= response.status_code < 400:
            # The library follows redirects within an origin by itself, which would send a call twice.
            raise httpx2.TooManyRedirects("redirects are not followed")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _SizeLimitedStream(response.stream, self._limit, trace)

    def _failure(self, what: str, error: BaseException, trace: _HttpTrace, *, connected: bool) -> McpFailure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause, status = error.__cause__ or error, trace.status
        unsent = not connected or isinstance(cause, _NOT_SENT_ERRORS)
        if status:
            reason = f"HTTP {status}" + (" (redirects are not followed)" if status < 400 else "")
            unsent |= status in (400, 401, 403, 404, 405, 413, 429)
        elif trace.oversized:
            reason = f"the reply is larger than {self._limit:,} bytes"
        elif isinstance(cause, TimeoutError | RequestTimeoutError | httpx2.TimeoutException):
            reason = "no answer in time"
        else:
            reason = excerpt(str(cause) or type(cause).__name__, 160)
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return McpInvalid(f"{self.name} {what} failed: {reason}")
        return (McpUnsent if unsent else McpFailure)(f"{self.name} {what} failed: {reason}", status, trace.retry_after)


def _floats_to_decimals(value: Any) -> Any:
    """Undo the SDK's parsing of numbers as floats. A float's shortest form is what the server wrote."""
    if isinstance(value, dict):
        return {key: _floats_to_decimals(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_floats_to_decimals(each) for each in value]
    return to_decimal(value) if isinstance(value, float) else value
