"""A restored backup, a removed `state/` or a second home meets its own past instead of buying again."""

import shutil

import pytest

from tests.support.loopback import Loopback, Response
from tests.support.protection import (
    buys,
    closed,
    next_day,
    on_alpaca,
    on_robinhood,
    resting,
    sales,
    unprotected,
    verifies,
)


def backup(desk):
    """Returns what restores it."""
    state, copy = desk.home / "state", desk.home.with_name("backup")
    shutil.copytree(state, copy)
    return lambda: (shutil.rmtree(state), shutil.copytree(copy, state))


def removal(desk):
    return lambda: (shutil.rmtree(desk.home / "state"), desk.arm())


def second_home(desk):
    def move():
        desk.home = shutil.copytree(desk.home, desk.home.with_name("second"), ignore=shutil.ignore_patterns("state"))
        desk.arm()

    return move


each_way = pytest.mark.parametrize(
    ("live", "way"),
    [("alpaca", backup), ("robinhood", backup), ("alpaca", removal), ("robinhood", second_home)],
    indirect=["live"],
)


@pytest.fixture
def armed(live):
    """No cooldown hides a second buy. Signals carry no date, so a new state takes them for new."""
    live.arm(entry={"reentryCooldownMinutes": None})
    live.manage()
    return live


@each_way
def test_a_buy_that_is_still_working_is_not_made_again(armed, way):
    forget, armed.exchange.on_place = way(armed), "rest"
    armed.buy(AAPL=100)
    forget()
    armed.wait(minutes=1)
    armed.run("intake", code=None)
    assert buys(armed) == [("AAPL", 10)]


@each_way
def test_a_signal_whose_trade_is_over_does_not_buy_again(armed, way):
    forget = way(armed)
    armed.buy(AAPL=100)
    armed.manage(AAPL=90)
    armed.wait(minutes=5)
    forget()
    for minutes in (40, 21, 0):
        armed.run("intake", code=None)
        armed.wait(minutes=minutes)
    assert buys(armed) == [("AAPL", 10)]
    assert verifies(armed)


@on_alpaca
def test_an_undated_signal_does_not_buy_again_when_manage_meets_the_past_first(armed):
    forget = backup(armed)
    armed.buy(AAPL=100)
    armed.manage(AAPL=90)
    forget()
    armed.manage(AAPL=90)
    armed.wait(hours=2)
    armed.run("intake")
    assert buys(armed) == [("AAPL", 10)]


@each_way
def test_forgotten_buys_count_towards_the_days_cap(armed, way):
    armed.arm(caps={"maxBuysPerDay": 1})
    forget = way(armed)
    armed.buy(AAPL=100)
    forget()
    armed.buy(MSFT=100)
    assert buys(armed) == [("AAPL", 10)]


def test_a_restored_backup_stops_what_was_bought_since(armed):
    forget = backup(armed)
    armed.buy(AAPL=100)
    forget()
    armed.wait(days=1)
    armed.manage(AAPL=90)
    assert closed(armed) == [("10", "90", "stop-loss")]
    assert verifies(armed)


@on_robinhood
@pytest.mark.parametrize("way", [removal, second_home])
def test_a_holding_that_lost_its_exits_with_the_state_is_stopped_or_told(armed, way):
    armed.buy(AAPL=100)
    way(armed)()
    assert armed.manage(code=None, AAPL=90).code or sales(armed)


@on_alpaca
def test_the_owner_is_told_once_of_another_homes_buys(armed):
    armed.buy(AAPL=100, MSFT=100)
    second_home(armed)()
    with Loopback(lambda request: Response()) as phone:
        armed.env["CORTEX_NOTIFY_URLS"] = phone.url.replace("http", "json")
        armed.manage(code=4, AAPL=100, MSFT=100)
    assert "".join(each.json["message"] for each in phone.requests).count("another Cortex home, or this") == 1


@each_way
def test_a_forgotten_resting_stop_is_taken_over_and_not_doubled(armed, way):
    armed.arm(exit={"brokerStop": True, "adoptExternal": True})
    forget = way(armed)
    armed.buy(AAPL=100)
    forget()
    armed.manage(code=None, AAPL=100)
    armed.manage(AAPL=100)
    assert resting(armed) == [(10, 95)]


@on_robinhood
def test_a_resting_stop_that_was_taken_over_holds_up_no_exit(armed):
    armed.arm(exit={"brokerStop": True})
    forget = backup(armed)
    armed.buy(AAPL=100)
    forget()
    armed.manage(AAPL=100)
    armed.manage(AAPL=116)
    assert (armed.exchange.holdings, armed.exchange.open_orders()) == ({}, [])


def test_a_backup_from_before_a_sale_sells_neither_twice_nor_the_owners_shares(holding):
    holding.exchange.enforces_intent = False
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.manage(AAPL=100)
    forget = backup(holding)
    holding.manage(AAPL=90)
    forget()
    holding.wait(minutes=1)
    holding.manage(AAPL=90)
    assert (holding.exchange.shares("AAPL"), len(closed(holding)), unprotected(holding)) == (15, 1, set())


