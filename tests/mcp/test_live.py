"""What an MCP client can and cannot do to a live book. Its calls are `cortex call` under its own name."""

from tests.capabilities.strategy.test_profile_edit import call, save


def test_setting_auto_and_removing_every_cap_buys_nothing_until_a_person_arms(live):
    live.arm(execution="confirm")
    live.env["CORTEX_ACTOR"] = "mcp:tester"
    save(live, {"execution": "auto", "caps.maxOpenPositions": None}, confirmAuto=True)
    live.buy(AAPL=100)
    assert (call(live, "arm", 3, yes=True)["error"]["code"], live.sent()) == ("not_over_mcp", [])


def test_a_live_buy_is_confirmed_only_if_the_armed_profile_allows_it(live):
    live.arm(execution="confirm")
    proposal = live.buy(AAPL=100)["proposals"][0]["id"]
    live.env["CORTEX_ACTOR"] = "mcp:tester"
    assert call(live, "confirm", 3, id=proposal)["error"]["code"] == "live_confirm_not_allowed"
    live.profile(mcp={"allowLiveConfirm": True})
    call(live, "confirm", 3, id=proposal)
    live.env["CORTEX_ACTOR"] = ""
    live.arm()
    live.env["CORTEX_ACTOR"] = "mcp:tester"
    call(live, "confirm", id=proposal)
    assert live.sent() == [("buy", 10)]
