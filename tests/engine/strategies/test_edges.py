"""Named strategies when ticks come at awkward moments, the profile is edited, or the state is lost."""

import json
import shutil

import pytest

from cortex_cli.domain.calendar import trading_date
from tests.support.bars import as_csv, bars_of
from tests.support.protection import buys, next_day, on_alpaca, resting, verifies

ROTATION = {"universe": ["AAA", "BBB"], "every": "month", "rankBy": "close", "maxPositions": 1, "rotate": True}
SAVINGS = {"universe": ["AAA"], "every": "week", "maxBuys": 9, "exit": {"stopLossPct": 5}}


def follow(desk, **keys):
    desk.profile(strategies=[{"name": "one", **keys}], entry={"rules": []}, enrichment={"ta": {"provider": "file"}})


def remove_strategies(desk):
    desk.profile(strategies=[], entry={"rules": [{"label": "any"}]})


def session(desk, time, **prices):
    """Each symbol has closed at its price for a month, and is quoted at it."""
    desk.at(time)
    for symbol, price in prices.items():
        desk.write(f"prices/{symbol}.csv", as_csv(bars_of([price] * 20, trading_date(desk.now))))
    desk.quote(**prices)


def not_yet_traded(desk, symbol):
    quotes = json.loads((desk.home / "quotes.json").read_text())
    quotes[symbol]["asOf"] = "2026-02-27T20:59:59Z"
    desk.write("quotes.json", json.dumps(quotes))


@pytest.fixture
def rotated(desk):
    """It holds AAA, and on the first session of April BBB is the better."""
    follow(desk, **ROTATION)
    session(desk, "10:00", AAA=100, BBB=90)
    desk.run("intake")
    session(desk, "2026-04-01T09:30:05", AAA=100, BBB=110)
    return desk


def test_a_buy_waits_for_the_first_trade_of_the_holding_that_it_replaces(rotated):
    not_yet_traded(rotated, "AAA")
    rotated.run("intake", code=None)
    session(rotated, "2026-04-01T09:31", AAA=100, BBB=110)
    rotated.run("intake")
    assert rotated.shares() == {"BBB": "1"}


def test_a_buy_is_caught_up_when_its_slot_is_freed_on_a_later_day(desk):
    follow(desk, **ROTATION | {"universe": ["AAA", "BBB", "CCC"], "maxPositions": 2})
    desk.profile(exit={"execution": "confirm"})
    session(desk, "10:00", AAA=100, BBB=90, CCC=80)
    desk.run("intake")
    for day in ("01", "02"):
        session(desk, f"2026-04-{day}T10:00", AAA=100, BBB=90, CCC=95)
        desk.run("manage")
        desk.run("intake")
    desk.run("confirm", desk.proposals()[0]["id"])
    desk.run("intake")
    assert desk.shares() == {"AAA": "1", "CCC": "1"}


@pytest.mark.parametrize("late", [["BBB"], ["AAA", "BBB"]])
def test_a_rotation_by_price_waits_for_the_first_trades(desk, late):
    follow(desk, **ROTATION | {"rankBy": "price / close"})
    session(desk, "09:30:05", AAA=100, BBB=100)
    for symbol in late:
        not_yet_traded(desk, symbol)
    desk.run("intake", code=None)
    desk.at("09:31")
    desk.quote(AAA=100, BBB=101)
    desk.run("intake")
    assert desk.shares() == {"BBB": "1"}


def test_a_rotation_by_price_does_not_lose_its_month_to_an_outage_of_quotes(desk):
    follow(desk, **ROTATION | {"rankBy": "price / close"})
    session(desk, "10:00", AAA=100, BBB=100)
    desk.quote()
    desk.run("intake", code=4)
    desk.quote(AAA=100, BBB=101)
    desk.run("intake")
    assert desk.shares() == {"BBB": "1"}


def test_a_weekly_condition_on_the_price_is_judged_only_in_the_first_session(desk):
    follow(desk, **SAVINGS, buyWhen="price < 95")
    for day, price in (("02", 100), ("03", 90)):
        session(desk, f"2026-03-{day}T10:00", AAA=price)
        desk.run("intake")
    assert desk.shares() == {}


def test_a_condition_on_a_price_that_is_missing_is_reported(desk):
    follow(desk, **SAVINGS, buyWhen="price < 95")
    desk.quote()
    assert "AAA" in desk.run("intake", code=4).out


def test_a_sell_when_that_is_taken_out_sells_no_more(desk):
    follow(desk, universe=["AAA"], sellWhen="price > 105")
    desk.quote(AAA=100)
    desk.run("intake")
    desk.manage(AAA=100)
    follow(desk, universe=["AAA"], exit={})
    desk.manage(AAA=110)
    assert desk.shares() == {"AAA": "1"}


