import csv
import os
import subprocess
import sys

import pytest


@pytest.fixture
def two_months(desk):
    desk.at("2025-12-31T10:00")
    desk.buy(AAPL=100, MSFT=100)
    desk.manage(AAPL=100, MSFT=90)
    desk.at("2026-01-02T10:00")
    desk.manage(AAPL=120)
    return desk


def test_the_log_rolls_monthly_and_reads_as_one(two_months):
    desk = two_months
    assert sorted(path.name for path in (desk.home / "state").glob("audit*")) == ["audit-2025-12.jsonl", "audit.jsonl"]
    seqs = [event["seq"] for event in desk.run("audit")["events"]]
    assert seqs == list(range(1, desk.run("audit", "--verify")["checked"] + 1))
    story = [event["event"] for event in desk.run("why", "AAPL")["events"]]
    assert (story[0], story[-1]) == ("signal_received", "trade_closed")


def test_verify_misses_a_deleted_month(two_months):
    (two_months.home / "state" / "audit-2025-12.jsonl").unlink()
    assert "where 1 was due" in two_months.run("audit", "--verify", code=1)["problems"][0]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--event trade", ["MSFT", "AAPL"]),
        ("--event order_filled --event trade_closed --symbol msft", ["MSFT"] * 3),
        ("--event trade --since 2026-01-01", ["AAPL"]),
        ("--event trade --until 2025-12-31", ["MSFT"]),
        ("--event trade --until 2025-12-31T09:59", []),
        ("--event trade --limit 1", ["AAPL"]),
    ],
)
def test_filters(two_months, flags, expected):
    assert [event["data"]["symbol"] for event in two_months.run("audit", *flags.split())["events"]] == expected


def test_a_misspelt_event_is_named(two_months):
    assert "`order_filled`" in two_months.run("audit", "--event", "order_filed", code=2)["error"]["message"]


def test_one_years_trades_as_csv(two_months):
    (row,) = csv.DictReader(two_months.text("trades", "--csv", "--year", "2025").out.splitlines())
    assert (row["symbol"], row["cost"], row["proceeds"], row["pnl"]) == ("MSFT", "100.00", "90.00", "-10")


@pytest.mark.parametrize(("typed", "offered"), [("cortex conf", "confirm"), ("cortex signal add --str", "--strength")])
def test_shell_completion(typed, offered):
    env = {"_CORTEX_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = subprocess.run([sys.executable, "-m", "cortex_cli"], env=os.environ | env, capture_output=True, text=True)
    assert done.stdout.split() == [offered]
