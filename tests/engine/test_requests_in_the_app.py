"""A request in Robinhood's app is found, withdrawn and seen to end, as an order is."""

from functools import partial

import pytest

from cortex_cli.engine import reading
from cortex_cli.engine.gate.sending import Sending
from tests.engine.test_amnesia import backup, removal
from tests.support.approvals import approve_all, ask_for_a_buy, asked, decline_all, ticks
from tests.support.fake_robinhood import TOOLS
from tests.support.protection import buys, closed, next_day, on_robinhood, resting, unprotected, verifies

pytestmark = on_robinhood


@pytest.fixture
def asking(live):
    live.server.needs_approval = True
    return live


def ask_for_a_stop(desk):
    desk.arm(exit={"brokerStop": True})
    desk.manage(code=4, AAPL=100)


@pytest.mark.parametrize("is_the_list_down", [False, True])
@pytest.mark.parametrize("first", [None, ("--shares", 4, "--limit", 120), ("--shares", 4)])
def test_a_due_stop_takes_the_place_of_a_request_in_the_tick_that_sees_it(beside, first, is_the_list_down):
    beside.run("sell", "AAPL", *first, code=None) if first else ask_for_a_stop(beside)
    if is_the_list_down:
        beside.exchange.refuse("orders", 500, "down")
    ticks(beside, 1, 90, code=None)
    assert asked(beside) == [("market", 10)]
    beside.exchange.heal()
    approve_all(beside)
    ticks(beside, 1, 90, code=0)
    assert (closed(beside), beside.exchange.shares("AAPL"), verifies(beside)) == ([("10", "90", "stop-loss")], 15, True)


def test_a_request_that_is_approved_just_before_its_decline_is_not_followed_by_another(beside, monkeypatch):
    ask_for_a_stop(beside)
    monkeypatch.setattr(beside.server, "decline_trade_approval", lambda _: approve_all(beside) and {})
    ticks(beside, 2, 90, code=None)
    assert (asked(beside), closed(beside), beside.exchange.shares("AAPL")) == ([], [("10", "90", "stop-loss")], 15)


def test_a_decline_that_has_no_effect_frees_no_shares(beside, monkeypatch):
    ask_for_a_stop(beside)
    monkeypatch.setattr(beside.server, "decline_trade_approval", lambda _: {})
    assert "approve it there" in ticks(beside, 2, 90).out
    assert asked(beside) == [("stop_market", 10)]


@pytest.mark.parametrize("cause", ["halt", "expiry", "cancel"])
def test_a_buy_that_is_no_longer_wanted_leaves_the_app(asking, cause):
    asking.profile(executionBehavior={"proposalTtlMinutes": 10})
    (order,) = ask_for_a_buy(asking)["orders"]
    ticks(asking, 1, 100, code=0)
    assert asked(asking) == [("limit", 10)]
    if cause == "halt":
        asking.run("halt")
    elif cause == "cancel":
        asking.run("orders", "cancel", order["id"])
    else:
        asking.wait(minutes=10)
    ticks(asking, 1, 100, code=0)
    assert (asked(asking), asking.orders()[0]["status"], asking.events("cooldown_started")) == ([], "cancelled", [])


@pytest.mark.parametrize("is_a_stop", [True, False])
def test_a_request_for_shares_that_the_owner_has_sold_leaves_the_app(beside, is_a_stop):
    ask_for_a_stop(beside) if is_a_stop else beside.manage(AAPL=90)
    beside.wait(minutes=1)
    beside.exchange.by_hand("sell", "AAPL", 25)
    ticks(beside, 1, 100, code=0)
    assert (asked(beside), beside.shares()) == ([], {})


@pytest.mark.parametrize(("words", "then"), [((), [("market", 2)]), (("--shares", 4), [])])
def test_a_split_ends_a_request_in_the_old_shares(holding, words, then):
    holding.server.needs_approval = True
    holding.run("sell", "AAPL", *words, code=None)
    holding.server.asked_at = dict.fromkeys(holding.server.asked_at, holding.moment.replace(day=3))
    next_day(holding)
    holding.exchange.hold("AAPL", 2, 500)
    holding.quote(AAPL=500)
    holding.run("action", "AAPL", "split", "--ratio", "1:5", code=None)
    ticks(holding, 1, 500, code=None)
    assert asked(holding) == then


@pytest.mark.parametrize("is_a_stop", [True, False])
def test_what_the_owner_declines_is_asked_for_again_after_a_pause(beside, is_a_stop):
    price = 100 if is_a_stop else 90
    ask_for_a_stop(beside) if is_a_stop else beside.manage(AAPL=price)
    first = asked(beside)
    decline_all(beside)
    ticks(beside, 4, price)
    assert (asked(beside), unprotected(beside)) == ([], {"AAPL"})
    ticks(beside, 2, price, code=None)
    assert asked(beside) == first


