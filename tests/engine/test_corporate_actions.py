"""Value that was split, paid out or spun off is not a fall. Each case starts from 10 AAPL bought at 100."""

from typing import NamedTuple

import pytest

from cortex_cli.domain.calendar import trading_date
from tests.support.protection import (
    closed,
    level,
    next_day,
    on_alpaca,
    on_robinhood,
    resting,
    sales,
    unprotected,
    verifies,
)


class Case(NamedTuple):
    """The feed's row, and then the holding that follows from it: its symbol, shares and fair price."""

    row: dict
    symbol: str
    shares: float
    price: float


MERGER = {"acquiree_symbol": "AAPL", "acquirer_symbol": "NEWCO", "acquiree_rate": 2, "acquirer_rate": 1}
CHILD = {"source_symbol": "AAPL", "new_symbol": "KID"}  # KID trades at 40.
UNITS = {"old_symbol": "AAPL", "new_symbol": "NEWCO", "alternate_symbol": "KID", "old_rate": 1, "new_rate": 1}
CASES = {
    "name_change": Case({"old_symbol": "AAPL", "new_symbol": "NEWCO"}, "NEWCO", 10, 100),
    "forward_split": Case({"symbol": "AAPL", "old_rate": 1, "new_rate": 4}, "AAPL", 40, 25),
    "reverse_split": Case({"symbol": "AAPL", "old_rate": 5, "new_rate": 1, "new_symbol": "NEWCO"}, "NEWCO", 2, 500),
    "unit_split": Case(UNITS | {"alternate_rate": 0.5}, "NEWCO", 10, 80),
    "spin_off": Case(CHILD | {"source_rate": 2, "new_rate": 1}, "AAPL", 10, 80),
    "rights_distribution": Case(CHILD | {"rate": 0.25}, "AAPL", 10, 90),
    "stock_dividend": Case({"symbol": "AAPL", "rate": 0.25}, "AAPL", 12.5, 80),
    "cash_dividend": Case({"symbol": "AAPL", "rate": 20, "special": True}, "AAPL", 10, 80),
    "stock_merger": Case(MERGER, "NEWCO", 5, 200),
    "stock_and_cash_merger": Case(MERGER | {"cash_rate": 20}, "NEWCO", 5, 160),
}
ENDINGS = {
    "cash_merger": ({"acquiree_symbol": "AAPL", "rate": 104}, "104"),
    "redemption": ({"symbol": "AAPL", "rate": 99}, "99"),
    "worthless_removal": ({"symbol": "AAPL"}, "0"),
}


@pytest.fixture
def paper(live):
    """The paper broker, with Alpaca's prices and feed."""
    live.profile(mode="paper", quoteSource="alpaca", exit={"maxHoldDays": None})
    live.buy(AAPL=100)
    next_day(live)
    return live


@pytest.fixture
def held(live):
    live.arm(exit={"maxHoldDays": None})
    live.buy(AAPL=100)
    next_day(live)
    return live


def announce(desk, kind, day=None):
    desk.exchange.announce(kind, day, **CASES[kind].row)


def trades_as(desk, case):
    desk.exchange.prices.pop("AAPL", None)
    desk.quote(KID=40, **{case.symbol: case.price})


def broker_applies(desk, case):
    desk.exchange.hold("AAPL", 0, 0)
    desk.exchange.hold(case.symbol, case.shares, 1000 / case.shares)


def assert_stop_moved_with_it(desk, case):
    assert (closed(desk), level(desk, case.symbol)) == ([], round(case.price * 0.95, 2))
    desk.wait(minutes=1)
    desk.manage(**{case.symbol: round(case.price * 0.94, 2)})
    assert [(each["symbol"], float(each["shares"])) for each in desk.trades()] == [(case.symbol, case.shares)]
    assert verifies(desk)


@on_alpaca
@pytest.mark.parametrize("kind", CASES)
def test_each_type_moves_the_stop_of_a_live_holding(held, kind):
    announce(held, kind)
    trades_as(held, CASES[kind])
    broker_applies(held, CASES[kind])
    held.manage()
    assert_stop_moved_with_it(held, CASES[kind])


@on_alpaca
@pytest.mark.parametrize("kind", CASES)
def test_each_type_leaves_a_paper_account_worth_the_same(paper, kind):
    announce(paper, kind)
    trades_as(paper, CASES[kind])
    paper.manage()
    paper.manage()
    status = paper.run("status")
    assert (float(status["equity"]), float(status["dayPnl"])) == (10_000, 0)
    assert_stop_moved_with_it(paper, CASES[kind])


