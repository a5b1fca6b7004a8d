"""State that a release wrote opens, whole, in this one."""

import json
import shutil
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.compat.make_home import HOMES, looks, on_its_clock
from tests.support.exchange import Exchange
from tests.support.live import LiveDesk


def contains(new, old):
    """Keys may have been added since."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.fixture(params=sorted(set(HOMES.iterdir()) - set(HOMES.glob("*-*"))), ids=lambda path: path.name)
def kept(request, tmp_path):
    """Each home that `make_home` wrote. `released.py` opens those named after a broker."""
    desk = LiveDesk(tmp_path / "cortex", Exchange(), SimpleNamespace(env={}, profile={}))
    shutil.copytree(request.param / "home", desk.home, dirs_exist_ok=True)
    desk.settings = json.loads((desk.home / "cortex.json").read_text())
    desk.seen = json.loads((request.param / "seen.json").read_text())
    if request.param.name == "0.1":
        del desk.seen["paper status"]["brokerStops"]  # That release ignored `exit.brokerStop` on paper.
    with on_its_clock(desk):
        yield desk


def test_it_shows_what_it_showed(kept):
    now = looks(kept)
    assert [look for look, seen in kept.seen.items() if not contains(now[look], seen)] == []
    assert [each["status"] for each in now["live orders"]["orders"]].count("working") == 2


def test_it_trades_on(kept):
    done = next(run for run in kept.run("research", "list")["runs"] if run["status"] == "succeeded")
    assert "ACME" in kept.run("research", "report", done["runId"])["markdown"]
    assert kept.run("recover")["restored"] == []
    kept.run("disarm")
    kept.profile(mode="paper", quoteSource="file")
    as_of = kept.moment.isoformat()
    kept.write(
        "quotes.json",
        json.dumps({name: {"price": price, "asOf": as_of} for name, price in (("ACME", 49), ("CRUX", 80))}),
    )
    assert kept.run("intake")["signalsReceived"] == 0
    kept.run("confirm", kept.proposals()[0]["id"])
    kept.run("manage")
    assert (kept.trades()[-1]["rule"], Decimal(kept.shares()["CRUX"])) == ("trailing-stop", 10)
    assert kept.run("audit", "--verify")["ok"]
