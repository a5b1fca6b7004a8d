"""Signals that state their own order."""

import json

import pytest

HOOK = {"type": "file", "name": "inbox", "path": "inbox/", "orderFields": True}


@pytest.fixture
def hook(desk):
    desk.profile(sources=[HOOK], caps={"maxSharesPerOrder": 50, "maxDollarsPerPosition": None, "maxDailyLoss": None})
    desk.profile(exit={"stopLossPct": 20, "trailingStopPct": None, "takeProfitPct": 50})
    return desk


def send(desk, price=100, **fields):
    desk.quote(AAPL=price)
    with (desk.home / "inbox" / "hook.jsonl").open("a") as file:
        file.write(json.dumps({"ticker": "AAPL", "action": "buy"} | fields) + "\n")
    return desk.run("intake")


@pytest.mark.parametrize(
    ("fields", "shares"),
    [
        ({}, "1"),
        ({"shares": 3, "price": 7, "limitPrice": None, "stopPrice": ""}, "3"),
        ({"dollars": "$250.00"}, "2.5"),
        ({"quantity": "4", "orderType": "market", "timeInForce": "gtc", "sentiment": "bullish"}, "4"),
        ({"quantity": 500, "quantityType": "dollar_amount"}, "5"),
        ({"quantity": 6, "quantityType": "percent_of_equity"}, "6"),
        ({"quantity": 35, "quantityType": "risk_dollar_amount", "stopLoss": {"amount": 5}}, "7"),
        ({"quantity": 0.4, "quantityType": "risk_percent", "stopLoss": {"type": "stop", "stopPrice": 95}}, "8"),
        ({"strategy": {"order_contracts": "9", "market_position": "long"}}, "9"),
        ({"contracts": 12, "prev_market_position": "short", "market_position": "long", "position_size": 2}, "2"),
    ],
)
def test_sizes(hook, fields, shares):
    assert send(hook, **fields)["warnings"] == []
    assert hook.shares() == {"AAPL": shares}


@pytest.mark.parametrize(
    "fields",
    [
        {"stopPrice": 97, "targetPrice": "104"},
        {"stopLoss": {"percent": "3%"}, "takeProfit": {"percent": 4}},
        {"stopLoss": {"amount": 3}, "takeProfit": {"limitPrice": 104}},
        {"stop_loss": {"stop_price": 97}, "take_profit": {"amount": 4}},
    ],
)
@pytest.mark.parametrize(("near", "level", "rule"), [(97.01, 97, "stop-loss"), (103.99, 104, "take-profit")])
def test_stops_and_targets(hook, fields, near, level, rule):
    send(hook, **fields)
    hook.manage(AAPL=near)
    assert hook.trades() == []
    hook.manage(AAPL=level)
    assert [trade["rule"] for trade in hook.trades()] == [rule]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        *(({"shares": bad}, "`shares`") for bad in (0, -1, True, "ten", "5%", "$500", "{{contracts}}", "#N/A")),
        ({"stopPrice": "NaN"}, "`stopPrice`"),
        ({"takeProfit": [{"limitPrice": 110}]}, "`takeProfit`"),
        ({"shares": 1, "dollars": 100}, "both"),
        ({"qty": 1, "quantity": 2}, "`qty`"),
        ({"quantityType": "dollar_amount"}, "no `quantity`"),
        ({"shares": 5, "quantityType": "dollar_amount"}, "does not go with"),
        ({"quantity": 5, "quantityType": "percent_of_position"}, "cannot follow"),
        ({"quantity": 1, "quantityType": "risk_percent"}, "no stop"),
        ({"orderType": "stop", "stopPrice": 99}, "`orderType`"),
        ({"type": "stop_limit", "stop_price": 99, "limit_price": 101}, "`type`"),
        ({"orderType": "limit", "price": 99}, "no `limitPrice`"),
        ({"orderType": "market", "limitPrice": 99}, "a `limitPrice`"),
        ({"limitPrice": 99, "timeInForce": "gtc"}, "day orders"),
        ({"stopPrice": 101}, "not below"),
        ({"limitPrice": 95, "stopPrice": 96}, "not below"),
        ({"targetPrice": 99}, "not above"),
        ({"stopLoss": {"percent": 100}}, "no stop above"),
        ({"stopLoss": {"type": "trailing_stop", "trailPercent": 2}}, "cannot follow"),
        ({"stopLoss": {"type": "stop_limit", "stopPrice": 95}}, "plain `stop`"),
        ({"stopLoss": 5}, "no stated unit"),
        ({"delay": 60}, "cannot follow"),
        ({"action": "bullish", "optionType": "call"}, "cannot follow"),
        ({"sentiment": "flat"}, "covers a short"),
        ({"strategy": {"position_size": -3}}, "covers a short"),
        ({"contracts": 4, "prev_market_position": "short", "market_position": "long"}, "`position_size`"),
    ],
)
def test_a_doubtful_order_is_skipped(hook, fields, named):
    send(hook, **fields)
    (skip,) = hook.events("entry_skipped")
    assert named in skip["message"]
    assert hook.orders() == []


