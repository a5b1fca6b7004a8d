"""Although requests in Robinhood's app cannot be read, nothing is bought twice and none of the owner's shares sold."""

from contextlib import suppress
from datetime import timedelta
from unittest.mock import Mock

import pytest

from cortex_cli.adapters.robinhood.broker import RobinhoodBroker
from cortex_cli.domain.errors import ServiceError
from cortex_cli.engine.gate.sending import Sending
from tests.engine.test_amnesia import backup
from tests.support.approvals import approve_all, ask_for_a_buy, asked, decline_all, ticks
from tests.support.fake_robinhood import TOOLS
from tests.support.protection import buys, closed, on_robinhood, resting, unprotected, verifies

pytestmark = on_robinhood


@pytest.fixture(autouse=True)
def without_tools_for_requests(monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approvals")
    monkeypatch.delitem(TOOLS, "decline_trade_approval")


def resolve(desk):
    desk.run("orders", "resolve", desk.events("order_intended")[-1]["orderId"], code=None)


def test_a_stop_that_awaits_approval_is_the_only_request_for_its_shares(beside):
    beside.arm(exit={"brokerStop": True})
    beside.manage(code=4, AAPL=100)
    assert "approve it there" in ticks(beside, 2, 90).out
    assert asked(beside) == [("stop_market", 10)]
    approve_all(beside)
    beside.manage(AAPL=90)
    assert (closed(beside), beside.exchange.shares("AAPL")) == ([("10", "90", "stop-loss")], 15)


@pytest.mark.parametrize("way_out", ["resolved", "expired"])
def test_the_sale_follows_a_stop_that_was_declined(beside, way_out):
    beside.arm(exit={"brokerStop": True})
    beside.manage(code=4, AAPL=100)
    decline_all(beside)
    beside.manage(code=4, AAPL=90)
    if way_out == "resolved":
        resolve(beside)
    else:
        beside.wait(minutes=46)
        beside.manage(code=None, AAPL=90)
    assert asked(beside) == [("market", 10)]


def test_a_limit_that_awaits_approval_keeps_only_its_own_shares_from_the_stop(beside):
    beside.run("sell", "AAPL", "--shares", 4, "--limit", 120, code=None)
    assert "no stop can sell 4 AAPL" in ticks(beside, 1, 100).out
    ticks(beside, 2, 90)
    assert asked(beside) == [("limit", 4), ("market", 6)]


def test_an_unknown_stop_that_was_approved_is_not_followed_by_a_sale_while_both_reads_lag(beside):
    exchange = beside.exchange
    beside.arm(exit={"brokerStop": True})
    exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=100)
    exchange.frozen_positions, exchange.listing_delay = exchange.positions(), timedelta(minutes=8)
    approve_all(beside)
    ticks(beside, 2, 90)
    assert asked(beside) == []
    exchange.frozen_positions = None
    ticks(beside, 1, 90, code=0)
    assert (closed(beside), exchange.shares("AAPL"), verifies(beside)) == ([("10", "90", "stop-loss")], 15, True)


@pytest.mark.parametrize("setting", ["read", "unreadable", "turned off since"])
def test_a_sale_whose_reply_was_lost_is_asked_for_once_and_booked_when_it_is_approved(beside, setting):
    if setting == "unreadable":
        beside.manage(AAPL=100)
        beside.exchange.refuse("approvals", 500, "down")
    beside.exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=90)
    beside.server.needs_approval = setting != "turned off since"
    assert "cortex orders resolve" in ticks(beside, 3, 90).out
    assert (asked(beside), beside.exchange.shares("AAPL")) == ([("market", 10)], 25)
    beside.exchange.heal()
    approve_all(beside)
    ticks(beside, 2, 90, code=0)
    assert (closed(beside), asked(beside), beside.exchange.shares("AAPL")) == ([("10", "90", "stop-loss")], [], 15)


def test_where_the_setting_cannot_be_asked_for_the_last_answer_to_an_order_tells(beside, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
    beside.run("sell", "AAPL", "--shares", 2, code=None)
    approve_all(beside)
    beside.exchange.fail("place", "error_after")
    ticks(beside, 3, 90)
    assert asked(beside) == [("market", 8)]


def test_an_unknown_part_sale_holds_only_its_own_shares(beside):
    beside.exchange.fail("place", "error_after")
    beside.run("sell", "AAPL", "--shares", 2, code=4)
    ticks(beside, 1, 90)
    assert asked(beside) == [("market", 2), ("market", 8)]


def test_a_request_that_never_arrived_is_made_again_once_the_owner_says_so(beside):
    beside.exchange.fail("place", "error")
    beside.manage(code=4, AAPL=90)
    beside.wait(days=1)
    ticks(beside, 1, 90)
    assert asked(beside) == []
    resolve(beside)
    assert asked(beside) == [("market", 10)]


def test_an_approval_is_found_although_no_tick_runs_for_days_and_the_clock_is_fast(beside):
    beside.exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=90)
    approve_all(beside)[0].created_at -= timedelta(seconds=15)
    beside.wait(days=3)
    ticks(beside, 1, 90, code=0)
    assert (closed(beside), asked(beside)) == ([("10", "90", "stop-loss")], [])


