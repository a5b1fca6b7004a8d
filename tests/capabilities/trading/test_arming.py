import pytest


def test_an_unarmed_book_sends_nothing(live):
    live.profile(exit={"adoptExternal": True})
    live.exchange.hold("MSFT", 3, 200)
    live.buy(AAPL=100)
    stop = live.manage(code=4, MSFT=100)["proposals"][0]
    assert live.run("confirm", stop["id"], code=3)["error"]["code"] == "not_armed"
    assert live.sent() == []


def test_monitor_only_shows_the_account_and_sends_nothing(live):
    live.arm(execution="off", exit={"adoptExternal": True})
    live.exchange.hold("MSFT", 3, 200)
    live.manage(MSFT=100)
    assert (live.shares(), live.proposals()[0]["rule"], live.sent()) == ({"MSFT": "3"}, "stop-loss", [])


def test_arm_shows_what_it_would_sell_and_needs_a_yes(live):
    live.profile(exit={"adoptExternal": True})
    live.exchange.hold("MSFT", 3, 200)
    live.quote(MSFT=100)
    live.wait(hours=10)
    live.run("arm", code=2)
    shown = live.run("arm", code=3, stdin="no\n").err
    assert all(part in shown for part in ("****", "maxOpenPositions 5", "Would sell at once: 3 MSFT"))
    assert live.run("status")["armed"] is False
    live.run("arm", stdin="yes\n")
    assert (live.run("status")["armed"], live.sent()) == (True, [])


@pytest.mark.parametrize("edit", [{"exit": {"stopLossPct": 50, "trailingStopPct": None}}, {"mode": "paper"}, None])
def test_after_an_edit_buys_stop_and_exits_keep_the_armed_profile(holding, edit):
    holding.profile(**edit) if edit else holding.write("cortex.json", "{}")
    assert holding.buy(MSFT=10)["orders"] == []
    holding.manage(AAPL=94)
    assert holding.sent() == [("buy", 10), ("sell", 10)]


def test_arming_again_accepts_the_edit(holding):
    holding.profile(sizing={"value": 2})
    holding.buy(MSFT=10)
    holding.arm()
    assert holding.run("intake")["orders"][0]["shares"] == "2"


def test_execution_off_applies_at_once_and_survives_a_typo(holding):
    holding.profile(execution="off")
    holding.manage(AAPL=90)
    holding.profile(typo=1)
    holding.manage(code=4, AAPL=90)
    assert holding.sent("sell") == []


def test_disarm_holds_stops_and_returns_to_the_paper_book(holding):
    holding.run("disarm")
    holding.manage(code=4, AAPL=90)
    holding.profile(mode="paper")
    assert (holding.sent("sell"), holding.shares()) == ([], {})


def test_halt_needs_no_broker(holding):
    holding.exchange.calls.clear()
    holding.run("halt", "--all")
    assert (holding.run("status")["halted"]["allOrders"], holding.exchange.calls.total()) == (True, 0)
