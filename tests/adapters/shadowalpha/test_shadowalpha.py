import json
from contextlib import closing
from datetime import date

import pytest

from cortex_cli.adapters.shadowalpha.live import LiveTransport
from cortex_cli.adapters.shadowalpha.prices import ShadowAlphaPrices
from cortex_cli.app.home import Home
from cortex_cli.domain.fields import SYMBOL_FIELDS
from cortex_cli.profile.catalog import FEED_FIELDS
from tests.support.fake_mcp import Reply, tool_error, tool_result, tool_text
from tests.support.fake_shadowalpha import TOKEN, FakeShadowAlpha, idea, prediction, trade

IDEAS, PREDICTIONS, PORTFOLIO = "shadowalpha", "shadowalpha-predictions", "shadowalpha-portfolio"
EXPECTED = {
    IDEAS: {
        "opp": 80, "buzz": 3.5, "sector": "Energy", "spikeRatio": 4, "bullishCount": 9, "bearishCount": 2,
        "avgConfidence": 0.7, "analystRating": 58, "recent3dSources": 6, "dayPct": 1.5, "buyZone": True,
        "isNewEntrant": False,
    },
    PREDICTIONS: {
        "analystHandle": "steady", "specificityTier": 2, "hasTargetPrice": True, "targetPrice": 60, "entryPrice": 50,
        "analystRatingScore": 61, "analystBlendedWinRate": 64,
    },
    PORTFOLIO: {
        "portfolioId": 7, "portfolioName": "Example", "entryPrice": 50, "quantity": 12, "upstreamStatus": "open",
        "portfolioWinRatePct": 60, "portfolioReturnPct": 12,
    },
}  # fmt: skip
PER_SYMBOL = {
    "conviction.bullPoints": 3, "conviction.bearPoints": 1, "conviction.consensusCount": 11,
    "conviction.avgShadowScore": 52, "conviction.avgConfidence": 0.6, "conviction.buyZoneActive": False,
    "predictions.count": 3, "predictions.bullishPct": 66.67, "predictions.avgConfidence": 0.7,
    "predictions.avgLivePnlPct": 1,
}  # fmt: skip


@pytest.fixture
def server(desk):
    with FakeShadowAlpha() as fake:
        desk.env["SHADOWALPHA_MCP_TOKEN"] = TOKEN
        desk.profile(execution="confirm", enrichment={"shadowalpha": {"transport": "live", "url": fake.url}})
        desk.quote(ACME=50, BOLT=20)
        yield fake


def follow(desk, server, kind, equal=None, **keys):
    keys = ({"portfolios": ["Example"]} if kind == PORTFOLIO else {}) | keys
    constraints = [{"field": field, "op": "==", "value": value} for field, value in (equal or {}).items()]
    source = {"type": kind, "transport": "live", "url": server.url, **keys}
    desk.profile(sources=[source], entry={"rules": [{"source": kind, "constraints": constraints}]})


def proposed(desk):
    return sorted(each["symbol"] for each in desk.proposals())


def received(desk):
    return [(each["symbol"], each["direction"]) for each in desk.events("signal_received")]


@pytest.mark.parametrize("kind", EXPECTED)
def test_every_field_can_gate_a_rule(desk, server, kind):
    assert set(EXPECTED[kind]) == {each.name for each in FEED_FIELDS[kind]}
    assert set(PER_SYMBOL) == {each.name for each in SYMBOL_FIELDS if not each.name.startswith("ta.")}
    follow(desk, server, kind, EXPECTED[kind] | PER_SYMBOL)
    desk.run("intake")
    server.ideas = [idea(), idea("BOLT", buzz=1)]
    server.predictions = [prediction(1), prediction(2, "BOLT", specificity_tier=1)]
    server.trades = [trade(1), trade(2, "BOLT", quantity=1)]
    desk.run("intake")
    assert proposed(desk) == ["ACME"]


