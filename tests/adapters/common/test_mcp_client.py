"""The general MCP client, against a loopback server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from threading import Event

import pytest

from cortex_cli.adapters.common.net.mcp_client import McpClient, McpFailure, McpUnsent
from tests.support.fake_mcp import Drop, FakeMcp, Reply, tool_result, tool_text


class Echo(FakeMcp):
    released = None

    def call_tool(self, name, arguments):
        if name == "status":
            raise Reply(arguments["status"], b"", {"Location": self.url})
        if name == "drop":
            raise Drop
        if name == "garbage":
            raise Reply(200, b"{", {"Content-Type": "application/json"})
        if name == "hang":
            self.released.wait(10)
        return tool_text(arguments["text"]) if name == "text" else tool_result(arguments)


@pytest.fixture(params=["sse", "json"])
def server(request):
    with Echo() as server:
        server.sse, server.released = request.param == "sse", Event()
        yield server
        server.released.set()


@pytest.fixture
def client(server):
    with closing(McpClient("Echo", server.url, {"X-Key": "k"}, reply_bytes_max=5000)) as client:
        yield client


def test_calls_share_a_session_and_keep_decimals_exact(server, client):
    assert not server.requests
    for _ in range(10):
        assert client.call("text", {"text": "[0.10000000000000000001]"}).payload == [Decimal("0.10000000000000000001")]
    client.close()
    assert server.methods.count("initialize") == 1 and "tools/list" not in server.methods
    assert {(request.method, request.headers["X-Key"]) for request in server.requests} == {("POST", "k")}
    assert server.connections < 10


def test_each_thread_gets_its_own_answer(server, client):
    def status(number):
        with pytest.raises(McpFailure) as failure:
            client.call("status", {"status": number})
        return failure.value.status

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(status, range(500, 508))) == list(range(500, 508))
    assert server.methods.count("initialize") == 1


@pytest.mark.parametrize(
    ("tool", "arguments", "unsent", "words"),
    [
        ("status", {"status": 429}, True, "HTTP 429"),
        ("status", {"status": 502}, False, "HTTP 502"),
        ("status", {"status": 307}, False, "redirects"),
        ("drop", {}, False, "disconnected"),
        ("garbage", {}, False, "parse"),
        ("hang", {}, False, "no answer in time"),
        ("text", {"text": "x" * 6000}, False, "larger than 5,000"),
    ],
)
def test_a_failure_is_sent_once_and_spares_the_next_call(server, client, tool, arguments, unsent, words):
    with pytest.raises(McpFailure, match=words) as failure:
        client.call(tool, arguments, timeout=0.2 if tool == "hang" else None)
    assert failure.value.unsent is unsent
    assert client.call("echo", {"a": 1}).payload == {"a": 1}
    assert [name for name, _ in server.tool_calls].count(tool) == 1


def test_a_forgotten_session_is_replaced(server, client):
    client.call("echo")
    server.sessions.clear()
    with pytest.raises(McpUnsent):
        client.call("echo")
    assert client.call("echo", {"a": 1}).payload == {"a": 1}
