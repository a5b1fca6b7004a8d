"""Races and kills, with real processes."""

import shutil
import time
from itertools import count
from pathlib import Path

import pytest

from tests.support.desk import Desk, finish

SABOTAGE = (str(Path(__file__).parents[1] / "support" / "sabotage.py"),)


def test_three_confirms_at_once_fill_one_slot(desk):
    desk.profile(execution="confirm", caps={"maxOpenPositions": 1})
    proposals = desk.buy(AAPL=10, MSFT=10, NVDA=10)["proposals"]
    results = desk.together(*(("confirm", each["id"]) for each in proposals))
    assert sorted(result.code for result in results) == [0, 3, 3]
    assert (len(desk.orders()), len(desk.positions()), desk.run("status")["cash"]) == (1, 1, "9990")


def test_one_id_confirmed_twice_at_once_is_one_order(desk):
    desk.profile(execution="confirm")
    proposal = desk.buy(AAPL=10)["proposals"][0]["id"]
    results = desk.together(("confirm", proposal), ("confirm", proposal), ("manage",))
    assert sorted(result.code for result in results) == [0, 0, 3]
    assert (len(desk.orders()), desk.shares()) == (1, {"AAPL": "1"})


def test_a_hung_source_delays_nothing_else(desk, tmp_path):
    desk.profile(execution="confirm", exit={"execution": "auto"})
    desk.seed(MSFT=(1, 100))
    proposal = desk.buy(AAPL=10)["proposals"][0]["id"]
    flag = tmp_path / "hanging"
    desk.env["FAULT"] = f"hang:{flag}"
    hung = desk.spawn("intake", program=SABOTAGE)
    while not flag.exists() and hung.poll() is None:
        time.sleep(0.02)
    desk.manage(AAPL=10, MSFT=90)
    desk.run("confirm", proposal)
    desk.run("intake", code=75)
    assert (hung.poll(), desk.shares()) == (None, {"AAPL": "1"})
    flag.unlink()
    assert finish(hung).code == 0


@pytest.mark.parametrize(
    ("fault", "tick", "stride"), [("kill", "intake", 1), ("kill", "manage", 1), ("full", "intake", 3)]
)
def test_a_fault_at_any_write_loses_nothing_and_repeats_nothing(desk, tmp_path, fault, tick, stride):
    desk.seed(MSFT=(10, 100))
    desk.manage(MSFT=100)
    desk.signal("AAPL")
    desk.quote(AAPL=50, MSFT=94)
    for write in count(1, stride):
        trial = Desk(tmp_path / f"trial-{write}")
        shutil.copytree(desk.home, trial.home, dirs_exist_ok=True)
        trial.env["FAULT"] = f"{fault}:{write}"
        hurt = finish(trial.spawn(tick, program=SABOTAGE))
        assert "Traceback" not in hurt.err
        assert trial.run("audit", "--verify")["ok"]
        trial.run("intake")
        trial.run("manage")
        assert sorted((each["symbol"], each["status"]) for each in trial.orders()) == [
            ("AAPL", "filled"),
            ("MSFT", "filled"),
        ]
        assert (trial.shares(), trial.run("status")["cash"]) == ({"AAPL": "1"}, "10890")
        assert trial.run("audit", "--verify")["ok"]
        if hurt.code == 0:
            break
        assert hurt.code == (-9 if fault == "kill" else 1)
    assert write > 8
