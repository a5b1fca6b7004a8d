"""`exit.brokerStop` never leaves less protection than having none."""

from datetime import timedelta
from decimal import Decimal

import pytest

from tests.support.protection import closed, next_day, on_alpaca, on_robinhood, resting, sales, unprotected, verifies


@pytest.fixture
def covered(live):
    """10 AAPL bought at 100, with a stop resting at 95. It takes profit at 115."""
    live.arm(exit={"brokerStop": True})
    live.buy(AAPL=100)
    assert resting(live) == [(10, 95)]
    return live


@pytest.fixture
def uncovered(holding):
    """The next tick places the first stop."""
    holding.arm(exit={"brokerStop": True})
    return holding


@on_alpaca
def test_a_stop_is_raised_in_place(covered):
    for price in (110, 112):
        covered.manage(AAPL=price)
    assert (resting(covered), covered.exchange.calls["cancel"]) == ([(10, 104.16)], 0)
    covered.manage(AAPL=104)
    assert (closed(covered), sales(covered)) == ([("10", "104", "trailing-stop")], [])
    assert verifies(covered)


@on_alpaca
def test_an_old_stop_that_fills_during_its_replacement_is_one_sale(covered):
    covered.exchange.on_replace, covered.exchange.enforces_intent = "fill", False
    covered.manage(code=None, AAPL=110)
    covered.manage(AAPL=90)
    assert (covered.exchange.holdings, covered.exchange.open_orders(), len(covered.trades())) == ({}, [], 1)


@on_alpaca
def test_a_cancel_refused_during_a_replacement_does_not_mean_that_the_stop_has_ended(covered):
    covered.exchange.on_replace = "pending"
    covered.manage(code=None, AAPL=110)
    covered.manage(code=4, AAPL=116)
    assert (sales(covered), covered.exchange.covered("AAPL")) == ([], 10)
    covered.exchange.finish_replacing()
    covered.wait(minutes=1)
    covered.manage(AAPL=116)
    assert (covered.exchange.holdings, covered.exchange.open_orders()) == ({}, [])


@on_alpaca
@pytest.mark.parametrize("fault", [422, 429, "error", "drop_after"])
def test_a_raise_that_fails_keeps_the_shares_covered_and_is_made_later(covered, fault):
    if isinstance(fault, int):
        covered.exchange.refuse("replace", fault, "not now")
    else:
        covered.exchange.fail("replace", fault)
    covered.manage(code=None, AAPL=110)
    assert covered.exchange.covered("AAPL") == 10
    covered.exchange.heal()
    covered.wait(minutes=6)
    covered.manage(AAPL=110)
    assert resting(covered) == [(10, 102.3)]


@on_alpaca
def test_a_stop_that_the_broker_replaces_by_itself_is_still_ours(covered):
    covered.exchange.replace(covered.exchange.open_orders()[0].id, stop_price=94.8)
    covered.manage(AAPL=100)
    assert covered.exchange.covered("AAPL") == 10
    covered.manage(AAPL=116)
    assert (covered.exchange.holdings, covered.exchange.open_orders()) == ({}, [])


@on_robinhood
@pytest.mark.parametrize("refusal", ["blocked", "wash", "forbidden", "risk desk"])
def test_a_refused_stop_is_a_fault_that_does_not_flood_or_hold_up_the_real_stop(uncovered, refusal):
    exchange = uncovered.exchange
    exchange.blocked, exchange.on_place = refusal == "blocked", "reject" if refusal == "risk desk" else "fill"
    if refusal == "wash":
        exchange.by_hand("buy", "AAPL", 1, limit=50)
    if refusal == "forbidden":
        exchange.refuse("place", 400, "no stops on this stock", type="stop")
    before = exchange.calls["place"]
    for _ in range(3):
        uncovered.manage(code=4, AAPL=100)
        uncovered.wait(seconds=30)
    assert exchange.calls["place"] - before <= 2
    exchange.blocked, exchange.on_place = False, "fill"
    uncovered.manage(AAPL=90)
    assert exchange.shares("AAPL") == 0


