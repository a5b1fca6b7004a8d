"""Never a short, and never a hand on the owner's own shares or orders."""

import pytest

from tests.support.protection import buys, closed, on_alpaca, on_robinhood, resting, sales, unprotected


@pytest.mark.parametrize("sold", [10, 4])
def test_a_stop_just_after_the_owners_sale_sells_only_the_rest_though_positions_lag(holding, sold):
    exchange = holding.exchange
    exchange.enforces_intent, exchange.frozen_positions = False, exchange.positions()
    holding.wait(minutes=1)
    exchange.by_hand("sell", "AAPL", sold)
    for _ in range(2):
        holding.manage(code=None, AAPL=90)
        holding.wait(minutes=1)
    assert exchange.shares("AAPL") == 0
    exchange.frozen_positions = None
    holding.manage(AAPL=90)
    assert (exchange.holdings, holding.shares()) == ({}, {})


@on_alpaca
def test_every_sale_says_that_it_is_to_close(holding):
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.manage(AAPL=120)
    bodies = [each.json for each in holding.server.requests if each.method == "POST"]
    assert [each.get("position_intent") for each in bodies if each["side"] == "sell"] == ["sell_to_close"] * 2


@on_alpaca
@pytest.mark.parametrize("execution", ["auto", "off"])
def test_a_short_is_a_fault_until_it_is_covered_and_is_never_traded(live, execution):
    live.arm(execution=execution, exit={"adoptExternal": True})
    live.exchange.hold("TSLA", -3, 200)
    live.manage(code=4, TSLA=100)
    live.signal("TSLA")
    live.run("intake", code=None)
    assert (unprotected(live), live.sent()) == ({"TSLA"}, [])
    live.exchange.hold("TSLA", 0, 200)
    live.manage()


@on_robinhood
def test_the_owners_later_sale_comes_out_of_the_owners_shares(holding):
    for side, shares in (("buy", 8), ("sell", 5)):
        holding.wait(minutes=1)
        holding.exchange.by_hand(side, "AAPL", shares)
        holding.manage(AAPL=100)
    holding.manage(AAPL=90)
    assert (holding.exchange.shares("AAPL"), closed(holding)) == (3, [("10", "90", "stop-loss")])


@on_alpaca
def test_shares_bought_back_by_the_owner_after_a_tick_saw_the_sale_are_the_owners(holding):
    for side in ("sell", "buy"):
        holding.wait(minutes=1)
        holding.exchange.by_hand(side, "AAPL", 10)
        holding.manage(AAPL=100)
    holding.manage(AAPL=90)
    assert sales(holding) == []


@on_robinhood
def test_shares_sold_and_bought_back_by_the_owner_between_ticks_are_the_owners(holding):
    for side, shares in (("sell", 10), ("buy", 30)):
        holding.wait(minutes=1)
        holding.exchange.by_hand(side, "AAPL", shares)
    holding.manage(AAPL=90)
    assert sales(holding) == []


@pytest.mark.parametrize("bid", [80, 89.5])
def test_the_owners_limit_buy_does_not_hold_up_a_stop(holding, bid):
    theirs = holding.exchange.by_hand("buy", "AAPL", 5, limit=bid)
    holding.manage(AAPL=90)
    assert (holding.exchange.shares("AAPL"), theirs.status) == (0, "open")


def test_the_owners_limit_buy_does_not_strand_a_fraction_in_silence(live):
    live.arm(sizing={"value": 10.5})
    live.buy(AAPL=100)
    live.exchange.by_hand("buy", "AAPL", 5, limit=80)
    ran = live.manage(code=None, AAPL=90)
    left = live.exchange.shares("AAPL")
    assert left < 1 and bool(left) == bool(ran.code)


@on_alpaca
def test_a_limit_that_stands_in_for_a_market_sale_follows_the_price_down(holding):
    holding.exchange.by_hand("buy", "AAPL", 5, limit=50)
    holding.exchange.on_place = "rest"
    holding.manage(code=None, AAPL=90)
    holding.exchange.on_place = "fill"
    holding.wait(minutes=1)
    holding.manage(AAPL=80)
    assert closed(holding) == [("10", "80", "stop-loss")]


@on_alpaca
def test_the_owners_market_buy_blocks_the_stop_aloud_and_is_left_alone(holding):
    theirs = holding.exchange.by_hand("buy", "AAPL", 5, rest=True)
    holding.manage(code=4, AAPL=90)
    assert (unprotected(holding), theirs.status) == ({"AAPL"}, "open")
    theirs.status = "cancelled"
    holding.wait(minutes=3)
    holding.manage(AAPL=90)
    assert holding.exchange.holdings == {}


@pytest.mark.parametrize("reserved", [10, 4])
def test_shares_that_the_owners_order_reserves_are_a_fault_before_the_stop_is_due(holding, reserved):
    theirs = holding.exchange.by_hand("sell", "AAPL", reserved, limit=200, time_in_force="gtc")
    holding.manage(code=4, AAPL=100)
    holding.manage(code=4, AAPL=90)
    assert (holding.exchange.shares("AAPL"), theirs.status) == (reserved, "open")
    theirs.status = "cancelled"
    holding.wait(minutes=1)
    holding.manage(AAPL=90)
    assert holding.exchange.holdings == {}


def test_an_order_of_the_owners_from_days_ago_still_counts_as_reserving(holding):
    holding.exchange.by_hand("sell", "AAPL", 10, limit=200, time_in_force="gtc")
    for _ in range(3):
        holding.manage(code=4, AAPL=100)
        holding.wait(days=1)


def test_the_owners_stop_on_the_owners_shares_is_no_fault_and_stays(holding):
    holding.arm(exit={"brokerStop": True})
    holding.wait(minutes=1)
    holding.exchange.by_hand("buy", "AAPL", 5)
    theirs = holding.exchange.by_hand("sell", "AAPL", 5, stop=50)
    holding.manage(AAPL=100)
    assert resting(holding) == [(10, 95)]
    holding.manage(AAPL=120)
    assert (holding.exchange.shares("AAPL"), theirs.status) == (5, "open")


def test_a_resting_stop_goes_with_the_shares_so_that_it_cannot_open_a_short(holding):
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.wait(minutes=1)
    holding.exchange.by_hand("sell", "AAPL", 4)
    holding.manage(AAPL=100)
    assert resting(holding) == [(6, 95)]


@on_robinhood
def test_a_symbol_that_the_owner_is_buying_is_not_bought_beside_it_and_then_confused(live):
    live.arm()
    live.quote(AAPL=100)
    theirs = live.exchange.by_hand("buy", "AAPL", 7, rest=True)
    live.buy(AAPL=100)
    live.wait(minutes=1)
    live.exchange.fill(theirs)
    live.manage(AAPL=90)
    assert (live.exchange.shares("AAPL"), sales(live)) == (7, buys(live))