def test_cursors_skip_history_and_survive_ticks_and_failures(desk, server):
    server.trades = [trade(500)]
    follow(desk, server, PORTFOLIO, portfolios=["Exampel", "Example"])
    assert "Did you mean `Example`?" in desk.run("intake", code=4).out
    follow(desk, server, PORTFOLIO)
    ahead = trade(501, "BOLT", entry_date="2026-03-02T15:05:00+00:00")
    server.trades += [ahead, trade(502, "BTC-USD"), trade(503, option_type="call")]
    server.faults["get_portfolio_signals"] = tool_error("down")
    desk.run("intake", code=4)
    server.faults.clear()
    desk.run("intake")
    desk.wait(minutes=2)
    server.trades[0] |= {"status": "closed", "exit_date": "2026-03-02T15:01:00+00:00"}
    desk.run("intake")
    desk.run("intake")
    assert received(desk) == [("BOLT", "bullish"), ("ACME", "bearish")]
    last = server.calls("get_portfolio_signals")[-1]
    assert (last["after_id"], last["exited_after"]) == (503, "2026-03-02T15:01:00+00:00")
    assert len(server.calls("list_portfolios")) == 1


def test_nan_is_absent_and_only_fresh_analysts_are_looked_up_once(desk, server):
    nan, old = float("nan"), prediction(1, channel_handle="old", post_timestamp="2026-03-01 10:00:00+00:00")
    server.predictions = [prediction(2, target_price=nan, confidence=nan), old]
    follow(desk, server, PREDICTIONS, {"hasTargetPrice": False, "strength": 0.5})
    desk.run("intake")
    server.predictions.insert(0, prediction(3, "BOLT", target_price=0, confidence=None))
    desk.run("intake")
    assert proposed(desk) == ["ACME", "BOLT"]
    assert server.calls("get_analyst") == [{"handle": "steady"}]


@pytest.mark.parametrize(("equal", "at_first"), [({}, ["ACME"]), ({"analystRatingScore": 61}, [])])
def test_a_failed_analyst_lookup_loses_nothing(desk, server, equal, at_first):
    server.predictions, server.faults = [prediction(1)], {"get_analyst": tool_error("down")}
    follow(desk, server, PREDICTIONS, equal)
    desk.run("intake", code=4)
    assert proposed(desk) == at_first
    server.faults.clear()
    desk.run("intake")
    assert proposed(desk) == ["ACME"]


def test_a_bad_row_is_reported_once_and_the_rest_go_on(desk, server):
    server.ideas = ["junk", idea("BOLT", opp="high"), idea()]
    follow(desk, server, IDEAS)
    assert "row 2" in desk.run("intake", code=4).out
    desk.run("intake")
    assert proposed(desk) == ["ACME"]


@pytest.mark.parametrize(
    "fault",
    [tool_error("down"), tool_text("<html>"), tool_result({"note": "x"}), tool_result({"error": "x"}), Reply(500)],
)
def test_a_failed_feed_is_a_failure(desk, server, fault):
    server.faults["get_stock_ideas"] = fault
    follow(desk, server, IDEAS)
    assert "get_stock_ideas failed" in desk.run("intake", code=4).out


def test_a_failed_enrichment_is_not_cached_as_a_value(desk, server):
    server.ideas, server.faults = [idea()], {"get_symbol_predictions": tool_error("down")}
    follow(desk, server, IDEAS, {"predictions.count": 3})
    desk.run("intake", code=4)
    server.faults.clear()
    desk.run("intake")
    assert proposed(desk) == ["ACME"]


def test_the_budget_is_shared_and_keeps_room_for_exits(desk, server):
    server.predictions = [prediction(n, channel_handle=f"a{n}", direction="bearish") for n in range(25)]
    follow(desk, server, PREDICTIONS)
    desk.profile(quoteSource="shadowalpha")
    desk.seed(BOLT=(1, 20))
    assert "budget" in desk.run("intake", code=4).out
    assert "budget" in desk.run("portfolios", code=1).out
    assert len(server.tool_calls) == 20
    desk.run("manage")
    assert server.tool_calls[20:] == [("get_price", {"symbol": "BOLT"})]
    desk.wait(seconds=61)
    desk.run("intake")
    assert len(server.calls("get_analyst")) == 25