def test_a_request_of_a_killed_tick_is_not_repeated_although_approvals_are_off_by_the_next(beside, monkeypatch):
    beside.manage(AAPL=100)
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(Sending, "_record", Mock(side_effect=SystemExit))
        beside.manage(code=None, AAPL=90)
    beside.exchange.listing_delay, beside.exchange.frozen_positions = timedelta(minutes=5), beside.exchange.positions()
    approve_all(beside)
    beside.server.needs_approval = False
    ticks(beside, 1, 90)
    assert beside.exchange.shares("AAPL") == 15


@pytest.mark.parametrize("were_on", [False, True])
def test_with_approvals_off_a_lost_sale_is_sent_again_although_the_setting_cannot_be_read(beside, monkeypatch, were_on):
    for is_on in (were_on, False):
        beside.server.needs_approval = is_on
        beside.manage(AAPL=100)
    monkeypatch.setattr(RobinhoodBroker, "needs_approval", Mock(side_effect=ServiceError("down")))
    beside.exchange.fail("place", "error")
    ticks(beside, 2, 90, code=None)
    assert closed(beside) == [("10", "90", "stop-loss")]


@pytest.mark.parametrize(
    ("shares", "limit", "is_by_hand", "minutes_later"),
    [(10, None, True, 1), (9, None, False, 1), (10, 80, False, 1), (10, None, False, -1), (10, None, False, 1500)],
)
def test_another_sale_is_not_taken_for_the_approved_one(beside, shares, limit, is_by_hand, minutes_later):
    beside.exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=90)
    other = beside.exchange.by_hand("sell", "AAPL", shares, limit=limit)
    other.by_hand, other.was_approved = is_by_hand, not is_by_hand
    other.created_at += timedelta(minutes=minutes_later)
    ticks(beside, 1, 90)
    assert (closed(beside), unprotected(beside)) == ([], {"AAPL"})


def test_a_stop_that_was_edited_to_fewer_shares_is_a_fault_until_it_can_be_replaced(beside):
    beside.arm(exit={"brokerStop": True})
    beside.manage(code=4, AAPL=100)
    next(iter(beside.server.approvals.values()))["quantity"] = "4"
    approve_all(beside)
    assert "for 6 AAPL; cancel the stop" in ticks(beside, 2, 100).out
    assert (resting(beside), verifies(beside)) == ([(4, 95)], True)
    beside.server.needs_approval = False
    ticks(beside, 1, 100, code=0)
    assert resting(beside) == [(10, 95)]


@pytest.mark.parametrize("fault", [None, "error_after"])
def test_a_stop_that_is_approved_after_it_was_resolved_is_followed(beside, fault):
    beside.arm(exit={"brokerStop": True})
    beside.exchange.fail("place", fault)
    beside.manage(code=4, AAPL=100)
    resolve(beside)
    beside.server.approve(next(iter(beside.server.approvals)))
    ticks(beside, 1, 100, code=None)
    approve_all(beside)
    ticks(beside, 2, 100, code=0)
    assert resting(beside) == [(10, 95)]


def test_with_no_shares_of_the_owners_a_sale_is_asked_for_again_and_either_request_is_the_stop(holding):
    holding.server.needs_approval = True
    holding.exchange.fail("place", "error_after")
    ticks(holding, 2, 90, code=None)
    assert asked(holding) == [("market", 10)] * 2
    holding.server.approve(next(iter(holding.server.approvals)))
    ticks(holding, 1, 90, code=0)
    assert closed(holding) == [("10", "90", "stop-loss")]


def test_an_approved_stop_whose_reply_was_lost_rests_as_cortexs_own(beside):
    beside.arm(exit={"brokerStop": True})
    beside.exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=100)
    approve_all(beside)
    ticks(beside, 2, 110, code=0)
    assert (resting(beside), asked(beside)) == ([(10, 95)], [])


def test_an_approved_stop_is_not_taken_for_an_offer_of_the_owners(beside):
    """Its reserved shares would then be no sign that it still rests."""
    beside.arm(exit={"brokerStop": True})
    beside.manage(code=4, AAPL=100)
    approve_all(beside)
    ticks(beside, 2, 100, code=0)
    beside.exchange.refuse("orders cancel", 500, "down")
    ticks(beside, 1, 116)
    assert (resting(beside), asked(beside)) == ([(10, 95)], [])


def test_a_stop_that_was_edited_to_cover_the_owners_shares_too_is_left_alone(beside):
    beside.arm(exit={"brokerStop": True})
    beside.manage(code=4, AAPL=100)
    next(iter(beside.server.approvals.values()))["quantity"] = "25"
    approve_all(beside)
    ticks(beside, 2, 100, code=0)
    assert resting(beside) == [(25, 95)]