@on_alpaca
@pytest.mark.parametrize("account", ["held", "paper"])
@pytest.mark.parametrize("kind", ENDINGS)
def test_an_action_that_takes_the_shares_closes_the_trade_at_its_price(live, request, account, kind):
    desk, (row, price) = request.getfixturevalue(account), ENDINGS[kind]
    desk.exchange.announce(kind, **row)
    desk.exchange.hold("AAPL", 0, 0)
    del desk.exchange.prices["AAPL"]
    desk.manage()
    assert ([each[:2] for each in closed(desk)], desk.shares(), sales(desk)) == ([("10", price)], {}, [])
    assert account == "held" or float(desk.run("status")["cash"]) == 9000 + 10 * float(price)
    assert verifies(desk)


@on_alpaca
@pytest.mark.parametrize(("kind", "left"), [("reorganization", 0), ("partial_call", 6)])
def test_an_action_with_unknown_terms_explains_missing_shares(held, kind, left):
    held.exchange.announce(kind, symbol="AAPL")
    held.manage(AAPL=100)
    held.exchange.hold("AAPL", left, 100)
    held.manage(AAPL=100)
    assert [each["shares"] for each in held.trades()] == [str(10 - left)]
    assert verifies(held)


@on_alpaca
@pytest.mark.parametrize("kind", ["forward_split", "stock_dividend", "name_change", "stock_merger"])
def test_a_broker_that_lags_the_feed_causes_no_sale(held, kind):
    announce(held, kind)
    trades_as(held, CASES[kind])
    held.manage(code=None)
    next_day(held)
    broker_applies(held, CASES[kind])
    held.manage()
    assert_stop_moved_with_it(held, CASES[kind])


@on_alpaca
@pytest.mark.parametrize("kind", ["forward_split", "name_change", "stock_merger"])
def test_a_feed_that_lags_the_broker_applies_nothing_twice(held, kind):
    day = trading_date(held.moment)
    trades_as(held, CASES[kind])
    broker_applies(held, CASES[kind])
    held.manage()
    next_day(held)
    announce(held, kind, day)
    held.manage()
    assert_stop_moved_with_it(held, CASES[kind])


@on_alpaca
def test_a_broker_that_splits_the_evening_before_causes_no_sale_and_no_false_peak(held):
    held.manage(AAPL=100)
    held.wait(hours=9)
    broker_applies(held, CASES["forward_split"])
    held.manage()
    held.wait(hours=15)
    announce(held, "forward_split")
    held.manage(AAPL=25)
    assert_stop_moved_with_it(held, CASES["forward_split"])


@on_alpaca
@pytest.mark.parametrize(("new", "old", "price"), [(4, 1, 25), (1, 5, 500)])
def test_a_broker_that_never_applies_a_split_still_has_every_share_stopped(held, new, old, price):
    held.exchange.splits.append(("AAPL", trading_date(held.moment), new, old))
    for days in (1, 8, 1):
        held.manage(AAPL=price)
        next_day(held, days)
    assert sales(held) == []
    held.manage(AAPL=price * 0.9)
    held.manage()
    assert (held.exchange.holdings, held.shares()) == ({}, {})
    assert verifies(held)


@on_alpaca
@pytest.mark.parametrize("kind", ["forward_split", "cash_dividend", "spin_off"])
def test_a_feed_that_is_down_on_the_day_has_already_said_enough(held, kind):
    announce(held, kind, trading_date(held.moment).replace(day=4))
    held.manage(AAPL=100)
    next_day(held)
    held.exchange.refuse("splits", 500, "down")
    trades_as(held, CASES[kind])
    held.manage(code=None)
    assert (sales(held), level(held)) == ([], CASES[kind].price * 0.95)
    assert verifies(held)


@on_alpaca
@pytest.mark.parametrize(("kind", "price"), [("cash_dividend", 60), ("spin_off", 60), ("forward_split", 20)])
def test_a_true_crash_on_the_day_of_an_action_still_sells(held, kind, price):
    announce(held, kind)
    broker_applies(held, CASES[kind])
    held.manage(AAPL=price, KID=40)
    assert held.exchange.holdings == {}


@on_alpaca
def test_rights_with_no_price_do_not_hide_a_crash_in_silence(held):
    held.exchange.announce("rights_distribution", **CHILD, rate=0.01)
    assert held.manage(code=None, AAPL=40).code and sales(held) == [("AAPL", 10)]


