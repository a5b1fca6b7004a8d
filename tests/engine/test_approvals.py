"""Whatever the owner approves in Robinhood's app, nothing is bought twice and none of their own shares are sold."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from cortex_cli.adapters.robinhood.broker import RobinhoodBroker
from cortex_cli.domain.errors import ServiceError
from tests.support.fake_robinhood import TOOLS
from tests.support.protection import buys, closed, on_robinhood, resting, unprotected, verifies

pytestmark = on_robinhood


@pytest.fixture
def beside(holding):
    """10 managed shares and 15 of the owner's, in an account that has just begun to ask for approval."""
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.manage(AAPL=100)
    holding.server.needs_approval = True
    return holding


def asked(desk):
    return [(each["type"], int(each["quantity"])) for each in desk.server.approvals.values()]


def approve_all(desk):
    return [desk.server.approve(key) for key in list(desk.server.approvals)]


def ticks(desk, count, price, code=4):
    for _ in range(count):
        desk.wait(minutes=3)
        ran = desk.manage(code=code, AAPL=price)
    return ran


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
    beside.server.approvals.clear()
    beside.manage(code=4, AAPL=90)
    if way_out == "resolved":
        beside.run("orders", "resolve", beside.events("order_intended")[-1]["orderId"], code=None)
    else:
        beside.wait(minutes=46)
        beside.manage(code=None, AAPL=90)
    assert asked(beside) == [("market", 10)]


def test_a_limit_that_awaits_approval_keeps_only_its_own_shares_from_the_stop(beside):
    beside.run("sell", "AAPL", "--shares", 4, "--limit", 120, code=None)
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
        beside.exchange.refuse("account", 500, "down")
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


def test_a_request_that_never_arrived_is_made_again_after_a_day(beside):
    beside.exchange.fail("place", "error")
    beside.manage(code=4, AAPL=90)
    beside.wait(days=1)
    ticks(beside, 2, 90, code=None)
    assert asked(beside) == [("market", 10)]


@pytest.mark.parametrize("sale", ["earlier", "smaller", "at a limit"])
def test_another_sale_of_the_owners_is_not_taken_for_the_approved_one(beside, sale):
    if sale == "earlier":
        beside.exchange.by_hand("sell", "AAPL", 10)
        beside.wait(minutes=1)
    beside.exchange.fail("place", "error_after")
    beside.manage(code=4, AAPL=90)
    if sale != "earlier":
        beside.exchange.by_hand("sell", "AAPL", 9 if sale == "smaller" else 10, limit=80 if sale != "smaller" else None)
    ticks(beside, 1, 90)
    assert (closed(beside), unprotected(beside)) == ([], {"AAPL"})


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


def lose_the_reply_to_a_buy(desk, fault="error_after"):
    desk.arm()
    desk.quote(AAPL=100)
    desk.signal("AAPL")
    desk.exchange.fail("place", fault)
    desk.run("intake", code=4)


@pytest.mark.parametrize("setting", ["read", "unreadable"])
def test_a_buy_whose_reply_was_lost_is_asked_for_once_and_has_its_exits_when_it_is_approved(live, monkeypatch, setting):
    live.server.needs_approval = True
    if setting == "unreadable":
        monkeypatch.setattr(RobinhoodBroker, "needs_approval", Mock(side_effect=ServiceError("down")))
    lose_the_reply_to_a_buy(live)
    ticks(live, 1, 100)
    assert asked(live) == [("limit", 10)]
    approve_all(live)
    live.server.needs_approval = False
    ticks(live, 1, 90, code=None)
    assert (buys(live), closed(live)) == ([("AAPL", 10)], [("10", "90", "stop-loss")])


@pytest.mark.parametrize("has_the_tool", [True, False])
def test_without_approvals_a_lost_buy_is_sent_again(live, monkeypatch, has_the_tool):
    if not has_the_tool:
        monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
    lose_the_reply_to_a_buy(live, "error")
    ticks(live, 1, 100, code=0)
    assert buys(live) == [("AAPL", 10)]
