"""Every signal is accounted for, and odd but plausible data ends in a result or a named refusal."""

import json

import pytest

from tests.replay.test_replay import DAYS, FLAT, prices, tip

WIN = (100, 120, 99, 100)
WATCHLIST = {"type": "watchlist", "symbols": ["AAA"]}


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        ("2026-03-02T06:00", "expired_before_the_open"),
        ("2026-02-28T12:00", "expired_before_the_open"),
        ("2026-03-03T15:00", "after_the_last_open"),
    ],
)
def test_a_signal_at_the_edge_of_the_range_is_counted(desk, time, reason):
    desk.signal("AAA", timestamp=time)
    prices(desk, "AAA", [FLAT, FLAT])
    assert desk.run("replay")["summary"]["skips"] == {reason: 1}


def test_a_signal_outside_the_range_asked_for_is_not_counted(desk):
    for day in range(3):
        desk.signal("AAA", timestamp=f"{DAYS[day]}T06:00")
    prices(desk, "AAA", [FLAT] * 3)
    summary = desk.run("replay", "--from", DAYS[1], "--to", DAYS[1])["summary"]
    assert summary["skips"] == {"expired_before_the_open": 1}


def test_a_signals_file_stands_in_for_a_watchlist(desk):
    desk.profile(sources=[WATCHLIST])
    prices(desk, "BBB", [WIN])
    file = desk.write("tips.csv", f"symbol,direction,timestamp\nBBB,bullish,{DAYS[0]}T09:00\n")
    assert len(desk.run("replay", "--signals", file)["trades"]) == 1


def test_rows_that_share_an_id_are_reported(desk):
    tip(desk, "AAA", id="1")
    tip(desk, "AAA", 1, id="1")
    prices(desk, "AAA", [WIN, WIN])
    assert "1 row(s) repeat the id" in desk.run("replay")["warnings"][0]


def test_a_row_that_came_back_counts_each_time_it_was_received(desk):
    desk.profile(execution="off", signalTtlClock="market")
    for day, listed in enumerate(["AAA", "ZZZ", "ZZZ", "AAA"]):
        desk.at(f"{DAYS[day]}T15:50")
        desk.quote(AAA=100, ZZZ=100)
        desk.write("inbox/screen.csv", f"symbol,direction\n{listed},bullish\n")
        desk.run("intake")
    prices(desk, "AAA", [WIN] * 5)
    assert len(desk.run("replay")["trades"]) == 2


def test_a_holding_whose_bars_end_is_reported(desk):
    tip(desk, "AAA")
    tip(desk, "BBB", 5)
    prices(desk, "AAA", [FLAT])
    prices(desk, "BBB", [WIN] * 8)
    result = desk.run("replay")
    assert (result["summary"]["openPositions"], len(result["trades"])) == (1, 1)
    assert f"AAA has no bar after {DAYS[0]}" in result["warnings"][0]


def test_what_is_wrong_with_the_older_profile_is_put_down_to_it(desk):
    tip(desk, "AAA")
    prices(desk, "AAA", [WIN])
    feed = {"type": "shadowalpha"}
    old = desk.write("old.json", json.dumps(desk.settings | {"sources": [WATCHLIST, feed]}))
    assert "--against: source shadowalpha has no" in desk.run("replay", "--against", old)["warnings"][0]
    desk.write("old.json", json.dumps(desk.settings | {"sources": [feed]}))
    assert desk.run("replay", "--against", old, code=2)["error"]["message"].startswith("--against: ")


@pytest.mark.parametrize(
    "edit",
    [
        {"paper": {"startingCash": 0}},
        {"paper": {"startingCash": 0}, "sizing": {"mode": "percentOfEquity", "value": 5}},
        {"paper": {"startingCash": 400, "feePerOrder": 290}},
        {"paper": {"startingCash": 101}},
        {"paper": {"slippageBps": 9999}},
        {"sources": [WATCHLIST], "exit": {"atrStopMultiplier": 500, "partialTpPct": 1, "breakevenDays": 0.1}},
        {"entry": {"rules": []}},
    ],
)
def test_extreme_accounts_and_prices_give_a_result(desk, edit):
    desk.profile(**edit)
    tip(desk, "AAA")
    prices(desk, "AAA", [FLAT, (90_000, 90_000, 90_000, 90_000), *[(0.001, 0.001, 0.001, 0.001)] * 22])
    assert len(desk.text("replay", "--benchmark", "AAA").out) > 0
    assert len(desk.run("replay")["equity"]) == 24


def test_far_off_dates_are_counted(desk):
    tip(desk, "AAA")
    for year in (1995, 2095):
        desk.signal("AAA", timestamp=f"{year}-06-01T09:00")
    prices(desk, "AAA", [FLAT])
    assert desk.run("replay")["summary"]["unpriced"] == desk.run("scorecard")["unpriced"] == {"AAA": 2}


def test_a_refusal_inside_a_sweep_keeps_its_code(desk):
    desk.signal("AAA", timestamp="2026-03-07T09:00")
    prices(desk, "AAA", [FLAT] * 8)
    (ran,) = desk.together(("replay", "--set", "exit.stopLossPct=3,4", "--holdout", "2026-03-09"))
    assert (ran.code, ran["error"]["code"]) == (2, "empty_range")
