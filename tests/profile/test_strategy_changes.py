"""Strategies in English, in the diff, in an agent's edits and under arming."""

import json

import pytest

from cortex_cli.app.settings import SETTINGS
from cortex_cli.store.disk import Disk
from cortex_cli.store.files import FileStore
from tests.profile.test_strategy_checks import DIP, INBOX, RISK, check, profile

OTHER = {"name": "other", "universe": ["PG"]}


def changes(desk, old, new):
    found = check(desk, new, "--against", desk.write("old.json", json.dumps(old)))["changes"]
    return {each["path"]: each["loosens"] for each in found}


def save(desk, edit, *flags, code=0):
    revision = desk.run("profile", "get")["revision"]
    return desk.run("profile", "save", "--revision", revision, "--changes", json.dumps(edit), *flags, code=code)


def test_a_strategy_in_english(desk):
    keys = {
        "params": {"slow": 20},
        "buyWhen": "close > sma(slow)",
        "rankBy": "roc(5)",
        "every": "month",
        "buyBetween": "09:45-15:30",
        "rotate": True,
        "maxPositions": 2,
        "budget": 900,
        "execution": "off",
        "sizing": RISK,
        "exit": {"stopAt": "cost - 2 * atr(20)", "maxHoldDays": 90},
    }
    sections = desk.run("strategy", desk.write("p.json", json.dumps(profile(keys))))["sections"]
    assert list(sections) == ["Posture", "Strategy dip", "Every strategy", "Limits"]
    assert sections["Strategy dip"] == [
        "Its candidates are AAPL, KO.",
        "It buys in the first session of each month between 09:45 and 15:30 New York time, when `close > sma(slow)`.",
        "The highest `roc(5)` goes first.",
        "Each buy is sized to lose 1% of equity at its stop.",
        "Its buys are proposed but never sent.",
        "At most 2 positions.",
        "At most $900.00 invested.",
        "Sell what is no longer among the best 2 that it could buy, judged in the first session of each month.",
        "Sell at or below `cost - 2 * atr(20)`, a stop that is fixed at the fill.",
        "Sell after 90 calendar days.",
        "In its expressions, slow is 20.",
    ]


def test_written_cards_are_one_more_strategy_and_exits_are_inherited(desk):
    desk.profile(strategies=[DIP, OTHER | {"exit": {}}])
    sections = desk.run("strategy")["sections"]
    assert all("Sell at 5% below cost." in sections[f"Strategy {name}"] for name in ("dip", "default"))
    assert sections["Strategy other"][-2:] == ["It never sells.", "No stop limits a position's loss."]


@pytest.mark.parametrize(
    ("key", "tighter", "looser"),
    [
        ("universe", ["KO"], ["KO", "PG"]),
        ("buyWhen", "close > 5", None),
        ("buyWhen", "close > 5 and rsi(2) < 5", "rsi(2) <= 10"),
        ("buyWhen", "roc(5) > -1", "roc(5) >= -1 or close > 5"),
        ("sellWhen", "close < 5 or rsi(2) > 70", "rsi(2) > 80"),
        ("every", "month", "day"),
        ("maxPositions", 2, None),
        ("maxPerSector", 1, 2),
        ("maxBuys", 1, 2),
        ("budget", 100, 200),
        ("buyBetween", "10:00-15:00", "10:00-15:30"),
        ("execution", "off", None),
    ],
)
def test_a_change_loosens_risk_in_one_direction(desk, key, tighter, looser):
    tight, loose = profile({key: tighter}), profile({key: looser})
    assert changes(desk, tight, loose) == {f"strategies[dip].{key}": True}
    assert changes(desk, loose, tight) == {f"strategies[dip].{key}": False}


def test_strategies_are_matched_by_name(desk):
    both = profile(strategies=[OTHER, DIP])
    assert changes(desk, profile(), both) == {"strategies[other]": True}
    assert changes(desk, both, profile()) == {"strategies[other]": False}
    assert changes(desk, both, profile(strategies=[DIP, OTHER])) == {"strategies": True}