def test_a_sell_when_is_bound_again_when_the_bars_of_another_symbol_come(desk):
    follow(desk, universe=["AAA"], sellWhen='gainPct > 50 or of("SPY", close < 100)')
    session(desk, "10:00", AAA=100)
    desk.run("intake")
    session(desk, "2026-03-03T10:00", AAA=100)
    desk.run("manage", code=4)
    session(desk, "2026-03-03T10:01", AAA=100, SPY=90)
    desk.run("manage")
    assert desk.shares() == {}


def test_a_removed_strategy_keeps_its_atr_stop(desk):
    follow(desk, universe=["AAA"], exit={"atrStopMultiplier": 2})
    session(desk, "10:00", AAA=100)
    desk.run("intake")
    remove_strategies(desk)
    desk.manage(AAA=100)
    desk.manage(AAA=95)
    assert [each["rule"] for each in desk.trades()] == ["atr-stop"]


@pytest.mark.parametrize(
    ("keys", "rules"),
    [
        ({"exit": {}}, []),
        ({"exit": {"stopAt": "cost - gap"}, "params": {"gap": 5}, "buyBetween": "09:45-15:30"}, ["stop-loss"]),
        ({"sellWhen": "price < 90", "sizing": {"mode": "fixedDollar", "value": 100}, "budget": 500}, ["sell-when"]),
    ],
)
def test_a_removed_strategy_keeps_just_its_own_exits(desk, keys, rules):
    follow(desk, universe=["AAA"], **keys)
    desk.quote(AAA=100)
    desk.run("intake")
    remove_strategies(desk)
    desk.manage(AAA=85)
    assert [each["rule"] for each in desk.trades()] == rules
    assert verifies(desk)


@pytest.mark.parametrize("cards", [False, True])
def test_a_signal_with_two_reasons_to_be_skipped_is_not_logged_at_every_tick(desk, cards):
    follow(desk, source="inbox", buyWhen="price < 50")
    if cards:
        desk.profile(
            entry={"rules": [{"label": "any"}]},
            sizing={"mode": "fixedDollar", "value": 50, "allowFractionalShares": False},
        )
    else:
        desk.profile(entry={"symbolBlocklist": ["AAA"]})
    desk.buy(AAA=100)
    desk.run("intake")
    assert len(desk.events("entry_skipped")) == 1


def test_a_paper_account_that_is_reset_starts_its_period_again(desk):
    follow(desk, **SAVINGS)
    desk.quote(AAA=100)
    desk.run("intake")
    desk.run("paper", "reset")
    desk.run("intake", "--dry-run")
    desk.run("intake")
    assert desk.shares() == {"AAA": "1"}
    assert verifies(desk)


def test_damaged_shortlists_are_made_again_and_buy_nothing_twice(desk):
    follow(desk, **SAVINGS, sellWhen="price > 105")
    desk.quote(AAA=100)
    desk.run("intake")
    for path in (desk.home / "state").glob("screens-*"):
        path.write_text("{")
    desk.run("recover")
    desk.run("intake")
    assert desk.shares() == {"AAA": "1"}
    desk.manage(AAA=110)
    assert desk.shares() == {}


def test_an_addition_is_not_made_again_from_a_restored_backup(live):
    follow(live, **SAVINGS)
    live.arm(exit={"brokerStop": True})
    live.quote(AAA=100)
    live.run("intake")
    state, copy = live.home / "state", live.home.with_name("backup")
    shutil.copytree(state, copy)
    next_day(live, 7)
    live.quote(AAA=100)
    live.run("intake")
    assert [shares for shares, _ in resting(live, "AAA")] == [20]
    shutil.rmtree(state)
    shutil.copytree(copy, state)
    next_day(live, 3)
    live.quote(AAA=100)
    live.run("intake", code=None)
    assert buys(live) == [("AAA", 10), ("AAA", 10)]
    assert verifies(live)


@on_alpaca
def test_an_addition_keeps_its_place_under_a_cap_while_its_stop_is_cancelled(live):
    follow(live, **SAVINGS | {"universe": ["AAA", "BBB"], "buyWhen": "price < 150"})
    live.arm(exit={"brokerStop": True}, caps={"maxTotalExposure": 2500})
    live.quote(AAA=100, BBB=200)
    live.run("intake")
    next_day(live, 7)
    live.quote(AAA=100, BBB=100)
    live.run("intake", code=None)
    assert buys(live) == [("AAA", 10), ("AAA", 10)]
