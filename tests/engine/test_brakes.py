"""caps.maxDrawdownPct and caps.maxStops."""

import json
from decimal import Decimal

import pytest

NO_CAPS = dict.fromkeys(("maxSharesPerOrder", "maxDollarsPerPosition", "maxDailyLoss"))
NO_EXITS = dict.fromkeys(("stopLossPct", "trailingStopPct", "takeProfitPct", "maxHoldDays"))
TWO_STOPS = {"count": 2, "withinMinutes": 60, "pauseMinutes": 120}


@pytest.fixture
def invested(desk):
    """Half of $10,000 is in 50 AAPL at $100, so each $2 is 1% of equity."""
    desk.profile(caps=NO_CAPS | {"maxDrawdownPct": 10}, exit=NO_EXITS, sizing={"value": 50})
    desk.buy(AAPL=100)
    desk.profile(sizing={"value": 1})
    yield desk
    desk.run("audit", "--verify")


def halted(desk):
    return desk.run("status")["halted"]


def fall(desk):
    return desk.run("status")["drawdownPct"]


def transfer(desk, dollars):
    (path,) = (each for each in (desk.home / "state").glob("paper*.json") if "cash" in each.read_text())
    account = json.loads(path.read_text())
    account["data"]["cash"] = str(float(account["data"]["cash"]) + dollars)
    path.write_text(json.dumps(account))


def test_a_fall_from_the_peak_halts_entries_until_resume_restarts_the_peak(invested):
    desk = invested
    desk.manage(AAPL=140)
    desk.manage(AAPL=116.1)
    assert halted(desk) is None
    desk.manage(AAPL=116)
    assert halted(desk)["brake"] == "maxDrawdownPct"
    assert "fell 10% from its peak of $12,000.00" in desk.text("status").out

    desk.at("2026-03-03T10:00")
    desk.manage(AAPL=130)
    desk.signal("KO")
    desk.quote(AAPL=130, KO=50)
    desk.run("intake")
    assert desk.events("entry_skipped")[-1]["reason"] == "maxDrawdownPct"
    assert len(desk.events("halted")) == 1

    desk.run("resume")
    assert (halted(desk), fall(desk)) == (None, "0")
    desk.run("intake")
    assert "KO" in desk.shares()
    desk.manage(AAPL=108, KO=50)
    assert halted(desk) is None
    desk.manage(AAPL=107, KO=50)
    assert halted(desk)


def test_exits_go_on_while_the_drawdown_halts_entries(invested):
    invested.manage(AAPL=80)
    invested.profile(exit={"stopLossPct": 25})
    invested.manage(AAPL=74)
    assert halted(invested)
    assert invested.shares() == {}


def test_lifting_your_own_halt_keeps_the_peak(invested):
    invested.manage(AAPL=90)
    invested.run("halt")
    invested.run("resume")
    assert fall(invested) == "5"


def test_the_fall_adds_up_over_days_and_days_with_no_tick(invested):
    for day, price, expected in (("03", 110, "0"), ("04", 106, "1.9"), ("11", 96, "6.67"), ("12", 89, "10")):
        invested.at(f"2026-03-{day}T11:00")
        invested.manage(AAPL=price)
        assert fall(invested) == expected
    assert halted(invested)


def test_a_resting_stop_that_filled_after_days_with_no_tick_counts(invested):
    invested.profile(exit={"stopLossPct": 5, "brokerStop": True})
    invested.manage(AAPL=100)
    invested.at("2026-03-11T11:00")
    invested.manage(AAPL=78)
    assert (invested.shares(), fall(invested)) == ({}, "11")


def test_a_split_during_days_with_no_tick_is_no_fall(invested):
    invested.at("2026-03-11T11:00")
    invested.run("split", "AAPL", "2:1")
    invested.manage(AAPL=49)
    assert fall(invested) == "1"


@pytest.mark.parametrize(("dollars", "last_safe", "first_halting"), [(-4600, 87, 85.8), (9600, 68.1, 67.9)])
def test_a_transfer_neither_trips_nor_hides_the_drawdown(invested, dollars, last_safe, first_halting):
    invested.manage(AAPL=92)
    transfer(invested, dollars)
    invested.manage(AAPL=92)
    assert (fall(invested), invested.run("status")["equity"]) == ("4", str(9600 + dollars))
    invested.manage(AAPL=last_safe)
    assert halted(invested) is None
    invested.manage(AAPL=first_halting - 0.1)
    assert halted(invested)


