"""A client id that the broker has seen before neither holds a stop back nor has an older order taken for it."""

from datetime import timedelta

import pytest

from cortex_cli.engine import turns
from tests.engine.test_amnesia import backup, removal
from tests.support.exchange import Refusal
from tests.support.protection import closed, next_day, on_alpaca, on_robinhood, resting, sales, unprotected, verifies


def forget_a_sale_that_was_rejected(desk):
    restore, desk.exchange.on_place = backup(desk), "reject"
    desk.manage(code=4, AAPL=90)
    desk.exchange.on_place = "fill"
    restore()
    desk.wait(minutes=1)


def test_a_stop_goes_in_the_tick_that_finds_its_id_used(holding, without_the_list):
    forget_a_sale_that_was_rejected(holding)
    without_the_list()
    holding.manage(code=None, AAPL=90)
    assert (closed(holding), verifies(holding)) == ([("10", "90", "stop-loss")], True)


def test_where_an_ended_order_frees_its_id_the_new_order_is_the_one_followed(holding, without_the_list, monkeypatch):
    forget_a_sale_that_was_rejected(holding)
    without_the_list()
    exchange, (_, old) = holding.exchange, holding.exchange.orders
    reused, old.client_id, place = old.client_id, "freed", exchange.place
    monkeypatch.setattr(exchange, "place", lambda *terms: (place(*terms), setattr(old, "client_id", reused))[0])
    holding.manage(code=None, AAPL=90)
    holding.manage(code=None, AAPL=90)
    assert (closed(holding), exchange.orders[-1].client_id) == ([("10", "90", "stop-loss")], reused)


@pytest.fixture
def used(holding, monkeypatch):
    """The ids that the broker remembers. One that it refused is then called a repeat, with no order under it."""
    exchange, used, place = holding.exchange, set(), holding.exchange.place

    def remembering(client_id, *terms):
        if client_id in used:
            raise Refusal("duplicate")
        used.add(client_id)
        return place(client_id, *terms)

    monkeypatch.setattr(exchange, "place", remembering)
    return used


def refuse_the_stop(desk):
    desk.exchange.untradable.add("AAPL")
    desk.manage(code=4, AAPL=90)
    desk.exchange.untradable.clear()
    desk.wait(minutes=3)


def test_a_refusal_that_used_up_the_id_does_not_hold_the_next_sale(holding, used):
    refuse_the_stop(holding)
    holding.manage(AAPL=90)
    assert (len(used), closed(holding), unprotected(holding)) == (2, [("10", "90", "stop-loss")], set())


def test_beside_the_owners_shares_it_holds_one_sale_until_the_broker_is_known_to_keep_refused_ids(holding, used):
    holding.exchange.by_hand("buy", "AAPL", 5)
    refuse_the_stop(holding)
    holding.manage(code=4, AAPL=90)
    holding.wait(minutes=5)
    refuse_the_stop(holding)
    assert closed(holding) == []
    holding.manage(AAPL=90)
    assert (closed(holding), holding.exchange.shares("AAPL")) == ([("10", "90", "stop-loss")], 5)


def leave_an_unlisted_buy_open(desk):
    desk.exchange.listing_delay = timedelta(seconds=90)
    desk.exchange.by_hand("buy", "AAPL", 5, limit=50)


@on_alpaca
def test_a_wash_trade_that_used_up_the_id_is_followed_by_its_limit_in_that_tick(holding, used):
    leave_an_unlisted_buy_open(holding)
    holding.exchange.listing_delay = timedelta()
    holding.manage(AAPL=90)
    assert (len(used), closed(holding)) == (2, [("10", "90", "stop-loss")])


@on_alpaca
def test_no_id_is_spent_on_a_sale_that_the_owners_listed_buy_would_have_refused(holding, used):
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.exchange.by_hand("buy", "AAPL", 5, limit=50)
    holding.manage(AAPL=90)
    assert (len(used), closed(holding)) == (1, [("10", "90", "stop-loss")])


