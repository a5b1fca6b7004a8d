"""The network clients, each shared by many threads. A server that waits for all the calls proves that they overlap."""

from contextlib import closing
from functools import partial
from threading import Barrier, Event

import pytest

from cortex_cli.adapters.common.clock import SystemClock
from cortex_cli.adapters.common.deadline import start, within
from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.common.net.mcp_client import McpClient, McpUnsent
from cortex_cli.adapters.common.net.web import Web
from cortex_cli.adapters.robinhood.api import RobinhoodApi
from cortex_cli.domain.errors import ServiceError
from cortex_cli.profile.schema import Robinhood
from tests.support.fake_mcp import Drop, FakeMcp, Reply, tool_result

THREADS = 16
WAIT = 10


class Server(FakeMcp):
    def __init__(self):
        super().__init__()
        self.all_arrived, self.hanging, self.released = Barrier(THREADS), Event(), Event()

    def echo(self, word):
        if word == "hang":
            self.hanging.set()
            self.released.wait(3 * WAIT)
            raise Drop
        self.all_arrived.wait(WAIT)
        return {"data": {"word": word}}

    def is_authorized(self, request):
        return request.headers.get("X-Key") != "hang" or self.echo("hang")

    def call_tool(self, name, arguments):
        return tool_result(self.echo(name))

    def other_route(self, request):
        return Reply(200, self.echo(request.query["word"]))


@pytest.fixture
def server():
    with Server() as server:
        yield server
        server.released.set()


@pytest.fixture(params=["web", "mcp", "robinhood"])
def client_and_ask(request, server, tmp_path):
    if request.param == "web":
        web = Web()
        return web, lambda word: web.request("GET", server.origin, params={"word": word}).json()["data"]
    if request.param == "mcp":
        client = McpClient("Echo", server.url, mode="legacy")
        return client, lambda word: client.call(word).payload["data"]
    api = RobinhoodApi(
        Robinhood(url=server.url), Credentials(tmp_path, {"ROBINHOOD_MCP_TOKEN": "token"}), SystemClock()
    )
    return api, lambda word: api.call(word, {})


def test_calls_overlap_and_a_hanging_one_blocks_neither_the_others_nor_close(server, client_and_ask):
    client, ask = client_and_ask
    hung = start(partial(ask, "hang"))
    words = [f"word{number}" for number in range(THREADS)]
    for _ in range(3):
        calls = [start(partial(ask, word)) for word in words]
        assert [call.result(2 * WAIT)["word"] for call in calls] == words
    assert server.hanging.wait(WAIT) and not hung.done() and server.methods.count("initialize") <= 1
    within(WAIT, client.close)
    server.released.set()
    assert isinstance(hung.exception(WAIT), ServiceError)


def test_a_hanging_handshake_blocks_neither_a_call_with_another_token_nor_close(server):
    server.all_arrived = Barrier(1)
    with closing(McpClient("Echo", server.url, mode="legacy", timeout=3 * WAIT)) as client:
        hung = start(lambda: client.call("a", headers={"X-Key": "hang"}))
        assert server.hanging.wait(WAIT)
        assert within(WAIT, lambda: client.call("b")).payload == {"data": {"word": "b"}}
    assert isinstance(hung.exception(WAIT), McpUnsent)


def test_a_forgotten_session_does_not_cut_off_a_call_that_the_server_has_taken(server):
    server.all_arrived = Barrier(1)
    with closing(McpClient("Echo", server.url, mode="legacy")) as client:
        hung = start(lambda: client.call("hang"))
        assert server.hanging.wait(WAIT)
        server.sessions.clear()
        with pytest.raises(McpUnsent):
            client.call("a")
        assert client.call("b").payload and not hung.done()
