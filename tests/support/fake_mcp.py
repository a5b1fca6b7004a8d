"""A loopback server that speaks streamable-HTTP MCP (2025-06-18). A fake service subclasses it."""

import json
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

# Loaded now, because pydantic cannot build the library's models while a test has time frozen.
import cortex_cli.adapters.mcp_client  # noqa: F401


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Reply(Exception):
    """An HTTP reply, to return or to raise. A body that is not bytes is sent as JSON."""

    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


class Drop(Exception):
    """Close the connection without a reply."""


def tool_result(payload):
    return {"content": [{"type": "text", "text": json.dumps(payload)}], "structuredContent": payload}


def tool_text(text):
    return {"content": [{"type": "text", "text": text}]}


def tool_error(text, **meta):
    return {**tool_text(text), "isError": True, "_meta": meta}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.fake.connections.append(self.connection)

    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            reply = self.server.fake.handle(
                Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
            )
        except Reply as raised:
            reply = raised
        except Drop:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = respond

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *args):
        pass


class FakeMcp:
    """Override `call_tool`, and perhaps `is_authorized`, `list_tools` and `other_route`."""

    path = "/mcp"
    name = "fake"

    def __init__(self):
        self.sse = True  # Otherwise replies are plain JSON.
        self.requests = []
        self.methods = []
        self.tool_calls = []  # (name, arguments)
        self.sessions = set()
        self.connections = []
        self._server = ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads, self._server.fake = True, self
        self.origin = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.url = self.origin + self.path

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def is_authorized(self, request):
        return True

    def list_tools(self):
        return []

    def call_tool(self, name, arguments):
        """Return a tool result, or raise Reply or Drop."""
        return tool_error(f"unknown tool {name}")

    def other_route(self, request):
        return Reply(404)

    def handle(self, request):
        self.requests.append(request)
        if request.path != self.path:
            return self.other_route(request)
        if not self.is_authorized(request):
            return Reply(401, {"error": "invalid_token"}, {"WWW-Authenticate": "Bearer"})
        if request.method != "POST":
            return Reply(405 if request.method == "GET" else 400)
        message = json.loads(request.body)
        method, params, headers = message.get("method"), message.get("params") or {}, {}
        self.methods.append(method)
        if method == "initialize":
            headers["Mcp-Session-Id"] = uuid4().hex
            self.sessions.add(headers["Mcp-Session-Id"])
        elif (session := request.headers.get("Mcp-Session-Id")) not in self.sessions:
            return Reply(404 if session else 400)
        if "id" not in message:
            return Reply(202)
        answer = {"jsonrpc": "2.0", "id": message["id"], **self._answer(method, params)}
        if not self.sse:
            return Reply(200, answer, headers)
        event = f"event: message\ndata: {json.dumps(answer)}\n\n"
        return Reply(200, event.encode(), {**headers, "Content-Type": "text/event-stream"})

    def _answer(self, method, params):
        if method == "initialize":
            info = {"name": self.name, "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        if method == "tools/list":
            return {"result": {"tools": self.list_tools()}}
        if method == "tools/call":
            self.tool_calls.append((params["name"], params.get("arguments") or {}))
            return {"result": self.call_tool(params["name"], params.get("arguments") or {})}
        return {"error": {"code": -32601, "message": "Method not found"}}
