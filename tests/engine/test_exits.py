import pytest

NO_EXITS = {"stopLossPct": None, "trailingStopPct": None, "takeProfitPct": None, "maxHoldDays": None}


def sales(desk):
    return [(trade["symbol"], trade["shares"], trade["exitPrice"], trade["rule"]) for trade in desk.trades()]


@pytest.mark.parametrize(
    ("rules", "holds", "fires", "rule"),
    [
        ({"stopLossPct": 5}, [95.01], 95, "stop-loss"),
        ({"trailingStopPct": 10}, [120, 108.01], 108, "trailing-stop"),
        ({"trailingStopPct": 10}, [95, 90.01], 90, "trailing-stop"),
        ({"trailingStopPct": 10, "trailActivationPct": 20}, [119, 80, 120], 108, "trailing-stop"),
        ({"takeProfitPct": 15}, [114.99], 115, "take-profit"),
        ({"stopLossPct": 5, "trailingStopPct": 1}, [100], 50, "stop-loss"),
    ],
)
def test_price_rules_fire_at_their_level(desk, rules, holds, fires, rule):
    desk.profile(exit=NO_EXITS | rules)
    desk.seed(AAPL=(10, 100))
    for price in holds:
        desk.manage(AAPL=price)
    assert desk.trades() == []
    desk.manage(AAPL=fires)
    assert sales(desk) == [("AAPL", "10", str(fires), rule)]


@pytest.mark.parametrize(
    ("rules", "price", "sold_by"),
    [
        ({"maxHoldDays": 2}, 100, ["max-hold"]),
        ({"breakevenDays": 2}, 99.99, ["breakeven"]),
        ({"breakevenDays": 2}, 100, []),
        ({"breakevenDays": 2, "breakevenMinMovePct": 3}, 102, ["breakeven"]),
    ],
)
def test_time_rules_count_from_the_fill(desk, rules, price, sold_by):
    desk.profile(exit=NO_EXITS | rules)
    desk.buy(AAPL=100)
    desk.at("2026-03-04T09:59")
    desk.manage(AAPL=price)
    assert desk.trades() == []
    desk.at("10:00")
    desk.manage(AAPL=price)
    assert [trade["rule"] for trade in desk.trades()] == sold_by


def test_partial_take_profit_sells_once(desk):
    desk.profile(exit={"partialTpPct": 5, "partialCloseFraction": 0.3})
    desk.seed(AAPL=(10, 100))
    for price in (105, 106, 115):
        desk.manage(AAPL=price)
    assert sales(desk) == [("AAPL", "3", "105", "partial-take-profit"), ("AAPL", "7", "115", "take-profit")]


def test_partial_is_done_when_rejected_but_not_when_it_expires(desk):
    desk.profile(execution="confirm", exit={"partialTpPct": 5})
    desk.seed(AAPL=(10, 100))
    first = desk.manage(AAPL=106)["proposals"][0]["id"]
    desk.wait(minutes=31)
    second = desk.manage(AAPL=106)["proposals"][0]["id"]
    assert second != first
    desk.run("reject", second)
    assert desk.manage(AAPL=106)["proposals"] == []


def test_source_exit_follows_only_the_source_that_led_in(desk):
    other = {"type": "file", "name": "other", "path": "other.csv"}
    desk.profile(exit={"followSourceExits": True}, sources=[*desk.settings["sources"], other])
    desk.write("other.csv", "symbol,direction\nAAPL,bearish\n")
    desk.buy(AAPL=100)
    desk.write("other.csv", "symbol,direction,n\nAAPL,bearish,2\n")
    desk.run("intake")
    assert desk.manage(AAPL=100)["orders"] == []
    desk.signal("AAPL", "bearish")
    desk.run("intake")
    desk.manage(AAPL=100)
    assert sales(desk) == [("AAPL", "1", "100", "source-exit")]


def test_stop_proposed_at_94_and_confirmed_at_88_sells_at_88(desk):
    desk.profile(execution="confirm")
    desk.seed(AAPL=(10, 100))
    stop = desk.manage(AAPL=94)["proposals"][0]
    desk.quote(AAPL=88)
    desk.run("confirm", stop["id"])
    assert sales(desk) == [("AAPL", "10", "88", "stop-loss")]


def test_stop_replaces_a_waiting_partial_in_the_same_tick(desk):
    desk.profile(execution="confirm", exit={"partialTpPct": 5})
    desk.seed(AAPL=(10, 100))
    partial = desk.manage(AAPL=106)["proposals"][0]
    desk.manage(AAPL=80)
    assert [(each["rule"], each["shares"]) for each in desk.proposals()] == [("stop-loss", "10")]
    assert desk.run("confirm", partial["id"], code=3)["error"]["code"] == "already_superseded"


def test_rejecting_a_profit_does_not_silence_a_stop(desk):
    desk.profile(execution="confirm", exit={"rejectionCooldownMinutes": 60})
    desk.seed(AAPL=(10, 100))
    desk.run("reject", desk.manage(AAPL=116)["proposals"][0]["id"])
    assert desk.manage(AAPL=116)["proposals"] == []
    desk.run("reject", desk.manage(AAPL=90)["proposals"][0]["id"])
    assert desk.manage(AAPL=90)["proposals"] == []
    desk.wait(minutes=60)
    assert desk.manage(AAPL=90)["proposals"][0]["rule"] == "stop-loss"


