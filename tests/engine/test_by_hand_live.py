"""Trading by hand on both brokers, through their loopback servers."""

import shutil

import pytest

from cortex_cli.adapters.common.clock import SystemClock
from tests.support.protection import on_alpaca, unprotected


@pytest.fixture
def covered(live):
    """10 AAPL bought by hand at 100, under a stop at the broker at 95."""
    live.arm(exit={"brokerStop": True, "stopLossPct": 5, "trailingStopPct": None})
    live.quote(AAPL=100, MSFT=50)
    live.run("buy", "AAPL", "--shares", 10)
    yield live
    assert live.run("audit", "--verify")["ok"]


def at_the_broker(live):
    orders = live.exchange.open_orders()
    return sorted((each.type, float(each.shares), float(each.stop_price or each.limit_price)) for each in orders)


def test_the_brokers_stop_follows_set_and_a_part_sale(covered):
    for words, stop in [(("--stop", "95.05"), 95.05), (("--stop", 90), 90), (("--clear",), 95)]:
        assert covered.run("set", "AAPL", *words)["warnings"] == []
        assert at_the_broker(covered) == [("stop", 10, stop)]
    covered.run("sell", "AAPL", "--shares", 4)
    assert (at_the_broker(covered), covered.exchange.shares("AAPL")) == ([("stop", 6, 95)], 6)


def test_after_the_close_the_brokers_stop_stays_and_set_says_so(covered):
    covered.wait(hours=8)
    assert "still at $95.00" in covered.run("set", "AAPL", "--stop", 97)["warnings"][0]
    covered.wait(hours=16)
    covered.manage(AAPL=100)
    assert at_the_broker(covered) == [("stop", 10, 97)]


def test_a_limit_sale_leaves_the_stop_on_the_rest_and_gives_its_shares_back(covered):
    result = covered.run("sell", "AAPL", "--shares", 4, "--limit", 110)
    assert "the 4 AAPL at a limit" in result["warnings"][0]
    covered.manage(AAPL=100)
    assert at_the_broker(covered) == [("limit", 4, 110), ("stop", 6, 95)]
    orders = {bool(each["limitPrice"]): each["id"] for each in covered.run("orders", "--open")["orders"]}
    assert covered.run("orders", "cancel", orders[False], code=3)["error"]["code"] == "not_cancellable"
    covered.run("orders", "cancel", orders[True])
    assert at_the_broker(covered) == [("stop", 10, 95)]


def test_a_limit_sale_does_not_hide_that_the_rest_has_no_stop(covered):
    covered.run("sell", "AAPL", "--shares", 4, "--limit", 110)
    next(each for each in covered.exchange.open_orders() if each.stop_price).status = "cancelled"
    covered.exchange.on_place = "reject"
    covered.manage(AAPL=100, code=4)
    assert not covered.run("status")["protection"]["ok"]


@pytest.mark.parametrize("shares", [4, 10])
def test_a_due_stop_sells_the_shares_of_a_limit_in_the_same_tick(covered, shares):
    covered.run("sell", "AAPL", "--shares", shares, "--limit", 110)
    covered.manage(AAPL=94)
    assert (at_the_broker(covered), covered.exchange.shares("AAPL")) == ([], 0)


def test_a_limit_that_is_slow_to_cancel_holds_up_only_its_own_shares(holding):
    order = holding.run("sell", "AAPL", "--shares", 4, "--limit", 110)["orders"][0]["id"]
    holding.exchange.on_cancel = "ignore"
    assert "may still fill" in holding.run("orders", "cancel", order, code=4)["problems"][0]
    holding.manage(AAPL=94, code=4)
    assert holding.exchange.shares("AAPL") == 4
    holding.exchange.on_cancel = "cancel"
    holding.manage(AAPL=94)
    assert holding.exchange.shares("AAPL") == 0


def test_a_limit_that_fills_as_it_is_cancelled_is_not_sold_again(holding):
    holding.run("sell", "AAPL", "--shares", 4, "--limit", 110)
    holding.exchange.on_cancel = "fill"
    holding.manage(AAPL=94)
    assert holding.sent("sell") == [("sell", 4), ("sell", 6)]