@pytest.mark.parametrize("then", ["the price recovers", "the owner sells"])
def test_the_alarm_of_a_declined_stop_ends(beside, then):
    beside.manage(AAPL=90)
    decline_all(beside)
    ticks(beside, 1, 90)
    if then == "the owner sells":
        beside.run("close", "AAPL", code=None)
        assert len(approve_all(beside)) == 1
    else:
        beside.wait(minutes=15)
    ticks(beside, 1, 100, code=0)


@pytest.mark.parametrize("declined", ["the resting stop", "a profit"])
def test_no_other_decline_quiets_a_stop(beside, declined):
    if declined == "a profit":
        beside.arm(exit={"takeProfitPct": 10})
        beside.manage(AAPL=111)
    else:
        ask_for_a_stop(beside)
    decline_all(beside)
    ticks(beside, 1, 111 if declined == "a profit" else 100, code=None)
    assert asked(beside) == []
    ticks(beside, 1, 90, code=None)
    assert asked(beside) == [("market", 10)]


def test_a_declined_buy_rests_as_a_rejected_one_does(asking):
    ask_for_a_buy(asking)
    decline_all(asking)
    asking.wait(minutes=1)
    asking.buy(AAPL=100)
    assert (asked(asking), [each["kind"] for each in asking.events("cooldown_started")]) == ([], ["rejection"])


def test_a_sale_that_expires_unanswered_is_asked_for_again_with_the_alarm(beside):
    beside.manage(AAPL=90)
    beside.wait(minutes=28)
    ticks(beside, 1, 90)
    assert (asked(beside), unprotected(beside)) == ([("market", 10)], {"AAPL"})


@pytest.mark.parametrize("has_own_shares", [True, False])
def test_a_sale_whose_reply_was_lost_is_found_in_the_app(request, holding, has_own_shares):
    desk = request.getfixturevalue("beside") if has_own_shares else holding
    desk.server.needs_approval = True
    desk.exchange.fail("place", "error_after")
    desk.manage(code=None, AAPL=90)
    ticks(desk, 2, 90, code=0)
    assert (asked(desk), desk.orders()[-1]["status"], desk.alerts()) == ([("market", 10)], "awaitingApproval", [])
    approve_all(desk)
    ticks(desk, 1, 90, code=0)
    assert closed(desk) == [("10", "90", "stop-loss")]