@pytest.mark.parametrize("bad", [{}, {"AAPL": 0}, {"AAPL": None}, {"AAPL": float("nan")}, {"AAPL": "n/a"}])
def test_one_bad_quote_leaves_the_others_protected(desk, bad):
    desk.seed(AAPL=(1, 100), MSFT=(1, 100), NVDA=(1, 100))
    desk.manage(AAPL=104, MSFT=100, NVDA=100)
    tick = desk.manage(code=4, MSFT=50, NVDA=100, **bad)
    held = desk.positions()
    assert "AAPL is unprotected" in tick["problems"][0]
    assert (list(held), held["AAPL"]["highWaterMark"], held["AAPL"]["unprotected"]) == (["AAPL", "NVDA"], "104", True)
    desk.manage(AAPL=103, NVDA=100)
    assert desk.run("status")["alerts"] == []


def test_prices_outside_the_session_do_not_count(desk):
    desk.seed(AAPL=(10, 100))
    for time, price in (("15:59", 100), ("18:30", 91), ("19:00", 112), ("2026-03-03T09:30", 99)):
        desk.at(time)
        desk.manage(AAPL=price)
    assert (desk.trades(), desk.positions()["AAPL"]["highWaterMark"]) == ([], "100")


def test_a_print_from_just_before_the_open_does_not_fire(desk):
    desk.seed(AAPL=(10, 100))
    desk.at("09:29")
    desk.quote(AAPL=80)
    desk.at("09:30")
    assert desk.run("manage", code=4)["orders"] == []


@pytest.mark.parametrize("spoil", ['{"caps": {"maxDailyLos": 5}}', "", None, "second file"])
def test_exits_go_on_under_the_last_valid_profile(desk, spoil):
    desk.seed(AAPL=(10, 100))
    desk.manage(AAPL=100)
    if spoil is None:
        (desk.home / "cortex.json").unlink()
    else:
        desk.write("cortex.yaml" if spoil == "second file" else "cortex.json", spoil)
    desk.manage(code=4, AAPL=90)
    desk.run("intake", code=2)
    assert sales(desk) == [("AAPL", "10", "90", "stop-loss")]
    assert len(desk.events("alert_raised")) == 1


def test_a_confirmed_sale_waits_for_the_open_and_never_expires(desk):
    desk.seed(AAPL=(10, 100))
    desk.manage(AAPL=100)
    desk.at("18:00")
    assert desk.run("close", "AAPL")["waiting"][0]["expiresAt"] is None
    desk.at("2026-03-03T09:31")
    desk.manage(AAPL=101)
    assert sales(desk) == [("AAPL", "10", "101", "manual")]


def test_only_a_halt_of_all_orders_holds_a_stop(desk):
    desk.seed(AAPL=(10, 100), MSFT=(10, 100))
    desk.run("halt")
    desk.manage(AAPL=90, MSFT=100)
    desk.run("halt", "--all")
    desk.manage(code=4, MSFT=90)
    desk.run("close", "MSFT", code=3)
    assert list(desk.positions()) == ["MSFT"]
    desk.run("resume")
    desk.manage(MSFT=90)
    assert desk.positions() == {}


def test_execution_off_overrides_automatic_exits(desk):
    desk.profile(execution="off", exit={"execution": "auto"})
    desk.seed(AAPL=(10, 100))
    stop = desk.manage(AAPL=90)["proposals"][0]
    assert desk.run("confirm", stop["id"], code=3)["error"]["code"] == "execution_off"
    assert desk.orders() == []


def test_a_split_is_no_crash(desk):
    desk.seed(AAPL=(4, 400))
    desk.manage(AAPL=440)
    desk.manage(AAPL=420)
    desk.profile(exit={"trailingStopPct": 10})
    desk.run("split", "AAPL", "4:1")
    desk.run("split", "AAPL", "4:1", code=3)
    desk.manage(AAPL=101)
    held = desk.positions()["AAPL"]
    assert (held["shares"], held["costBasis"], held["highWaterMark"], desk.trades()) == ("16", "100", "110", [])
    desk.run("close", "--all")
    assert desk.trades()[0]["pnl"] == "16"
    assert desk.run("audit", "--verify")["ok"]


def test_a_split_recorded_after_the_new_price_was_seen_withdraws_the_false_stop(desk):
    desk.profile(execution="confirm", caps={"maxDailyLoss": None})
    desk.seed(AAPL=(4, 400))
    desk.manage(AAPL=404)
    desk.manage(AAPL=101)
    desk.run("split", "AAPL", "4:1")
    assert (desk.proposals(), desk.run("status")["dayPnl"]) == ([], "0")


@pytest.mark.parametrize(("dated", "rules"), [("2026-03-02T17:00", ["source-exit"]), ("2026-03-01T17:00", [])])
def test_a_source_that_turned_overnight_exits_though_its_signal_is_stale(desk, dated, rules):
    desk.profile(exit={"followSourceExits": True})
    desk.buy(AAPL=100)
    desk.signal("AAPL", "bearish", timestamp=dated)
    desk.at("2026-03-03T09:31")
    desk.run("intake")
    desk.manage(AAPL=100)
    assert [each["rule"] for each in desk.trades()] == rules
