"""While the order list is down or late, a stop goes unless it could take the owner's shares."""

from datetime import timedelta

import pytest

from cortex_cli.engine.gate.sending import Sending
from tests.engine.test_amnesia import backup
from tests.engine.test_two_homes import sharing
from tests.support.protection import closed, next_day, on_alpaca, resting, sales, unprotected, verifies


def test_the_owners_new_purchase_and_offer_do_not_hold_a_stop(holding, without_the_list):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.exchange.by_hand("sell", "AAPL", 15, limit=200)
    without_the_list()
    holding.manage(code=4, AAPL=94)
    assert sales(holding) == [("AAPL", 10)]


def test_nor_does_their_standing_offer_on_a_later_day(holding, without_the_list):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.exchange.by_hand("sell", "AAPL", 15, limit=200, time_in_force="gtc")
    holding.manage(AAPL=100)
    next_day(holding)
    without_the_list()
    holding.manage(code=4, AAPL=94)
    assert sales(holding) == [("AAPL", 10)]


def test_a_stop_that_is_seen_to_rest_shows_that_a_purchase_hides_no_sale(holding, without_the_list):
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    next_day(holding)
    holding.exchange.by_hand("buy", "AAPL", 15)
    without_the_list()
    holding.manage(code=4, AAPL=116)
    assert sales(holding) == [("AAPL", 10)]


@pytest.mark.parametrize("days", [0, 1])
@pytest.mark.parametrize("bought", [10, 25])
def test_a_purchase_that_hides_a_forgotten_sale_is_not_sold(holding, without_the_list, days, bought):
    restore = backup(holding)
    holding.wait(minutes=1)
    holding.manage(AAPL=90)
    holding.wait(minutes=1)
    holding.exchange.by_hand("buy", "AAPL", bought)
    next_day(holding, days)
    restore()
    without_the_list()
    for _ in range(2):
        holding.manage(code=4, AAPL=90)
        holding.wait(minutes=6)
    assert (holding.exchange.shares("AAPL"), verifies(holding)) == (bought, True)


def test_a_stop_that_waits_for_the_list_is_told_and_goes_once_it_is_back(holding):
    next_day(holding)
    holding.exchange.by_hand("buy", "AAPL", 15)
    outage = holding.exchange.refuse("orders", 500, "down")
    holding.manage(code=4, AAPL=94)
    assert (sales(holding), unprotected(holding)) == ([], {"AAPL"})
    outage.end()
    holding.manage(AAPL=94)
    assert sales(holding) == [("AAPL", 10)]


@pytest.mark.parametrize(("days", "stops", "sold"), [(0, [], [("AAPL", 10)]), (1, [(10, 93)], [])])
def test_another_homes_stop_is_met_by_its_id_that_day_and_waited_for_later(
    holding, without_the_list, days, stops, sold
):
    other = sharing(holding)
    holding.arm(exit={"brokerStop": True, "stopLossPct": 20})
    holding.manage(AAPL=100)
    next_day(holding, days)
    without_the_list()
    other.manage(code=4, AAPL=94)
    assert (resting(holding), sales(holding)) == (stops, sold)


def test_an_unlisted_stop_is_not_given_up_when_the_owner_has_bought_back_what_it_sold(holding):
    exchange = holding.exchange
    holding.arm(exit={"brokerStop": True})
    exchange.listing_delay = timedelta(minutes=3)
    holding.manage(code=None, AAPL=100)
    exchange.listing_delay = timedelta()
    holding.wait(minutes=1)
    holding.quote(AAPL=90)
    exchange.by_hand("buy", "AAPL", 10)
    for _ in range(2):
        holding.manage(code=None, AAPL=90)
        holding.wait(minutes=3)
    assert (exchange.shares("AAPL"), len(closed(holding))) == (10, 1)