def test_a_request_is_found_and_withdrawn_although_approvals_were_never_read_as_on(asking, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
    ask_for_a_buy(asking, "error_after")
    asking.run("halt")
    ticks(asking, 1, 100, code=0)
    assert asked(asking) == []


@pytest.mark.parametrize("stays_on", [True, False])
def test_a_restored_backup_follows_the_stop_that_it_would_ask_for(beside, stays_on):
    beside.manage(AAPL=100)
    beside.arm(exit={"brokerStop": True})
    restore = backup(beside)
    beside.manage(code=4, AAPL=100)
    restore()
    beside.server.needs_approval = stays_on
    ticks(beside, 2, 100, code=None)
    assert (asked(beside), beside.alerts()) == ([("stop_market", 10)], [] if stays_on else ["other_request"])
    approve_all(beside) if stays_on else decline_all(beside)
    ticks(beside, 1, 100, code=0)
    assert resting(beside) == [(10, 95)]


def test_a_forgotten_sale_is_told_of_although_the_position_has_closed(beside):
    restore = backup(beside)
    beside.manage(AAPL=90)
    restore()
    assert "decline it" in ticks(beside, 1, 90, code=0).out
    beside.server.approve(beside.server.pending()[1])
    beside.exchange.by_hand("sell", "AAPL", 15)
    ticks(beside, 2, 90, code=0)
    assert (beside.shares(), beside.alerts()) == ({}, ["other_request"])


@pytest.mark.parametrize(("symbol", "reason"), [("AAPL", "already_held"), ("MSFT", "maxOpenPositions")])
def test_a_forgotten_buy_in_the_app_counts_as_on_order(asking, symbol, reason):
    asking.profile(caps={"maxOpenPositions": 1})
    ask_for_a_buy(asking)
    removal(asking)()
    asking.quote(**{symbol: 100})
    assert reason in asking.run("buy", symbol, "--shares", 1, code=None).out
    approve_all(asking)
    assert buys(asking) == [("AAPL", 10)]


def test_the_owner_is_told_of_a_request_that_the_book_does_not_follow_until_it_has_gone(beside):
    restore = backup(beside)
    beside.run("sell", "AAPL", "--shares", 4, "--limit", 120, code=None)
    restore()
    assert "decline it" in ticks(beside, 1, 90, code=0).out
    assert asked(beside) == [("limit", 4), ("market", 10)]
    outage = beside.exchange.refuse("requests", 500, "down")
    ticks(beside, 1, 90, code=0)
    outage.end()
    beside.server.needs_approval = False
    ticks(beside, 2, 90, code=0)
    assert (beside.alerts(), beside.events("alert_cleared")) == (["other_request"], [])
    beside.server.decline(beside.server.pending()[0])
    ticks(beside, 1, 90, code=0)
    assert beside.alerts() == []


def test_a_part_that_is_approved_just_before_its_decline_is_not_taken_for_the_rest(beside, monkeypatch):
    beside.run("sell", "AAPL", "--shares", 5, code=None)
    monkeypatch.setattr(beside.server, "decline_trade_approval", lambda _: approve_all(beside) and {})
    ticks(beside, 1, 90, code=0)
    assert (asked(beside), beside.exchange.shares("AAPL"), beside.alerts()) == ([("market", 5)], 20, [])


def test_a_part_does_not_take_the_place_of_the_stop_when_its_decline_is_slow_to_show(beside, monkeypatch):
    beside.run("sell", "AAPL", "--shares", 4, code=None)
    with monkeypatch.context() as patch:
        patch.setattr(beside.server, "decline_trade_approval", lambda _: {})
        ticks(beside, 1, 90, code=None)
    beside.server.decline(beside.server.pending()[0])
    ticks(beside, 3, 90, code=None)
    assert (asked(beside), len(beside.server.asked_at)) == ([("market", 6), ("market", 4)], 3)
    assert [each["rule"] for each in beside.events("order_intended")[-2:]] == ["stop-loss"] * 2


@pytest.mark.parametrize("down", ["requests", "cancel"])
def test_an_outdated_sale_that_cannot_be_declined_is_a_fault_until_it_is(holding, down):
    holding.server.needs_approval = True
    holding.manage(AAPL=90)
    holding.wait(minutes=1)
    holding.exchange.by_hand("sell", "AAPL", 4)
    outage = holding.exchange.refuse(down, 500, "down")
    assert "is outdated" in ticks(holding, 1, 90).out
    assert asked(holding) == [("market", 10)]
    outage.end()
    ticks(holding, 1, 90, code=0)
    assert asked(holding) == [("market", 6)]


def test_a_decline_that_failed_is_made_again(beside):
    beside.run("sell", "AAPL", "--shares", 4, "--limit", 120, code=None)
    outage = beside.exchange.refuse("cancel", 500, "down")
    ticks(beside, 1, 90)
    outage.end()
    ticks(beside, 1, 100, code=None)
    assert asked(beside) == [("market", 6)]


def test_a_part_sale_that_keeps_being_refused_leaves_the_stop_for_the_rest_alone(holding):
    holding.server.needs_approval = True
    holding.arm(exit={"partialTpPct": 5, "brokerStop": True})
    holding.exchange.refuse("place", 400, "no", type="market")
    ticks(holding, 3, 106)
    assert (asked(holding), len(holding.server.asked_at)) == ([("stop_market", 5)], 1)


@pytest.mark.parametrize("down", ["requests", "orders"])
def test_a_stop_stays_in_the_app_while_its_decline_could_not_be_seen(beside, monkeypatch, down):
    ask_for_a_stop(beside)
    monkeypatch.setattr(reading, "PATIENT_SECONDS", 1)
    beside.exchange.hang(down)
    assert "approve it there" in ticks(beside, 1, 90).out
    assert asked(beside) == [("stop_market", 10)]


def test_slow_requests_do_not_hide_that_approvals_are_on(beside):
    beside.exchange.hang("requests")
    beside.exchange.fail("place", "error_after")
    ticks(beside, 2, 90)
    assert asked(beside) == [("market", 10)]


@pytest.mark.parametrize(("shares", "prices"), [(10, (90,)), (5, (111, 90))])
def test_another_agents_request_is_left_alone(beside, shares, prices):
    beside.arm(exit={"partialTpPct": 10})
    terms = {"symbol": "AAPL", "side": "sell", "type": "market", "quantity": str(shares), "time_in_force": "gfd"}
    beside.server.place_equity_order(terms)
    for price in prices:
        ticks(beside, 1, price, code=0)
    assert (asked(beside), beside.alerts()) == ([("market", shares), ("market", 10)], ["other_request"])


def test_a_declined_part_of_the_profit_is_not_offered_again_and_does_not_quiet_the_whole(beside):
    beside.arm(exit={"partialTpPct": 5, "takeProfitPct": 10})
    beside.manage(AAPL=106)
    decline_all(beside)
    ticks(beside, 2, 106, code=0)
    assert (asked(beside), verifies(beside)) == ([], True)
    ticks(beside, 1, 111, code=0)
    assert asked(beside) == [("market", 10)]


def test_a_sale_goes_under_the_id_of_a_stop_whose_decline_could_not_be_read(holding, monkeypatch):
    server, decline = holding.server, holding.server.decline_trade_approval
    server.needs_approval = True
    holding.wait(minutes=2)
    ask_for_a_stop(holding)
    outage = partial(holding.exchange.refuse, "orders requests", 500, "down")
    monkeypatch.setattr(server, "decline_trade_approval", lambda arguments: outage() and decline(arguments))
    ticks(holding, 1, 90, code=None)
    assert asked(holding) == [("market", 10)]


def test_an_unknown_request_is_not_taken_for_that_of_another_symbol(asking):
    terms = {"symbol": "MSFT", "side": "buy", "type": "limit", "quantity": "10", "limit_price": "101"}
    asking.server.place_equity_order(terms | {"time_in_force": "gfd"})
    ask_for_a_buy(asking, "error")
    ticks(asking, 1, 100)
    assert asking.orders()[0]["status"] == "unknown"


def test_an_addition_has_until_it_expires_to_be_approved(live):
    live.arm(exit={"brokerStop": True}, strategies=[{"name": "one", "universe": ["KO"], "maxBuys": 2}])
    live.quote(AAPL=100)
    live.run("buy", "AAPL", "--strategy", "one", "--shares", 4)
    live.server.needs_approval = True
    live.run("buy", "AAPL", "--strategy", "one", "--shares", 2, code=None)
    ticks(live, 2, 100)
    assert asked(live) == [("limit", 2)]


def test_one_request_is_not_taken_for_two_unknown_orders(beside):
    beside.exchange.fail("place", "error", "error_after")
    beside.exchange.refuse("requests", 500, "down")
    beside.run("sell", "AAPL", "--shares", 5, code=4)
    ticks(beside, 1, 90)
    beside.exchange.heal()
    ticks(beside, 1, 90)
    assert sorted(each["status"] for each in beside.run("orders", "--open")["orders"]) == [
        "awaitingApproval",
        "unknown",
    ]


def test_a_tick_beside_the_sender_does_not_call_its_request_anothers(beside, monkeypatch):
    record = Sending._record

    def after_another_tick(sending):
        monkeypatch.setattr(Sending, "_record", record)
        beside.manage(code=None, AAPL=100)
        return record(sending)

    monkeypatch.setattr(Sending, "_record", after_another_tick)
    beside.run("sell", "AAPL", "--shares", 4, code=None)
    assert (asked(beside), beside.events("alert_raised")) == ([("market", 4)], [])


def test_a_declined_stop_frees_none_of_the_shares_that_the_owner_offers(beside):
    ask_for_a_stop(beside)
    beside.exchange.by_hand("sell", "AAPL", 20, limit=200)
    ticks(beside, 1, 90)
    assert asked(beside) == [("market", 5)]


def test_a_part_sale_goes_in_the_tick_that_finds_the_stop_for_the_rest(beside):
    beside.arm(exit={"brokerStop": True, "partialTpPct": 5})
    restore = backup(beside)
    beside.manage(code=4, AAPL=106)
    beside.server.decline(beside.server.pending()[1])
    restore()
    ticks(beside, 1, 106)
    assert asked(beside) == [("stop_market", 5), ("market", 5)]


def test_a_decline_that_takes_a_moment_to_show_is_waited_for(beside):
    ask_for_a_stop(beside)
    stale_reads = iter(range(2))

    def lag(data):
        for row in data["approvals"] or ():
            if row["state"] == "APPROVAL_STATE_DECLINED" and next(stale_reads, None) is not None:
                row["state"] = "APPROVAL_STATE_PENDING"

    beside.server.edits["get_trade_approvals"] = lag
    ticks(beside, 1, 90, code=0)
    assert asked(beside) == [("market", 10)]


def test_a_stop_goes_although_the_calls_about_approvals_hang(holding):
    holding.exchange.hang("approvals")
    holding.manage(AAPL=90)
    assert closed(holding) == [("10", "90", "stop-loss")]
