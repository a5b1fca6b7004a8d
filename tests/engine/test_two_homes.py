"""Two homes on one account that decide at the same instant make one order between them."""

import shutil
from copy import copy

import pytest

from cortex_cli.adapters.alpaca.broker import AlpacaBroker
from cortex_cli.engine.gate.sending import Sending
from tests.support.protection import buys, closed, on_alpaca, resting, sales, unprotected, verifies


def twin(desk, *, with_state, manages=True):
    other = copy(desk)
    ignored = None if with_state else shutil.ignore_patterns("state")
    other.home = shutil.copytree(desk.home, desk.home.with_name("second"), ignore=ignored)
    other.run("arm", "--yes")
    if manages:
        other.run("manage", code=None)
    return other


@pytest.fixture
def race(monkeypatch):
    """Runs a command in both homes. The second has read the broker and saved its order when the first starts."""

    def run(first, second, command):
        carry_out = Sending.carry_out

        def overtaken(sending, work):
            monkeypatch.setattr(Sending, "carry_out", carry_out)
            first.run(command, code=None)
            return carry_out(sending, work)

        monkeypatch.setattr(Sending, "carry_out", overtaken)
        ran = second.run(command, code=None)
        assert Sending.carry_out is carry_out
        return ran

    return run


def signal(*desks):
    for desk in desks:
        desk.quote(AAPL=100)
        desk.signal("AAPL")


@pytest.mark.parametrize("with_state", [False, True])
def test_only_one_buys_and_the_other_does_not_book_the_fill(live, race, with_state):
    live.arm()
    other = twin(live, with_state=with_state)
    signal(live, other)
    lost = race(live, other, "intake")
    assert (buys(live), lost.code) == ([("AAPL", 10)], 4)
    assert "another Cortex home" in lost.out
    other.manage(code=4, AAPL=90)
    assert (sales(live), other.alerts()) == ([], ["unmanaged"])
    live.manage(AAPL=90)
    other.manage(AAPL=90)
    assert (len(closed(live)), closed(other), verifies(other)) == (1, [], True)


@on_alpaca
def test_a_buy_that_one_home_had_refused_does_not_put_them_out_of_step(live, race):
    live.arm()
    other = twin(live, with_state=False)
    live.exchange.refuse("place", 403, "insufficient buying power", times=1)
    signal(other)
    other.run("intake", code=4)
    signal(live, other)
    race(live, other, "intake")
    assert buys(live) == [("AAPL", 10)]


@on_alpaca
def test_a_second_trade_of_the_day_is_made_once_too(live, race):
    live.arm(entry={"reentryCooldownMinutes": None})
    live.buy(AAPL=100)
    live.manage(AAPL=90)
    other = twin(live, with_state=False)
    other.run("intake", code=None)
    live.wait(hours=2)
    signal(live, other)
    race(live, other, "intake")
    assert buys(live) == [("AAPL", 10)] * 2


@pytest.mark.parametrize("with_state", [False, True])
def test_shares_that_both_manage_are_sold_once_and_the_owners_stay(holding, race, with_state):
    other = twin(holding, with_state=with_state)
    other.run("adopt", "AAPL", code=None)
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.quote(AAPL=90)
    race(holding, other, "manage")
    for desk in (holding, other):
        desk.manage(AAPL=90)
        assert (closed(desk), unprotected(desk), verifies(desk)) == ([("10", "90", "stop-loss")], set(), True)
    assert holding.exchange.shares("AAPL") == 15


def test_a_copied_home_rests_no_second_stop(holding, race):
    holding.exchange.by_hand("buy", "AAPL", 15)
    other = twin(holding, with_state=True)
    for desk in (holding, other):
        desk.profile(exit={"brokerStop": True})
        desk.run("arm", "--yes")
    race(holding, other, "manage")
    assert (resting(holding), len(holding.sent("sell"))) == ([(10, 95)], 1)


@on_alpaca
def test_a_home_leaves_alone_the_buy_and_the_stop_of_one_that_it_knows_of(live):
    live.arm()
    other = twin(live, with_state=False)
    live.arm(exit={"brokerStop": True})
    live.buy(AAPL=100)
    other.manage(code=4, AAPL=100)
    assert (resting(live), other.alerts()) == ([(10, 95)], ["unmanaged"])


@on_alpaca
def test_a_part_that_the_other_home_sold_does_not_make_this_one_sell_the_rest(holding):
    holding.arm(exit={"partialTpPct": 4})
    other = twin(holding, with_state=True)
    holding.manage(AAPL=105)
    other.manage(AAPL=105)
    assert sales(holding) == [("AAPL", 5)]