@on_alpaca
def test_a_child_with_no_price_is_valued_by_the_gap_and_the_owner_is_told(held):
    announce(held, "spin_off")
    (problem,) = held.manage(code=None, AAPL=80)["problems"]
    assert ("KID has no usable price" in problem, sales(held), level(held)) == (True, [], 76)


@on_alpaca
def test_a_dividend_that_is_processed_weeks_after_its_ex_date_is_found(held):
    announce(held, "cash_dividend")
    held.exchange.actions[0][1]["process_date"] = trading_date(held.moment).replace(day=28)
    held.manage(AAPL=80)
    assert (sales(held), level(held)) == ([], 76)


@on_alpaca
def test_shares_bought_on_the_ex_date_are_not_adjusted(live):
    live.arm()
    announce(live, "cash_dividend")
    live.buy(AAPL=100)
    next_day(live)
    live.manage(AAPL=100)
    assert level(live) == 95


@on_alpaca
def test_a_stock_dividend_in_the_week_of_a_split_is_applied_too(held):
    announce(held, "forward_split")
    held.exchange.hold("AAPL", 40, 25)
    held.manage(AAPL=25)
    next_day(held, 2)
    announce(held, "stock_dividend")
    held.exchange.hold("AAPL", 50, 20)
    held.manage(AAPL=20)
    assert (sales(held), held.positions()["AAPL"]["managedShares"]) == ([], "50")


@on_alpaca
def test_a_merger_into_a_symbol_that_the_owner_holds_sells_only_ours(held):
    held.exchange.hold("NEWCO", 7, 150)
    held.manage(AAPL=100, NEWCO=200)
    next_day(held)
    announce(held, "stock_merger")
    held.exchange.hold("AAPL", 0, 0)
    held.exchange.hold("NEWCO", 12, 170)
    held.manage(NEWCO=200)
    held.manage(NEWCO=180)
    assert sales(held) == [("NEWCO", 5)]
    assert verifies(held)


@on_alpaca
@pytest.mark.parametrize("by_broker", ["cancelled", "adjusted"])
def test_a_resting_stop_is_placed_anew_after_a_split(held, by_broker):
    held.arm(exit={"brokerStop": True})
    held.manage(AAPL=100)
    next_day(held)
    announce(held, "forward_split")
    broker_applies(held, CASES["forward_split"])
    (stop,) = held.exchange.open_orders()
    if by_broker == "adjusted":
        held.exchange.replace(stop.id, shares=40, stop_price=23.75)
    else:
        stop.status = "cancelled"
    held.manage(AAPL=25)
    assert (resting(held), closed(held)) == ([(40, 23.75)], [])


@on_robinhood
@pytest.mark.parametrize("lags", [False, True])
@pytest.mark.parametrize(("shares", "price"), [(40, 25), (2, 500), (12.5, 80)])
def test_the_adjusted_close_shows_a_split(held, shares, price, lags):
    case = Case({}, "AAPL", shares, price)
    held.exchange.adjusted_closes["AAPL"] = price
    if lags:
        held.manage(AAPL=price)
        next_day(held)
    broker_applies(held, case)
    held.manage(AAPL=price)
    assert_stop_moved_with_it(held, case)


@on_robinhood
@pytest.mark.parametrize("price", [80, 45])
def test_the_adjusted_close_shows_a_payout_once(held, price):
    held.exchange.adjusted_closes["AAPL"] = price
    for _ in range(2):
        held.manage(AAPL=price)
    assert (sales(held), level(held)) == ([], price * 0.95)
    held.manage(AAPL=price * 0.9)
    held.manage()
    assert (held.exchange.holdings, held.shares()) == ({}, {})
    assert verifies(held)


@on_robinhood
def test_a_payout_that_looks_like_a_split_is_sold_in_full_and_leaves_no_shares_on_the_book(held):
    """Half the price reads as a 2:1 split whose shares are late, so the rest is disputed before it is dropped."""
    held.exchange.adjusted_closes["AAPL"] = 50
    held.manage(AAPL=50)
    held.manage(code=None, AAPL=45)
    assert (sales(held), held.exchange.holdings) == ([("AAPL", 10)], {})
    for _ in range(4):
        held.wait(minutes=15)
        held.manage(code=None)
    assert (held.shares(), unprotected(held), sales(held)) == ({}, set(), [("AAPL", 10)])
    assert verifies(held)