@pytest.mark.parametrize("fault", [Reply(429, headers={"Retry-After": "45"}), tool_error("Rate limit exceeded")])
def test_throttling_pauses_calls(desk, server, fault):
    server.faults["get_stock_ideas"] = fault
    follow(desk, server, IDEAS)
    desk.run("intake", code=4)
    server.faults.clear()
    assert "throttling" in desk.run("intake", code=4).out
    assert len(server.tool_calls) == 1
    desk.wait(seconds=61)
    desk.run("intake")


def test_validate_names_a_cadence_that_would_do(desk, server):
    follow(desk, server, IDEAS)
    desk.profile(quoteSource="shadowalpha", cadence={"intakePollMs": 1000, "managementPollMs": 2000})
    assert "intakePollMs: 3000 and managementPollMs: 30000 would do" in desk.run("validate", code=2).out
    desk.profile(cadence={"intakePollMs": 3000, "managementPollMs": 30000})
    desk.run("validate")


def test_connect_verifies_before_saving(desk, server):
    follow(desk, server, PORTFOLIO)
    saved = desk.home / "state/credentials/shadowalpha.json"
    desk.env["SHADOWALPHA_MCP_TOKEN"] = "a-wrong-token"
    desk.run("connect", "shadowalpha", code=1)
    assert not saved.exists()
    desk.env["SHADOWALPHA_MCP_TOKEN"] = TOKEN
    desk.run("connect", "shadowalpha")
    desk.env.clear()
    listing = desk.run("portfolios")
    assert listing["transport"] == "live"
    assert [(each["name"], each["followed"]) for each in listing["portfolios"]] == [("Example", True)]


def test_portfolios_fall_back_to_the_fixture(desk):
    out = desk.text("portfolios").out
    assert "the fixture" in out
    assert "Momentum" in out


def test_bars_are_complete_and_oldest_first(desk, server):
    candle = {"open": 10, "high": 12, "low": 9, "close": 11}
    days = ("2026-03-02", "2026-02-27", "2026-02-25")
    server.candles = [candle | {"date": day} for day in days] + [candle | {"date": "2026-02-26", "low": None}]
    home = Home(desk.home, simulated_now=desk.now, env=desk.env)
    with closing(LiveTransport(server.url, home.credentials, home.store, home.clock, for_exits=True)) as transport:
        bars = ShadowAlphaPrices(transport, home.clock).bars(["ACME", "NOPE"], 5, date(2026, 3, 2))
    assert {symbol: [bar.day.day for bar in each] for symbol, each in bars.items()} == {"ACME": [25, 27]}


def test_a_copied_wire_reply_is_a_fixture(desk):
    desk.write("ideas.json", json.dumps({"ideas": [idea("BOLT", day_pct=float("nan"))]}))
    desk.profile(sources=[{"type": IDEAS}], paths={"signalsFixture": "ideas.json"})
    desk.buy(BOLT=20)
    assert desk.shares() == {"BOLT": "1"}


@pytest.mark.parametrize("profile", [{}, {"sources": [{"type": PREDICTIONS}]}])
def test_the_bundled_fixtures_give_a_proposal(desk, profile):
    desk.write("cortex.json", json.dumps(profile))
    desk.at("2027-06-15T11:00")
    desk.run("intake")
    assert [each["symbol"] for each in desk.run("proposals", "--all")["proposals"]] == ["ACME"]


def test_two_feeds_run_from_proposal_to_exit(desk):
    tests = (("type", "==", "consensus"), ("analystRating", ">=", 55), ("spikeRatio", ">=", 8))
    constraints = [{"field": field, "op": op, "value": value} for field, op, value in tests]
    desk.profile(
        execution="confirm",
        quoteSource="fixture",
        signalTtlMinutes=10,
        cadence={"intakePollMs": 5000, "managementPollMs": 2000},
        sources=[{"type": IDEAS}, {"type": PORTFOLIO, "portfolios": ["Momentum"]}],
        entry={"rules": [{"source": IDEAS, "constraints": constraints}, {"source": PORTFOLIO}]},
    )
    desk.run("intake")
    assert proposed(desk) == ["ACME", "BOLT"]
    for _ in range(6):
        for proposal in desk.proposals():
            desk.run("confirm", proposal["id"])
        desk.wait(seconds=2)
        desk.run("manage")
    assert sorted(each["symbol"] for each in desk.trades()) == ["ACME", "BOLT"]