@on_alpaca
@pytest.mark.parametrize(("owners", "limit", "kind"), [(15, 92, "simple"), (15, 50, "bracket"), (0, 50, "simple")])
def test_otherwise_a_market_sale_is_tried_first(holding, owners, limit, kind):
    holding.exchange.refuses_washes = False
    if owners:
        holding.exchange.by_hand("buy", "AAPL", owners)
    holding.exchange.by_hand("buy", "AAPL", 5, limit=limit, rest=True).order_class = kind
    holding.manage(AAPL=90)
    assert (holding.exchange.orders[-1].type, closed(holding)) == ("market", [("10", "90", "stop-loss")])


@on_alpaca
def test_a_sale_that_was_sent_again_on_other_terms_is_still_the_stop_loss(holding):
    leave_an_unlisted_buy_open(holding)
    holding.exchange.fail("place", None, "error_after")
    for price in (90, 85, 85):
        holding.manage(code=None, AAPL=price)
        holding.wait(minutes=1)
    assert closed(holding) == [("10", "90", "stop-loss")]


@pytest.mark.parametrize("owners", [0, 15])
def test_an_unknown_part_sale_leaves_the_rest_under_a_stop(holding, owners):
    if owners:
        holding.exchange.by_hand("buy", "AAPL", owners)
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.exchange.refuse("place", 500, "down", type="limit")
    holding.run("sell", "AAPL", "--shares", 2, "--limit", 120, code=4)
    assert resting(holding) == [(8, 95)]


@pytest.mark.parametrize("can_look_it_up", [True, False])
def test_a_due_stop_goes_at_once_under_the_id_of_an_unknown_resting_one(holding, can_look_it_up):
    exchange = holding.exchange
    exchange.by_hand("buy", "AAPL", 15)
    exchange.by_hand("sell", "AAPL", 5, limit=200)
    holding.arm(exit={"brokerStop": True})
    outage = exchange.refuse("place", 500, "down")
    holding.manage(code=4, AAPL=100)
    lost = [each["clientId"] for each in holding.events("order_intended") if each["purpose"] == "protect"]
    outage.end()
    if not can_look_it_up:
        exchange.refuse("orders", 500, "down")
    holding.manage(code=None, AAPL=90)
    assert ([exchange.orders[-1].client_id], exchange.shares("AAPL"), verifies(holding)) == (lost, 15, True)


@pytest.mark.parametrize("limit", [[], ["--limit", 120]])
def test_an_unknown_part_sale_that_the_holdings_show_holds_only_its_own_shares(holding, limit):
    exchange = holding.exchange
    exchange.by_hand("buy", "AAPL", 15)
    exchange.listing_delay = timedelta(minutes=20)
    exchange.fail("place", "error_after")
    holding.run("sell", "AAPL", "--shares", 2, *limit, code=4)
    exchange.listing_delay = timedelta()
    holding.wait(minutes=1)
    holding.manage(code=4, AAPL=90)
    assert sales(holding) == [("AAPL", 2), ("AAPL", 8)]


def test_a_part_sale_goes_although_the_stop_ahead_of_it_gets_no_answer(holding):
    holding.wait(minutes=2)
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.exchange.refuse("place", 500, "down", type="stop")
    holding.run("sell", "AAPL", "--shares", 2, code=None)
    assert sales(holding) == [("AAPL", 2)]


def test_a_lost_stop_that_used_up_its_id_does_not_hold_the_real_one(holding, used):
    holding.wait(minutes=2)
    holding.arm(exit={"brokerStop": True})
    holding.exchange.untradable.add("AAPL")
    holding.exchange.fail("place", "error_after")
    holding.manage(code=4, AAPL=100)
    holding.exchange.untradable.clear()
    holding.manage(code=None, AAPL=90)
    assert closed(holding) == [("10", "90", "stop-loss")]


def test_yesterdays_unknown_sale_is_sent_under_an_id_of_today(holding):
    outage = holding.exchange.refuse("place", 500, "down")
    holding.manage(code=4, AAPL=90)
    outage.end()
    next_day(holding)
    holding.manage(code=None, AAPL=90)
    ids = {each["clientId"] for each in holding.events("order_intended") if each["action"] == "sell"}
    assert (len(ids), closed(holding)) == (2, [("10", "90", "stop-loss")])