@on_robinhood
def test_split_shares_that_arrive_after_the_sale_are_sold_too(held):
    held.exchange.adjusted_closes["AAPL"] = 50
    for _ in range(5):
        held.manage(code=None, AAPL=45)
        held.wait(minutes=15)
    next_day(held)
    held.exchange.hold("AAPL", 10, 50)
    for _ in range(2):
        held.manage(code=None, AAPL=45)
    assert (held.exchange.holdings, held.shares()) == ({}, {})


@on_robinhood
@pytest.mark.parametrize(("close", "adjusted"), [(100, 80), (100, 50), (100, 500), (200, 100)])
def test_an_adjusted_close_that_the_price_does_not_bear_out_moves_no_stop(held, close, adjusted):
    held.exchange.closes["AAPL"], held.exchange.adjusted_closes["AAPL"] = close, adjusted
    held.manage(AAPL=100)
    assert (level(held), held.shares()) == (95, {"AAPL": "10"})


@on_robinhood
def test_a_bad_adjusted_close_does_not_hide_a_crash(held):
    held.exchange.adjusted_closes["AAPL"] = 50
    held.manage(AAPL=68)
    assert sales(held) == [("AAPL", 10)]


@on_robinhood
def test_the_adjusted_close_shows_a_stock_dividend_in_the_week_of_a_split(held):
    held.exchange.hold("AAPL", 40, 25)
    for price in (25, 20):
        held.exchange.adjusted_closes["AAPL"] = price
        held.manage(AAPL=price)
        next_day(held)
    assert (sales(held), level(held)) == ([], 19)


BY_HAND = {
    "split --ratio 4:1": CASES["forward_split"],
    "split --ratio 1:5 --into NEWCO": CASES["reverse_split"],
    "rename --into NEWCO": CASES["name_change"],
    "dividend --value 20": CASES["cash_dividend"],
    "spin-off --into KID --ratio 1:2 --value 20": CASES["spin_off"],
    "merger --into NEWCO --ratio 1:2": CASES["stock_merger"],
    "merger --into NEWCO --ratio 1:2 --value 20": CASES["stock_and_cash_merger"],
}


@pytest.fixture
def by_file(desk):
    desk.profile(sizing={"value": 10}, caps={"maxSharesPerOrder": None, "maxDollarsPerPosition": None})
    desk.buy(AAPL=100)
    desk.wait(days=1)
    return desk


@pytest.mark.parametrize("words", BY_HAND)
def test_an_action_recorded_by_hand_on_paper_counts_once(by_file, words):
    case = BY_HAND[words]
    by_file.run("action", "AAPL", *words.split())
    by_file.run("action", "AAPL", *words.split(), code=3)
    by_file.manage(KID=40, **{case.symbol: case.price})
    assert float(by_file.run("status")["equity"]) == 10_000
    assert_stop_moved_with_it(by_file, case)


@on_robinhood
@pytest.mark.parametrize("words", BY_HAND)
def test_an_action_recorded_by_hand_on_a_live_holding(held, words):
    case = BY_HAND[words]
    broker_applies(held, case)
    held.run("action", "AAPL", *words.split())
    trades_as(held, case)
    held.manage()
    assert_stop_moved_with_it(held, case)


@pytest.mark.parametrize(("words", "price"), [("merger --value 104", "104"), ("removal", "0")])
def test_an_ending_recorded_by_hand(by_file, words, price):
    by_file.run("action", "AAPL", *words.split())
    assert ([each[:2] for each in closed(by_file)], unprotected(by_file)) == ([("10", price)], set())
    assert verifies(by_file)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("AAPL split", "--ratio"),
        ("AAPL split --ratio 1:1", "not a split"),
        ("AAPL split --ratio 0:1", "not a split"),
        ("AAPL split --ratio 2:1 --date 2027-01-04", "future"),
        ("AAPL rename --into AAPL", "itself"),
        ("AAPL dividend --value -1", "value"),
        ("AAPL dividend --value 0", "value"),
        ("AAPL dividend --value 150", "price"),
        ("AAPL dividend --value 5 --date 2020-01-06", "2020-01-06"),
        ("AAPL spin-off --into KID", "--ratio"),
        ("AAPL merger --into NEWCO", "--ratio"),
        ("AAPL removal --into NEWCO", "no options"),
        ("AAPL buyback", "kind"),
        ("MSFT dividend --value 1", "not held"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(by_file, words, said):
    ran = by_file.text("action", *words.split(), code=None)
    assert ran.code in (2, 3) and said.lower() in ran.err.lower()
    by_file.manage(AAPL=100)
    assert (level(by_file), by_file.run("status")["equity"]) == (95, "10000")
