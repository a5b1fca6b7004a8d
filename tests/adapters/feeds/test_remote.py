import json
from threading import Barrier, Event

import pytest

from cortex_cli.adapters.feeds.polling import ParallelSources
from cortex_cli.engine.ports import Poll
from tests.support.fake_mcp import FakeMcp, tool_error, tool_result
from tests.support.loopback import Loopback, Raw, Response

ROW = {"symbol": "AAPL", "direction": "bullish"}
SECRET = "a-long-relay-secret"


def poll_http(desk, response, code=0, **settings):
    with Loopback(lambda request: response) as server:
        desk.profile(sources=[{"type": "http", "url": f"{server.url}/rows?key=query-secret", **settings}])
        desk.quote(AAPL=100)
        return desk.run("intake", code=code), server.requests


@pytest.mark.parametrize("body", [[ROW], {"signals": [ROW]}, (json.dumps(ROW) + "\n" + json.dumps(ROW)).encode()])
def test_http_rows_buy_once(desk, body):
    assert len(poll_http(desk, Response(200, body))[0]["orders"]) == 1
    assert poll_http(desk, Response(200, body))[0]["signalsReceived"] == 0


def test_http_mapping_and_secret(desk):
    desk.env["RELAY"] = SECRET
    body = {"data": {"hits": [{"stock": {"code": "aapl"}, "rank": rank} for rank in (1, 2)]}}
    mapping = {"rows": "data.hits", "map": {"symbol": "stock.code"}, "constants": {"direction": "bullish"}}
    tick, (request,) = poll_http(desk, Response(200, body), secret={"env": "RELAY"}, identity=["stock.code"], **mapping)
    assert (tick["signalsReceived"], request.headers["Authorization"]) == (1, f"Bearer {SECRET}")
    log = (desk.home / "state" / "audit.jsonl").read_text()
    assert SECRET not in log and "query-secret" not in log


@pytest.mark.parametrize(
    "response",
    [
        Response(500, []),
        Response(302, None, {"Location": "/x"}),
        Response(200, {"error": "x"}),
        Response(200, b"<html>"),
        Response(200, b""),
        Response(200, b" \n"),
        Raw(),
    ],
)
def test_a_failed_feed_is_never_no_signals(desk, response):
    for _ in range(2):
        assert "source http" in poll_http(desk, response, code=4)[0]["problems"][0]


@pytest.mark.parametrize(
    ("url", "variable"), [("https://a.example", "APCA_API_SECRET_KEY"), ("http://a.example", "MINE")]
)
def test_a_secret_may_not_be_another_services_or_travel_in_the_clear(desk, url, variable):
    desk.profile(sources=[{"type": "http", "url": url, "secret": {"env": variable}}])
    assert desk.run("validate", "--offline", code=2)["errors"][0]["path"] == "sources[0].secret"


def test_no_content_is_no_signals(desk):
    assert poll_http(desk, Response(204))[0]["signalsReceived"] == 0


class Screener(FakeMcp):
    def call_tool(self, name, arguments, *_):
        return tool_result({"results": [ROW]}) if arguments == {"name": "good"} else tool_error("no such screen")


@pytest.mark.parametrize(("screen", "code", "orders"), [("good", 0, 1), ("bad", 4, 0)])
def test_mcp_source(desk, screen, code, orders):
    with Screener() as server:
        desk.profile(sources=[{"type": "mcp", "url": server.url, "tool": "screen", "arguments": {"name": screen}}])
        desk.quote(AAPL=100)
        assert len(desk.run("intake", code=code)["orders"]) == orders


def test_a_token_given_with_its_scheme_is_hidden_when_echoed_alone(desk):
    token = "a-token-that-comes-with-its-scheme"
    desk.env["RELAY"] = f"Bearer {token}"
    with FakeMcp() as server:
        server.call_tool = lambda name, arguments: tool_error(f"{token} has expired")
        desk.profile(sources=[{"type": "mcp", "url": server.url, "tool": "screen", "secret": {"env": "RELAY"}}])
        assert "[secret] has expired" in desk.run("intake", code=4).out


def test_a_watchlist_gives_one_signal_a_symbol_each_day(desk):
    desk.profile(sources=[{"type": "watchlist", "symbols": ["aapl", "MSFT"]}], entry={"rules": []})
    counts = []
    for time in ("10:00", "15:00", "2026-03-03T09:30"):
        desk.at(time)
        counts.append(desk.run("intake")["signalsReceived"])
    assert counts == [2, 0, 2]


def test_sources_are_polled_side_by_side_and_a_hung_one_keeps_its_cursor():
    both_started, never = Barrier(2), Event()

    class Source:
        def __init__(self, name):
            self.name = name

        def poll(self, cursor, now):
            both_started.wait(10)
            never.wait(10 if self.name == "hung" else 0)
            return Poll(cursor={"at": 2})

    polls = ParallelSources([Source("hung"), Source("quick")], seconds_max=1).poll({"hung": {"at": 1}}, None)
    never.set()
    assert polls == {"hung": Poll(cursor={"at": 1}, failures=["no answer within 1 s"]), "quick": Poll(cursor={"at": 2})}