def test_a_first_sell_condition_shows_the_stop_that_it_removes(desk):
    assert changes(desk, profile(), profile({"sellWhen": "close < 5"}))["strategies[dip].exit.stopLossPct"] is True
    assert changes(desk, profile(), profile(exit={"stopLossPct": 4})) == {"exit.stopLossPct": False}


def test_a_nearer_stop_loosens_risk_sizing(desk):
    far, near = (profile({"sizing": RISK}, exit={"stopLossPct": pct}) for pct in (5, 1))
    assert changes(desk, far, near) == {"exit.stopLossPct": True}


def test_an_edit_adds_a_strategy_and_writes_out_no_defaults(desk):
    desk.write("cortex.json", "{}")
    save(desk, {"strategies[0]": DIP})
    save(desk, {"strategies[0].params.fast": 10})
    got = desk.run("profile", "get")
    assert got["profile"] == {"strategies": [DIP | {"params": {"fast": 10}}]}
    assert (got["effective"]["sources"], got["effective"]["entry"]["rules"]) == ([], [])


@pytest.mark.parametrize(
    "edit",
    [
        {"strategies[0].execution": "auto"},
        {"strategies[0].execution": None},
        {"strategies[0]": DIP | {"name": "renamed"}},
        {"sources": INBOX, "entry.rules": [{"symbols": ["KO"]}]},
    ],
)
def test_an_edit_cannot_turn_a_strategy_to_auto_unasked(desk, edit):
    desk.write("cortex.json", json.dumps(profile({"execution": "confirm"}, execution="auto")))
    assert save(desk, edit, code=3)["error"]["code"] == "confirm_auto"
    save(desk, edit, "--confirm-auto")


def test_an_edit_names_a_new_universe_file_only_under_lists(desk):
    desk.profile(strategies=[DIP])
    for name in ("notes.txt", "lists/big.txt"):
        desk.write(name, "AAPL")
    for name in ("notes.txt", "lists/../notes.txt"):
        assert "only an edit of the file" in save(desk, {"strategies[0].universe": name}, code=2)["error"]["message"]
    save(desk, {"strategies[0].universe": "lists/big.txt"})


def test_arm_shows_each_strategy_and_an_edit_of_one_stops_buys(live):
    preview = live.arm(strategies=[OTHER])["preview"]
    assert {"Strategy other:", "  Its candidates are PG.", "  Sell at 5% below cost."} <= set(preview)
    assert live.run("strategy")["warnings"] == []
    live.profile(strategies=[OTHER | {"universe": ["PG", "KO"]}])
    assert "edited after arming" in live.run("strategy")["warnings"][0]


def test_switching_off_applies_at_once_whatever_a_strategy_says(live):
    live.arm(strategies=[OTHER | {"execution": "auto"}])
    live.profile(execution="off")
    assert live.run("status")["exitExecution"] == "off"


def test_a_book_armed_before_there_were_strategies_stays_armed(live):
    live.arm()
    with FileStore(Disk(live.home / "state")).transaction() as transaction:
        settings = transaction.edit(SETTINGS)
        del settings.armed.profile["strategies"], settings.profile["strategies"]
        settings.digest = "of the last release"
    live.buy(AAPL=100)
    assert (live.sent(), len(live.events("settings_changed"))) == ([("buy", 10)], 1)


def test_saving_the_effective_profile_with_a_strategy_warns_of_the_default_cards(desk):
    desk.write("cortex.json", "{}")
    draft = desk.run("profile", "get")["effective"] | {"strategies": [DIP]}
    warnings = desk.run("profile", "check", "--profile-json", json.dumps(draft))["warnings"]
    assert any("the default cards" in each["message"] for each in warnings)


def test_a_sweep_cannot_name_another_universe_file(desk):
    desk.profile(strategies=[DIP])
    assert "cannot vary" in desk.run("replay", "--set", "strategies[0].universe=notes.txt", code=2)["error"]["message"]