@on_robinhood
def test_ids_that_refusals_used_up_cost_a_restored_book_one_tick(holding, used):
    exchange, restore = holding.exchange, backup(holding)
    exchange.untradable.add("AAPL")
    for _ in range(3):
        holding.wait(minutes=3)
        holding.manage(code=4, AAPL=90)
    exchange.untradable.clear()
    restore()
    for code in (4, None):
        holding.wait(minutes=1)
        holding.manage(code=code, AAPL=90)
    assert (len(used), closed(holding), verifies(holding)) == (4, [("10", "90", "stop-loss")], True)


def test_a_sale_whose_id_is_taken_does_not_take_a_new_purchase_while_both_reads_lag(holding):
    exchange, restore = holding.exchange, backup(holding)
    exchange.frozen_positions, exchange.listing_delay = exchange.positions(), timedelta(seconds=15)
    holding.manage(code=None, AAPL=90)
    exchange.by_hand("buy", "AAPL", 10)
    restore()
    holding.manage(code=4, AAPL=90)
    assert exchange.shares("AAPL") == 10


@pytest.mark.parametrize("last_attempt", [None, "error_after"])
def test_a_sale_that_went_through_on_a_late_attempt_has_its_full_time_to_be_listed(holding, last_attempt):
    exchange = holding.exchange
    exchange.by_hand("buy", "AAPL", 15)
    exchange.fail("place", "error", last_attempt)
    holding.manage(code=4, AAPL=90)
    exchange.frozen_positions, exchange.listing_delay = exchange.positions(), timedelta(minutes=4)
    for minutes in (4, 2, 1):
        holding.wait(minutes=minutes)
        holding.manage(code=None, AAPL=90)
    assert exchange.shares("AAPL") == 15


@on_alpaca
@pytest.mark.parametrize(("was_sold", "price"), [(True, 90), (False, 90), (True, 100)])
def test_where_a_filled_order_frees_its_id_that_is_looked_up_first(holding, without_the_list, was_sold, price):
    holding.wait(minutes=10)
    holding.manage(AAPL=100)
    exchange, restore = holding.exchange, backup(holding)
    holding.wait(minutes=1)
    holding.manage(AAPL=90 if was_sold else 100)
    holding.wait(minutes=1)
    exchange.by_hand("buy", "AAPL", 25)
    restore()
    without_the_list()
    exchange.frees_ids = True
    holding.arm(exit={"brokerStop": price == 100})
    for _ in range(2):
        holding.manage(code=4, AAPL=price)
        holding.wait(minutes=6)
    assert (exchange.free("AAPL"), verifies(holding)) == (25, True)


@pytest.mark.parametrize("is_listed", [True, False])
def test_the_sale_of_an_earlier_state_is_not_taken_for_todays_stop(holding, monkeypatch, is_listed):
    """Where the list has left that sale out, only its time tells it from the new one."""
    holding.run("sell", "AAPL", "--shares", 4)
    holding.wait(hours=1)
    with monkeypatch.context() as patch:
        if not is_listed:
            patch.setattr(turns, "note_taken", lambda *_: None)
        removal(holding)()
        holding.run("adopt", "AAPL", code=None)
    holding.manage(code=0 if is_listed else None, AAPL=90)
    assert (closed(holding), holding.exchange.shares("AAPL")) == ([("6", "90", "stop-loss")], 0)


def test_a_fill_that_is_booked_is_not_booked_again_under_its_id(holding, monkeypatch):
    monkeypatch.setattr(turns, "note_taken", lambda *_: None)
    with monkeypatch.context() as patch:
        patch.setattr(turns, "_next_turn", lambda *_: 0)
        for shares in (4, 1):
            holding.run("sell", "AAPL", "--shares", shares, code=None)
    holding.manage(code=None)
    assert ([each[0] for each in closed(holding)], holding.exchange.shares("AAPL")) == (["4", "1"], 5)