@on_alpaca
def test_a_restored_backup_does_not_sell_the_owners_shares_while_the_order_list_is_down(holding):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.manage(AAPL=100)
    forget = backup(holding)
    holding.manage(AAPL=90)
    forget()
    holding.exchange.refuse("orders", 500, "down")
    holding.wait(minutes=1)
    holding.manage(code=None, AAPL=90)
    assert holding.exchange.shares("AAPL") == 15


@on_alpaca
def test_a_proposal_in_a_backup_cannot_be_confirmed_twice(armed):
    armed.arm(execution="confirm", exit={"execution": "auto"})
    (proposal,) = armed.buy(AAPL=100)["proposals"]
    forget = backup(armed)
    armed.run("confirm", proposal["id"])
    armed.manage(AAPL=90)
    armed.quote(AAPL=100)
    forget()
    armed.run("confirm", proposal["id"], code=3)
    assert buys(armed) == [("AAPL", 10)]


def test_nothing_is_bought_while_the_order_list_cannot_be_read(armed):
    armed.exchange.refuse("orders", 500, "down")
    armed.quote(AAPL=100)
    armed.signal("AAPL")
    armed.run("intake", code=4)
    assert buys(armed) == []
    armed.exchange.heal()
    armed.run("intake")
    assert buys(armed) == [("AAPL", 10)]


@on_alpaca
def test_a_forgotten_sale_of_shares_that_filled_after_their_cancel_is_cortexs_own(armed):
    armed.exchange.on_place = "rest"
    armed.buy(AAPL=100)
    armed.run("halt")
    restore, armed.exchange.on_place = backup(armed), "fill"
    armed.exchange.fill(armed.exchange.orders[0], 5)
    armed.wait(minutes=1)
    armed.manage(AAPL=90)
    restore()
    armed.manage(AAPL=90)
    assert closed(armed) == [("5", "90", "recovered")]


@on_alpaca
def test_a_forgotten_buy_does_not_inherit_the_peak_of_shares_that_the_owner_sold(armed):
    armed.buy(AAPL=100)
    armed.manage(AAPL=110)
    restore = backup(armed)
    armed.wait(minutes=1)
    armed.exchange.by_hand("sell", "AAPL", 10)
    armed.manage()
    armed.wait(minutes=1)
    armed.buy(AAPL=100)
    restore()
    armed.manage(AAPL=100)
    assert (sales(armed), closed(armed), armed.shares()) == ([], [("10", "110", "external")], {"AAPL": "10"})


@pytest.mark.parametrize("on_place", ["fill", "rest"])
def test_a_part_sale_that_expired_and_was_made_again_is_not_made_a_third_time(holding, on_place):
    holding.exchange.on_place = "rest"
    holding.run("sell", "AAPL", "--shares", 3, code=None)
    restore, holding.exchange.on_place = backup(holding), on_place
    next_day(holding)
    holding.manage(code=None, AAPL=100)
    restore()
    holding.manage(code=None, AAPL=100)
    assert sales(holding) == [("AAPL", 3)] * 2
    assert "later sale" in holding.events("proposal_withdrawn")[-1]["reason"]


@on_alpaca
@pytest.mark.parametrize("dated_days_later", [0, 1])
def test_a_holding_that_was_sold_under_its_new_name_before_any_tick_is_closed(holding, dated_days_later):
    next_day(holding)
    holding.exchange.holdings["APLE"] = holding.exchange.holdings.pop("AAPL")
    holding.quote(APLE=101)
    holding.exchange.by_hand("sell", "APLE", 10)
    next_day(holding, dated_days_later)
    holding.exchange.announce("name_change", old_symbol="AAPL", new_symbol="APLE")
    holding.manage()
    assert (closed(holding), unprotected(holding)) == ([("10", "101", "external")], set())


@on_alpaca
def test_an_earlier_sale_of_the_new_symbol_is_no_proof_of_a_merger(holding):
    exchange = holding.exchange
    holding.quote(APLE=101)
    exchange.by_hand("buy", "APLE", 3)
    exchange.by_hand("sell", "APLE", 3)
    holding.wait(minutes=1)
    holding.manage(AAPL=100)
    next_day(holding)
    exchange.announce("name_change", old_symbol="AAPL", new_symbol="APLE")
    del exchange.holdings["AAPL"]
    holding.manage(code=4)
    assert (holding.events("position_renamed"), unprotected(holding)) == ([], {"AAPL"})


def test_a_part_sale_that_ends_unfilled_just_after_this_books_own_sale_is_made_again(holding):
    exchange = holding.exchange
    holding.run("sell", "AAPL", "--shares", 2, "--limit", 105)
    exchange.on_place = "rest"
    holding.run("sell", "AAPL", "--shares", 3, code=None)
    holding.quote(AAPL=105)
    next_day(holding)
    exchange.on_place = "fill"
    holding.manage(AAPL=104)
    assert (sales(holding), exchange.shares("AAPL")) == ([("AAPL", 2), ("AAPL", 3), ("AAPL", 3)], 5)