def test_a_cap_refuses_a_signals_size(hook):
    send(hook, shares=51)
    assert [each["reason"] for each in hook.events("order_refused")] == ["maxSharesPerOrder"]


def test_a_csv_column_can_be_mapped_to_an_order_field(hook):
    hook.profile(sources=[HOOK | {"map": {"fields": {"stopPrice": "SL"}}}])
    hook.write("inbox/picks.csv", "Ticker,Side,Qty,Limit Price,SL\nAAPL,buy,2,,97\n")
    hook.quote(AAPL=100)
    hook.run("intake")
    hook.manage(AAPL=97)
    assert [trade["shares"] for trade in hook.trades()] == ["2"]


def test_exit_is_bearish(hook):
    hook.profile(exit={"followSourceExits": True})
    send(hook, shares=3)
    send(hook, action="exit", quantity=1)
    hook.manage(AAPL=100)
    assert [(trade["shares"], trade["rule"]) for trade in hook.trades()] == [("3", "source-exit")]


def test_without_the_key_a_warning_names_them_and_turning_it_on_buys_nothing_again(desk):
    desk.profile(entry={"reentryCooldownMinutes": None})
    (warning,) = send(desk, shares=3, stopLoss={"percent": 1}, targetPrice="NaN", score=2)["warnings"]
    assert "source inbox: the order fields `shares`, `stopLoss.percent` are not followed" in warning
    assert desk.shares() == {"AAPL": "1"}
    desk.profile(sources=[HOOK])
    assert desk.run("intake")["signalsReceived"] == 0


def test_a_strategy_on_a_source_follows_them_too(hook):
    hook.profile(entry={"rules": []}, strategies=[{"name": "hooked", "source": "inbox"}])
    send(hook, shares=3, stopPrice=98)
    hook.manage(AAPL=98)
    assert [(trade["shares"], trade["strategy"]) for trade in hook.trades()] == [("3", "hooked")]


def test_a_limit_rests_past_the_proposals_life_and_its_exits_count_from_it(hook):
    send(hook, shares=2, limitPrice=90, stopLoss={"percent": 2}, takeProfit={"percent": 5})
    hook.at("15:00")
    hook.manage(AAPL=91)
    assert hook.shares() == {}
    hook.manage(AAPL=90)
    hook.manage(AAPL=94.5)
    assert [(trade["entryPrice"], trade["rule"]) for trade in hook.trades()] == [("90", "take-profit")]
    hook.run("audit", "--verify")


@pytest.mark.parametrize("end", [lambda desk: desk.run("halt"), lambda desk: desk.at("2026-03-03T09:30")])
def test_a_halt_or_the_close_ends_a_resting_limit(hook, end):
    send(hook, limitPrice=90)
    end(hook)
    hook.manage(AAPL=89)
    assert (hook.shares(), [order["status"] for order in hook.orders()]) == ({}, ["cancelled"])


def test_a_limit_rests_at_the_broker_until_it_fills(live):
    live.arm(sources=[HOOK], exit={"brokerStop": True})
    send(live, shares=2, limitPrice=95.129, stopPrice=94)
    live.wait(hours=2)
    live.manage(AAPL=96)
    assert live.shares() == {}
    live.manage(AAPL=95)
    assert live.sent() == [("buy", 2), ("sell", 2)]
    assert [(each["limitPrice"], each["stopPrice"]) for each in live.events("order_intended")] == [
        ("95.12", None),
        (None, "94"),
    ]


def test_a_halt_cancels_the_limit_at_the_broker(live):
    live.arm(sources=[HOOK])
    send(live, shares=2, limitPrice=95)
    live.run("halt")
    live.manage(AAPL=94)
    assert (live.shares(), [order["status"] for order in live.orders()]) == ({}, ["cancelled"])


def test_a_limit_in_dollars_is_an_order_that_the_broker_takes(live):
    live.arm(sources=[HOOK])
    send(live, dollars=250, limitPrice=95)
    live.manage(AAPL=95)
    assert list(live.shares()) == ["AAPL"]
