"""A loopback server that speaks streamable-HTTP MCP (2025-06-18). A fake service subclasses it."""

import json
from uuid import uuid4

# Loaded now, because pydantic cannot build the library's models while a test has time frozen.
import cortex_cli.adapters.common.net.mcp_client  # noqa: F401
from tests.support.loopback import Loopback, Raw, Response


class Reply(Response, Exception):
    """An HTTP response, to return or to raise."""


class Drop(Exception):
    """Close the connection without a reply."""


def tool_result(payload):
    return {"content": [{"type": "text", "text": json.dumps(payload)}], "structuredContent": payload}


def tool_text(text):
    return {"content": [{"type": "text", "text": text}]}


def tool_error(text, **meta):
    return {**tool_text(text), "isError": True, "_meta": meta}


class FakeMcp(Loopback):
    """Override `call_tool`, and perhaps `is_authorized`, `list_tools` and `other_route`."""

    path = "/mcp"
    name = "fake"

    def __init__(self):
        super().__init__()
        self.sse = True  # Otherwise replies are plain JSON.
        self.methods = []
        self.tool_calls = []  # (name, arguments)
        self.sessions = set()
        self.origin, self.url = self.url, self.url + self.path

    def is_authorized(self, request):
        return True

    def list_tools(self):
        return []

    def call_tool(self, name, arguments):
        """Return a tool result, or raise Reply or Drop."""
        return tool_error(f"unknown tool {name}")

    def other_route(self, request):
        return Reply(404)

    def respond(self, request):
        try:
            return self._route(request)
        except Reply as reply:
            return reply
        except Drop:
            return Raw()

    def _route(self, request):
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