def test_a_limit_buy_is_cancelled_by_its_owner_and_by_a_halt(covered):
    order = covered.run("buy", "MSFT", "--limit", 48)["orders"][0]["id"]
    covered.run("orders", "cancel", order)
    covered.run("buy", "MSFT", "--limit", 47)
    assert at_the_broker(covered) == [("limit", 10, 47), ("stop", 10, 95)]
    covered.run("halt", "--until", "15:00")
    assert at_the_broker(covered) == [("stop", 10, 95)]


@pytest.mark.parametrize("tick_between", [False, True])
def test_a_sale_that_is_repeated_after_a_lost_reply_is_not_doubled(holding, tick_between):
    holding.exchange.fail("place", "drop_after")
    outage = holding.exchange.refuse("orders", 500, "down")
    holding.run("sell", "AAPL", "--shares", 3, code=4)
    assert holding.run("sell", "AAPL", "--shares", 3, code=3)["error"]["code"] == "already_selling"
    outage.end()
    if tick_between:
        holding.manage(AAPL=100)
    assert holding.run("sell", "AAPL", "--shares", 3, code=3)["error"]["code"] == "repeated"
    assert holding.exchange.shares("AAPL") == 7
    holding.wait(minutes=5)
    holding.run("sell", "AAPL", "--shares", 3)
    assert holding.exchange.shares("AAPL") == 4


def test_a_limit_for_a_fractional_position_is_what_the_broker_takes(live):
    live.arm()
    live.quote(AAPL=100)
    live.run("buy", "AAPL", "--shares", "2.5")
    live.run("sell", "AAPL", "--limit", 110)
    assert at_the_broker(live) == [("limit", 2.5 if live.settings["liveBroker"] == "alpaca" else 2, 110)]
    live.manage(AAPL=100)


def test_nothing_is_sent_by_hand_while_disarmed(holding):
    order = holding.run("sell", "AAPL", "--shares", 4, "--limit", 110)["orders"][0]["id"]
    holding.run("disarm")
    holding.quote(MSFT=50)
    for words in [("buy", "MSFT"), ("sell", "AAPL", "--shares", 1), ("orders", "cancel", order)]:
        assert holding.run(*words, code=3)["error"]["code"] == "not_armed"
    assert (len(holding.sent()), at_the_broker(holding)) == (2, [("limit", 4, 110)])


def test_a_set_stop_guards_a_holding_that_has_no_cost(live):
    live.exchange.hold("AAPL", 10, None)
    live.quote(AAPL=100)
    live.arm()
    live.run("adopt", "AAPL")
    live.run("set", "AAPL", "--stop", 90)
    live.manage(AAPL=90, code=None)
    assert live.exchange.shares("AAPL") == 0


def test_a_restored_backup_meets_its_sales_by_hand_and_sells_no_more(holding, tmp_path):
    state = holding.home / "state"
    shutil.copytree(state, tmp_path / "backup")
    holding.run("sell", "AAPL", "--shares", 2)
    holding.run("sell", "AAPL", "--limit", 110)
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "backup", state)
    for _ in range(2):
        holding.manage(AAPL=100)
    assert (holding.exchange.shares("AAPL"), at_the_broker(holding)) == (8, [("limit", 8, 110)])
    holding.manage(AAPL=94)
    assert holding.exchange.shares("AAPL") == 0


def test_a_part_sale_waits_for_a_quote_and_set_says_that_its_price_is_old(holding):
    holding.wait(days=1)
    outage = holding.exchange.refuse("quotes", 500, "down")
    holding.exchange.marks["AAPL"] = None
    assert len(holding.run("sell", "AAPL", "--shares", 3)["waiting"]) == 1
    assert "the last price is from 2026-03-02" in holding.run("set", "AAPL", "--stop", 94)["warnings"][0]
    outage.end()
    holding.manage(AAPL=100)
    assert holding.exchange.shares("AAPL") == 7


def test_a_limit_buy_that_adds_leaves_the_stop_resting_until_its_price_comes(live):
    strategy = {"name": "one", "universe": ["KO"], "maxBuys": 2, "exit": {"stopLossPct": 5}}
    live.arm(exit={"brokerStop": True}, strategies=[strategy])
    live.quote(AAPL=100)
    live.run("buy", "AAPL", "--strategy", "one", "--stop", 90)
    (waiting,) = live.run("buy", "AAPL", "--limit", 97)["waiting"]
    assert live.run("buy", "AAPL", "--limit", 97, code=3)["error"]["code"] == "open_proposal"
    live.run("orders", "cancel", waiting["id"])
    live.run("buy", "AAPL", "--limit", 96, "--shares", 5)
    live.manage(AAPL=97)
    assert at_the_broker(live) == [("stop", 10, 90)]
    live.manage(AAPL=96)
    assert at_the_broker(live) == [("stop", 15, 90)]