def test_moving_prices_add_nothing_to_the_log_for_the_drawdown(invested):
    before = len(invested.events("drawdown_set"))
    for price in (101, 102, 99, 103):
        invested.manage(AAPL=price)
    assert len(invested.events("drawdown_set")) == before


def test_the_peak_is_forgotten_with_its_cap(invested):
    invested.profile(caps={"maxDrawdownPct": None})
    invested.manage(AAPL=70)
    assert fall(invested) is None
    invested.profile(caps={"maxDrawdownPct": 10})
    invested.manage(AAPL=70)
    assert (halted(invested), fall(invested)) == (None, "0")


@pytest.mark.parametrize("resting", [False, True])
def test_stop_outs_within_the_period_pause_entries(desk, resting):
    desk.profile(caps={"maxStops": TWO_STOPS}, exit={"brokerStop": resting}, signalTtlMinutes=600)
    desk.buy(AAPL=100, KO=100, PG=100, MSFT=100, IBM=100)
    desk.manage(AAPL=90, KO=100, PG=100, MSFT=100, IBM=120)
    desk.at("11:01")
    desk.manage(KO=90, PG=100, MSFT=100)
    assert halted(desk) is None
    desk.at("11:30")
    desk.manage(PG=90, MSFT=100)
    assert (halted(desk)["brake"], halted(desk)["until"]) == ("maxStops", "2026-03-02T18:30:00Z")

    desk.at("13:29")
    desk.manage(MSFT=90)
    desk.buy(NVDA=10)
    assert (desk.shares(), desk.events("entry_skipped")[-1]["reason"]) == ({}, "maxStops")
    desk.at("13:30")
    desk.quote(NVDA=10)
    desk.run("intake")
    assert list(desk.shares()) == ["NVDA"]
    desk.run("audit", "--verify")


def test_a_position_sold_by_a_resting_stop_and_then_its_fraction_counts_once(desk):
    desk.profile(caps={"maxStops": TWO_STOPS}, exit={"brokerStop": True}, sizing={"value": 2.5})
    desk.buy(AAPL=100)
    desk.manage(AAPL=90)
    assert (len(desk.trades()), desk.shares(), halted(desk)) == (2, {}, None)


def test_resume_ends_the_pause_and_its_count(desk):
    desk.profile(caps={"maxStops": TWO_STOPS})
    desk.buy(AAPL=100, KO=100, PG=100)
    desk.manage(AAPL=90, KO=90, PG=100)
    desk.run("resume")
    desk.manage(PG=90)
    assert halted(desk) is None


def test_both_are_described_in_english(desk):
    desk.profile(caps={"maxDrawdownPct": 12.5, "maxStops": TWO_STOPS})
    said = desk.text("strategy").out
    assert "12.5% below its peak" in said
    assert "No buys for 120 minutes after 2 stop-out(s) within 60 minutes." in said


def test_at_a_broker_a_withdrawal_is_no_fall_but_a_loss_is(holding):
    holding.arm(caps={"maxDrawdownPct": 1}, exit=NO_EXITS)
    holding.manage(AAPL=100)
    holding.exchange.cash = Decimal(1000)
    holding.manage(AAPL=100)
    assert (fall(holding), holding.run("status")["equity"]) == ("0", "2000")
    holding.manage(AAPL=98)
    assert halted(holding)["brake"] == "maxDrawdownPct"
    holding.run("audit", "--verify")


def test_a_named_strategys_skip_names_the_brake(invested):
    invested.manage(AAPL=80)
    invested.profile(strategies=[{"name": "tips", "source": "inbox"}], entry={"rules": []})
    invested.signal("KO")
    invested.quote(AAPL=80, KO=50)
    invested.run("intake")
    assert (invested.events("entry_skipped")[-1]["reason"], list(invested.shares())) == ("maxDrawdownPct", ["AAPL"])


def test_a_dividend_is_no_fall(invested):
    invested.at("2026-03-03T09:30")
    invested.run("action", "AAPL", "dividend", "--value", "20")
    invested.manage(AAPL=80)
    assert fall(invested) == "0"