@pytest.mark.parametrize(("shares", "cost"), [(20, 50), (2, 500), (10, "100.004")])
def test_neither_a_split_nor_a_rounded_cost_is_taken_for_a_purchase(holding, without_the_list, shares, cost):
    holding.wait(minutes=40)
    holding.manage(AAPL=100)
    next_day(holding)
    without_the_list()
    holding.exchange.hold("AAPL", shares, cost)
    holding.manage(code=4, AAPL=900 // shares)
    assert sales(holding) == [("AAPL", shares)]


def test_the_books_own_fill_is_not_remembered_as_missing(holding, without_the_list):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.run("sell", "AAPL", "--shares", 4, "--limit", 105)
    holding.quote(AAPL=105)
    next_day(holding)
    without_the_list()
    outage = holding.exchange.refuse("orders", 500, "down")
    holding.manage(code=4, AAPL=105)
    outage.end()
    holding.manage(code=4, AAPL=90)
    assert holding.exchange.shares("AAPL") == 15


def test_the_books_own_stop_is_not_taken_for_a_new_offer(holding):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    next_day(holding)
    holding.exchange.refuse("orders", 500, "down")
    holding.manage(code=4, AAPL=116)
    assert holding.exchange.shares("AAPL") == 15


def test_a_purchase_that_is_counted_in_part_does_not_seem_to_hide_a_sale(holding):
    exchange = holding.exchange
    exchange.refuses_washes = False
    exchange.fill(purchase := exchange.by_hand("buy", "AAPL", 15, rest=True), 5)
    holding.manage(AAPL=100)
    holding.wait(minutes=1)
    holding.arm(exit={"brokerStop": True})
    outage = exchange.refuse("place", 500, "down")
    holding.manage(code=4, AAPL=100)
    outage.end()
    holding.wait(minutes=1)
    exchange.fill(purchase)
    holding.manage(code=None, AAPL=90)
    assert exchange.shares("AAPL") == 15


def test_the_books_own_unread_fill_is_not_taken_for_a_purchase(live, without_the_list):
    exchange = live.exchange
    live.arm(exit={"brokerStop": True})
    exchange.on_place = "rest"
    live.buy(AAPL=100)
    exchange.fill(exchange.orders[0], 4)
    live.manage(code=None, AAPL=100)
    exchange.fill(exchange.orders[0])
    exchange.on_place = "fill"
    without_the_list()
    outage = exchange.refuse("orders", 500, "down")
    live.manage(code=4, AAPL=100)
    outage.end()
    live.manage(code=4, AAPL=90)
    assert exchange.shares("AAPL") == 0


def test_a_backup_from_between_a_buy_and_its_stop_does_not_sell_a_later_purchase(live, without_the_list):
    exchange = live.exchange
    live.arm(exit={"brokerStop": True})
    exchange.on_place = "rest"
    live.buy(AAPL=100)
    restore, exchange.on_place = backup(live), "fill"
    exchange.fill(exchange.orders[0])
    live.manage(AAPL=100)
    live.quote(AAPL=90)
    exchange.by_hand("buy", "AAPL", 25)
    restore()
    without_the_list()
    live.manage(code=4, AAPL=90)
    assert exchange.shares("AAPL") == 25


def test_cancelling_a_stop_that_another_home_replaced_yesterday_frees_no_shares(holding, without_the_list, monkeypatch):
    other = sharing(holding)
    other.arm(exit={"brokerStop": True})
    other.manage(AAPL=100)
    holding.arm(exit={"brokerStop": True, "stopLossPct": 20})
    holding.manage(AAPL=100)
    next_day(holding)
    without_the_list()
    outage, cancel = holding.exchange.refuse("orders", 500, "down"), Sending._cancel
    monkeypatch.setattr(Sending, "_cancel", lambda *args: (outage.end(), cancel(*args))[1])
    other.manage(code=4, AAPL=94)
    assert (resting(holding), sales(holding)) == ([(10, 93)], [])


@on_alpaca
def test_a_sale_that_a_purchase_may_hide_is_remembered_under_a_new_symbol(holding, without_the_list):
    exchange = holding.exchange
    next_day(holding)
    without_the_list()
    exchange.hold("AAPL", 15, 98)
    holding.manage(code=4, AAPL=100)
    next_day(holding)
    exchange.announce("name_change", old_symbol="AAPL", new_symbol="APLE")
    exchange.holdings["APLE"] = exchange.holdings.pop("AAPL")
    for _ in range(2):
        holding.manage(code=4, APLE=90)
    assert (len(holding.events("position_renamed")), sales(holding), unprotected(holding)) == (1, [], {"APLE"})