def test_a_throttled_stop_is_placed_in_the_same_tick(uncovered):
    uncovered.exchange.refuse("place", 429, "slow down", times=1)
    uncovered.manage(AAPL=100)
    assert resting(uncovered) == [(10, 95)]


@pytest.mark.parametrize("status", [429, 503])
def test_try_again_is_not_no(uncovered, status):
    fault = uncovered.exchange.refuse("place", status, "later")
    uncovered.manage(code=4, AAPL=100)
    fault.end()
    uncovered.wait(minutes=1)
    uncovered.manage(AAPL=100)
    assert resting(uncovered) == [(10, 95)]


def test_a_stop_lasts_a_day_where_gtc_is_refused_and_is_renewed(uncovered):
    uncovered.exchange.day_only.add("AAPL")
    for _ in range(2):
        uncovered.manage(AAPL=100)
        assert [each.time_in_force for each in uncovered.exchange.open_orders()] == ["day"]
        next_day(uncovered)


@on_alpaca
@pytest.mark.parametrize("status", ["cancelled", "expired", "rejected"])
def test_a_stop_that_the_broker_ends_is_put_back(covered, status):
    covered.exchange.open_orders()[0].status = status
    covered.wait(minutes=1)
    covered.manage(code=None, AAPL=100)
    if status == "rejected":
        covered.wait(minutes=6)
        covered.manage(AAPL=100)
    assert (resting(covered), unprotected(covered)) == ([(10, 95)], set())


@pytest.mark.parametrize("price", [100, 90])
def test_a_stop_that_the_broker_has_lost_blocks_nothing(covered, price):
    lost = covered.exchange.open_orders()[0]
    lost.status, lost.listed_at = "cancelled", lost.listed_at + timedelta(days=999)
    covered.wait(minutes=1)
    covered.manage(AAPL=price)
    assert (resting(covered), sales(covered)) == (([(10, 95)], []) if price == 100 else ([], [("AAPL", 10)]))


def test_a_stop_that_never_arrived_does_not_block_the_real_one(uncovered):
    uncovered.exchange.refuse("place", 500, "oops", type="stop")
    uncovered.manage(code=4, AAPL=100)
    uncovered.wait(minutes=1)
    uncovered.manage(AAPL=90)
    assert sales(uncovered) == [("AAPL", 10)]


def test_a_stop_that_arrived_unanswered_and_unlisted_is_not_doubled(uncovered):
    exchange = uncovered.exchange
    exchange.listing_delay, exchange.enforces_intent = timedelta(minutes=3), False
    exchange.fail("place", "drop_after")
    for price in (100, 100, 90, 90):
        uncovered.manage(code=None, AAPL=price)
        uncovered.wait(minutes=1)
    assert (exchange.holdings, len(uncovered.sent("sell")), len(uncovered.trades())) == ({}, 1, 1)


@pytest.mark.parametrize("status", [400, 429])
def test_a_stop_cancelled_for_a_sale_that_fails_is_put_back_in_that_tick(covered, status):
    covered.exchange.refuse("place", status, "not this sale", type="market")
    covered.manage(code=4, AAPL=116)
    assert covered.exchange.covered("AAPL") == 10
    covered.exchange.heal()
    covered.wait(minutes=1)
    covered.manage(AAPL=116)
    assert (covered.exchange.holdings, covered.exchange.open_orders()) == ({}, [])


def test_a_sale_of_unknown_fate_raises_the_alarm_instead_of_getting_its_stop_back(covered):
    """The sale may exist, and a stop beside it could sell twice."""
    covered.exchange.refuse("place", 500, "not this sale", type="market")
    covered.manage(code=4, AAPL=116)
    assert (unprotected(covered), covered.exchange.open_orders()) == ({"AAPL"}, [])
    covered.exchange.heal()
    covered.wait(minutes=1)
    covered.manage(AAPL=116)
    assert sales(covered) == [("AAPL", 10)]