def test_an_approval_goes_to_the_request_that_replaced_a_resolved_one(beside):
    beside.exchange.fail("place", "error", "error_after")
    beside.run("sell", "AAPL", "--shares", 4, code=4)
    resolve(beside)
    approve_all(beside)
    ticks(beside, 2, 100, code=0)
    assert (closed(beside), asked(beside)) == ([("4", "100", "manual")], [])


def test_an_approved_sale_is_found_in_the_list_while_it_cannot_be_looked_up(beside, monkeypatch):
    beside.manage(code=None, AAPL=90)
    approve_all(beside)
    monkeypatch.setattr(RobinhoodBroker, "lookup", Mock(side_effect=ServiceError("down")))
    ticks(beside, 1, 90, code=None)
    assert (closed(beside), beside.exchange.shares("AAPL")) == ([("10", "90", "stop-loss")], 15)


def test_if_only_the_second_request_tells_of_approvals_the_first_still_counts(beside, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
    beside.exchange.fail("place", "error_after")
    ticks(beside, 2, 90, code=None)
    first, second = beside.server.approvals
    assert beside.alerts() == ["other_request"]
    beside.server.approve(first)
    beside.server.decline(second)
    beside.wait(hours=1)
    ticks(beside, 2, 90, code=0)
    assert (closed(beside), asked(beside)) == ([("10", "90", "stop-loss")], [])


@pytest.mark.parametrize("has_the_tool", [True, False])
def test_a_resting_stop_is_raised_unless_approvals_are_known_to_be_on(holding, monkeypatch, has_the_tool):
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.server.needs_approval = True
    if has_the_tool:
        ticks(holding, 1, 110, code=0)
        assert (resting(holding), asked(holding)) == ([(10, 95)], [])
    else:
        monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
        holding.quote(MSFT=100)
        holding.run("buy", "MSFT", "--shares", 1, code=None)
    holding.server.needs_approval = False
    ticks(holding, 1, 110, code=0)
    assert resting(holding)[0][1] > 95


def test_approvals_that_were_turned_off_are_forgotten_before_the_owner_has_shares(holding):
    holding.server.needs_approval = True
    holding.run("sell", "AAPL", "--shares", 2, code=None)
    approve_all(holding)
    holding.server.needs_approval = False
    ticks(holding, 1, 100, code=0)
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.exchange.fail("place", "error")
    ticks(holding, 2, 90, code=None)
    assert holding.exchange.shares("AAPL") == 15


@pytest.mark.parametrize(("words", "symbol"), [(("buy", "MSFT"), "MSFT"), (("sell", "AAPL"), "AAPL")])
def test_the_owner_is_told_of_an_approved_order_that_a_restored_backup_lacks(beside, words, symbol):
    restore = backup(beside)
    beside.quote(MSFT=100)
    beside.run(*words, "--shares", 2, code=None)
    approve_all(beside)
    ticks(beside, 2, 100, code=0)
    assert beside.alerts() == []
    restore()
    assert f"`cortex adopt {symbol}`" in ticks(beside, 1, 100, code=0).out
    beside.wait(hours=1)
    ticks(beside, 2, 100, code=0)
    assert beside.alerts() == ["approved_elsewhere"]
    beside.wait(days=4)
    ticks(beside, 1, 100, code=None)
    assert "approved_elsewhere" not in beside.alerts()


@pytest.mark.parametrize("meanwhile", [None, "the setting is unreadable", "the setting has no tool", "it is resolved"])
def test_a_buy_whose_reply_was_lost_is_asked_for_once_and_has_exits_when_it_is_approved(live, monkeypatch, meanwhile):
    live.server.needs_approval = True
    with monkeypatch.context() as patch:
        if meanwhile == "the setting is unreadable":
            patch.setattr(RobinhoodBroker, "needs_approval", Mock(side_effect=ServiceError("down")))
        if meanwhile == "the setting has no tool":
            patch.delitem(TOOLS, "get_trade_approval_setting")
        ask_for_a_buy(live, "error_after")
        ticks(live, 1, 100)
    if meanwhile == "it is resolved":
        resolve(live)
    assert asked(live) == [("limit", 10)]
    approve_all(live)
    ticks(live, 1, 90, code=None)
    approve_all(live)
    ticks(live, 1, 90, code=0)
    assert (buys(live), closed(live)) == ([("AAPL", 10)], [("10", "90", "stop-loss")])


def test_a_lost_buy_is_sent_again_only_once_approvals_are_read_as_off(live, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delitem(TOOLS, "get_trade_approval_setting")
        ask_for_a_buy(live, "error")
        assert "cortex orders resolve" in ticks(live, 1, 100).out
        assert buys(live) == []
    ticks(live, 1, 100, code=0)
    assert buys(live) == [("AAPL", 10)]