@on_alpaca
def test_a_sale_that_only_the_list_shows_is_booked_before_the_other_homes_next_buy(holding, monkeypatch):
    """The lookup is answered before the other home sends the sale again, and the list after it has bought anew."""
    holding.arm(entry={"reentryCooldownMinutes": None})
    outage = holding.exchange.refuse("place", 500, "down")
    holding.manage(code=4, AAPL=90)
    outage.end()
    other = twin(holding, with_state=True, manages=False)
    holding.manage(AAPL=90)
    holding.wait(minutes=1)
    holding.buy(AAPL=90)
    other.wait(minutes=1)
    monkeypatch.setattr(AlpacaBroker, "lookup", lambda *_: {})
    other.manage(code=None, AAPL=90)
    assert (sales(holding), closed(other), other.shares()) == ([("AAPL", 10)], closed(holding), {"AAPL": "10"})


def sharing(holding, *, with_state=False):
    """A second home that manages the same 10 AAPL, beside 15 of the owner's."""
    other = twin(holding, with_state=with_state)
    other.run("adopt", "AAPL", code=None)
    holding.wait(minutes=1)
    holding.exchange.by_hand("buy", "AAPL", 15)
    for desk in (holding, other):
        desk.manage(code=None, AAPL=100)
    return other


def test_two_homes_rest_one_stop_beside_the_owners_shares(holding, race):
    other = sharing(holding)
    holding.arm(exit={"brokerStop": True})
    other.arm(exit={"brokerStop": True, "stopLossPct": 4})
    race(holding, other, "manage")
    assert (resting(holding), verifies(other)) == ([(10, 96)], True)


def test_a_sale_whose_id_a_stop_has_taken_cancels_it_and_goes_in_that_tick(holding, race):
    other = sharing(holding)
    holding.arm(exit={"brokerStop": True})
    other.arm(exit={"stopLossPct": 1})
    holding.quote(AAPL=98)
    race(holding, other, "manage")
    assert (closed(other), resting(holding), holding.exchange.shares("AAPL")) == ([("10", "98", "stop-loss")], [], 15)
    holding.manage(code=None, AAPL=98)
    assert (len(closed(holding)), unprotected(holding), unprotected(other)) == (1, set(), set())


def test_a_sale_that_is_tried_again_meets_the_other_homes(holding, race):
    other = sharing(holding)
    holding.exchange.refuse("place", 403, "not now", times=1)
    other.manage(code=4, AAPL=90)
    holding.wait(minutes=3)
    race(holding, other, "manage")
    assert (sales(holding), closed(other)) == ([("AAPL", 10)], [("10", "90", "stop-loss")])


def test_a_stop_that_the_other_home_rested_sells_the_managed_shares_and_not_the_owners(holding):
    other = twin(holding, with_state=False)
    other.run("adopt", "AAPL", code=None)
    holding.arm(exit={"brokerStop": True})
    holding.manage(AAPL=100)
    holding.wait(minutes=1)
    holding.exchange.by_hand("buy", "AAPL", 15)
    other.manage(code=None, AAPL=90)
    assert (sales(holding), len(closed(other)), holding.exchange.shares("AAPL")) == ([], 1, 15)


def test_a_lost_part_sale_does_not_let_a_stop_skip_the_other_homes_sale(holding, race):
    """Neither home has met an order of the other's."""
    holding.exchange.by_hand("buy", "AAPL", 15)
    other = twin(holding, with_state=True)
    outage = holding.exchange.refuse("place", 500, "down")
    other.run("sell", "AAPL", "--shares", 4, code=4)
    outage.end()
    holding.wait(minutes=1)
    holding.quote(AAPL=90)
    race(holding, other, "manage")
    assert (sales(holding), holding.exchange.shares("AAPL"), verifies(other)) == ([("AAPL", 10)], 15, True)


@on_alpaca
def test_while_the_list_is_prompt_homes_that_buy_at_once_pass_a_cap_by_one_buy_at_most(live, race):
    live.arm(caps={"maxOpenPositions": 3})
    other = twin(live, with_state=False)
    for desk, symbols in ((live, ("AAPL", "MSFT", "JPM")), (other, ("KO", "XOM", "WMT"))):
        for symbol in symbols:
            desk.quote(**{symbol: 100})
            desk.signal(symbol)
    lost = race(live, other, "intake")
    assert (len(buys(live)), lost.code, verifies(other)) == (4, 4, True)
    assert "another Cortex home has just bought" in lost.out


@on_alpaca
def test_of_two_part_sales_of_different_sizes_one_is_made(holding, race):
    other = sharing(holding)
    holding.arm(exit={"partialTpPct": 4, "partialCloseFraction": 0.6})
    other.arm(exit={"partialTpPct": 4, "partialCloseFraction": 0.3})
    holding.quote(AAPL=105)
    race(holding, other, "manage")
    other.manage(AAPL=105)
    assert (sales(holding), other.shares()) == ([("AAPL", 6)], holding.shares())