@pytest.mark.parametrize("operation", ["positions", "account", "orders"])
def test_a_failed_read_after_the_cancel_leaves_the_shares_sold_or_covered(covered, monkeypatch, operation):
    exchange, cancel = covered.exchange, covered.exchange.cancel

    def cancel_then_fail(order_id):
        cancel(order_id)
        exchange.refuse(operation, 500, "down")

    monkeypatch.setattr(exchange, "cancel", cancel_then_fail)
    covered.wait(minutes=1)
    covered.manage(code=None, AAPL=116)
    assert exchange.shares("AAPL") == exchange.covered("AAPL")


@on_alpaca
def test_the_rest_of_a_partial_sale_is_covered_in_that_tick(covered):
    covered.arm(exit={"partialTpPct": 5})
    covered.manage(AAPL=106)
    assert (sales(covered), resting(covered)) == ([("AAPL", 5)], [(5, 98.58)])


@on_robinhood
def test_a_stop_that_the_price_has_passed_without_filling_is_replaced_by_a_sale(covered):
    covered.exchange.open_orders()[0].waits = True
    for _ in range(2):
        covered.manage(code=None, AAPL=90)
        covered.wait(minutes=1)
    assert (covered.exchange.holdings, covered.exchange.open_orders()) == ({}, [])


@on_robinhood
def test_a_stop_that_awaits_approval_in_the_app_is_a_fault_until_it_is_approved(uncovered):
    uncovered.server.needs_approval = True
    for _ in range(2):
        uncovered.manage(code=4, AAPL=100)
        uncovered.wait(minutes=1)
    (approval,) = uncovered.server.approvals
    uncovered.server.approve(approval)
    uncovered.manage(AAPL=100)
    assert (resting(uncovered), uncovered.server.approvals) == ([(10, 95)], {})


@on_robinhood
def test_a_stop_that_awaits_approval_does_not_hold_up_the_real_one(uncovered):
    uncovered.server.needs_approval = True
    uncovered.manage(code=4, AAPL=100)
    uncovered.manage(code=None, AAPL=90)
    assert [each["type"] for each in uncovered.server.approvals.values()] == ["market"]


@on_robinhood
def test_a_resting_stop_is_not_given_up_for_a_higher_one_that_needs_approval(uncovered):
    uncovered.server.needs_approval = True
    uncovered.manage(code=4, AAPL=100)
    (approval,) = uncovered.server.approvals
    uncovered.server.approve(approval)
    uncovered.manage(AAPL=100)
    uncovered.manage(AAPL=110)
    assert (resting(uncovered), uncovered.server.approvals) == ([(10, 95)], {})


def test_shares_that_a_sale_has_just_taken_get_no_stop_as_well(holding):
    holding.exchange.by_hand("sell", "AAPL", 6, limit=200, time_in_force="gtc")
    holding.arm(exit={"brokerStop": True})
    holding.manage(code=4, AAPL=116)
    asked = [
        (each["shares"], each["stopPrice"]) for each in holding.events("order_intended") if each["action"] == "sell"
    ]
    assert asked == [("4", None)]


@pytest.mark.parametrize("status", [400, 429])
def test_a_refused_part_sale_leaves_every_share_covered(covered, status):
    covered.arm(exit={"brokerStop": True, "partialTpPct": 1})
    covered.exchange.refuse("place", status, "no", type="market")
    for _ in range(2):
        covered.manage(code=4, AAPL=101)
        assert resting(covered) == [(10, 95)]


def test_a_stop_that_fills_at_its_price_from_before_a_split_does_not_sell_the_rest(covered):
    next_day(covered)
    covered.exchange.hold("AAPL", 20, 50)
    covered.exchange.announce("forward_split", symbol="AAPL", old_rate=1, new_rate=2)
    covered.exchange.adjusted_closes["AAPL"] = Decimal(50)
    covered.manage(AAPL=50)
    assert (sales(covered), resting(covered)) == ([], [(10, 47.5)])