@pytest.mark.parametrize("shares", [4, 10])
def test_a_limit_that_ends_at_the_close_says_that_its_shares_have_no_stop_overnight(covered, shares):
    covered.run("sell", "AAPL", "--shares", shares, "--limit", 110)
    covered.wait(hours=6, minutes=1)
    covered.exchange.end_day()
    covered.run("manage")
    (alert,) = covered.events("alert_raised")
    assert f"no stop rests at the broker for {shares} AAPL until" in alert["message"]
    covered.wait(hours=18)
    covered.manage(AAPL=100)
    assert at_the_broker(covered) == [("stop", 10, 95)] and not covered.run("status")["alerts"]


@on_alpaca
def test_a_sale_that_fills_on_other_terms_does_not_exit_as_refused(holding):
    holding.exchange.by_hand("buy", "AAPL", 1, limit=50)
    holding.run("sell", "AAPL", "--shares", 3)
    assert holding.exchange.shares("AAPL") == 7


@pytest.mark.parametrize(("status", "times", "code"), [(429, 1, 0), (400, 9, 4)])
def test_a_buy_that_fills_does_not_exit_as_refused_because_its_stop_was(covered, status, times, code):
    covered.exchange.refuse("place", status, "no", type="stop", times=times)
    covered.run("buy", "MSFT", code=code)
    assert covered.exchange.shares("MSFT") == 10


def test_a_refused_sale_that_is_tried_again_exits_4_and_fails_no_other_request(holding):
    holding.quote(MSFT=50)
    holding.exchange.refuse("place", 400, "trading halt", symbol="AAPL")
    assert holding.run("sell", "AAPL", "--shares", 3, code=4)["waiting"]
    holding.run("buy", "MSFT", code=4)
    assert holding.exchange.shares("MSFT") == 10


def test_a_refused_limit_is_no_fault_of_protection(covered):
    covered.exchange.refuse("place", 400, "too far from the market", type="limit")
    covered.run("sell", "AAPL", "--limit", 900, code=3)
    assert (at_the_broker(covered), unprotected(covered)) == ([("stop", 10, 95)], set())


def refuse_a_part_sale_until_it_pauses(desk):
    fault = desk.exchange.refuse("place", 400, "trading halt", type="market")
    desk.run("sell", "AAPL", "--shares", 3, code=None)
    desk.wait(minutes=5)
    desk.manage(AAPL=100, code=4)
    fault.end()


def test_a_stop_does_not_wait_out_the_refusal_of_another_sale(holding):
    refuse_a_part_sale_until_it_pauses(holding)
    holding.manage(AAPL=90)
    assert holding.exchange.shares("AAPL") == 0


def test_close_does_not_wait_out_a_refusal_behind_a_resting_stop(covered, monkeypatch):
    refuse_a_part_sale_until_it_pauses(covered)
    monkeypatch.setattr(SystemClock, "sleep", lambda clock, seconds: covered.wait(seconds=1))
    covered.run("close", "AAPL")
    assert covered.exchange.shares("AAPL") == 0


def test_a_limit_does_not_hold_up_a_stop_while_orders_cannot_be_read(holding):
    holding.run("sell", "AAPL", "--shares", 4, "--limit", 110)
    holding.exchange.refuse("orders", 500, "down")
    holding.wait(minutes=1)
    holding.manage(AAPL=90, code=4)
    assert holding.exchange.shares("AAPL") == 0


def test_a_working_part_sale_does_not_hide_that_the_rest_has_no_stop(covered):
    covered.exchange.on_place = "rest"
    fault = covered.exchange.refuse("place", 429, "slow down", type="stop")
    covered.run("sell", "AAPL", "--shares", 3, code=None)
    assert unprotected(covered) == {"AAPL"}
    fault.end()
    covered.manage(AAPL=100)
    assert covered.exchange.covered("AAPL") == 7
