"""The loopback address that the browser returns to. It listens only while `cortex connect` waits."""

import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from socketserver import ThreadingTCPServer
from typing import Any

from cortex_cli.domain.errors import LoginLost

WAIT_SECONDS = 300


class _Handler(BaseHTTPRequestHandler):
    server: "Callback"
    timeout = 5

    def do_GET(self) -> None:
        expected = self.server.is_expected(self.path)
        text = b"You can close this page and return to the terminal." if expected else b"This is not the login."
        try:
            self.send_response(200 if expected else 400)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)
        finally:
            if expected:
                self.server.answers.put(self.path)

    def log_message(self, format: str, *args: Any) -> None:
        """The request line holds the authorization code."""


class Callback(ThreadingTCPServer):
    """Threaded, because browsers open spare connections and leave them idle."""

    daemon_threads = True
    timeout = 0.05

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/callback"
        self.is_expected: Callable[[str], bool] = lambda path: False
        self.answers: SimpleQueue[str] = SimpleQueue()

    def wait(self, is_expected: Callable[[str], bool]) -> str:
        """A request that is not the expected one is turned away, and does not end the wait."""
        self.is_expected, deadline = is_expected, time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            try:
                return self.answers.get_nowait()
            except Empty:
                self.handle_request()
        raise LoginLost(f"the browser did not return within {WAIT_SECONDS} s; on a host with no browser, use --paste")

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up early is no fault of the login."""
