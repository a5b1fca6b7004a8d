import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex_cli.app.valid_profile import standard_checks
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.validation import validate_text

ROOT = Path(__file__).parents[2]


def check(desk, text, *flags, code=2, name="p.yaml"):
    return desk.run("validate", desk.write(name, text), "--offline", *flags, code=code)


def constraint(text):
    return f"entry: {{rules: [{{constraints: [{text}]}}]}}"


@pytest.mark.parametrize(
    ("text", "path", "says"),
    [
        ("caps: {maxDailyLos: 5}", "caps.maxDailyLos", "`maxDailyLoss`"),
        ("entry: {rules: [{symbol: [AAPL]}]}", "entry.rules[0].symbol", "`symbols`"),
        ("stopLossPct: 5", "stopLossPct", "`exit.stopLossPct`"),
        ("execution: auto\nexecution: off", "execution", "repeated"),
        ("execution: confrim", "execution", "`confirm`"),
        ("exit: {stopLossPct: 100}", "exit.stopLossPct", "less than 100"),
        ("exit: {stopLossPct: .nan}", "exit.stopLossPct", "number"),
        ("caps: {maxOpenPositions: true}", "caps.maxOpenPositions", "number"),
        ("sources: [{type: fil}]", "sources[0].type", "`file`"),
        ("sources: [{type: file, pth: x}]", "sources[0].pth", "`path`"),
        ("entry: {rules: [{source: shadowalfa}]}", "entry.rules[0].source", "`shadowalpha`"),
        (constraint("{field: strenght, op: '>', value: 1}"), "entry.rules[0].constraints[0].field", "`strength`"),
        (constraint("{field: sector, op: '>', value: x}"), "entry.rules[0].constraints[0].op", "string"),
        (constraint("{field: opp, op: '>', value: x}"), "entry.rules[0].constraints[0].value", "number"),
        ("scenario: 1\nmode: paper", "execution", "must state"),
        (
            "{scenario: 2, mode: paper, execution: off, exit: {stopLossPct: ~, trailingStopPct: ~}}",
            "exit.stopLossPct",
            "2",
        ),
        ("{mode: live, liveBroker: alpaca, execution: auto, sources: []}", "quoteSource", "fixture"),
        ("{mode: live, liveBroker: alpaca, execution: auto, quoteSource: broker}", "sources[0].transport", "fixture"),
        ("", "", "empty"),
        ("a: [", "", "not valid YAML"),
        ("a: &a [*a]", "", "nested"),
    ],
)
def test_each_error_names_its_place_and_cause(desk, text, path, says):
    (error,) = check(desk, text)["errors"]
    assert error["path"] == path
    assert says in error["message"]


@pytest.mark.parametrize("name", ["p.yaml", "p.json"])
def test_every_error_comes_at_once_with_its_line(desk, name):
    text = """{
      "caps": {"maxDailyLos": 5},
      "entry": {"rules": [{"constraints": [
        {"field": "opp"},
        {"field": "strenght", "op": ">", "value": 1}]}]},
      "mode": "paper", "mode": "paper"
    }"""
    assert [error["line"] for error in check(desk, text, name=name)["errors"]] == [2, 4, 4, 5, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_words_stay_words(desk, encoding):
    old = desk.write("old.json", "{}")
    text = "execution: off\r\nentry: {symbolBlocklist: [ON, NO, TRUE]}\r\n".encode(encoding)
    (change,) = check(desk, text, "--against", old, code=0)["changes"]
    assert change["new"] == ["ON", "NO", "TRUE"]


def test_inherited_keys_and_unseen_fields_warn_and_strict_fails(desk):
    desk.signal("AAPL", score=1)
    text = "ui: {port: 1}\npaths: {stateFile: x}\nsources: [{type: file}]\n" + constraint(
        "{field: scor, op: '>', value: 1}"
    )
    warnings = check(desk, text, code=0)["warnings"]
    assert [each["path"] for each in warnings] == ["ui", "paths.stateFile", "entry.rules[0].constraints[0].field"]
    assert "`score`" in warnings[2]["message"]
    assert check(desk, text, "--strict")["ok"] is False


_STOPS = "caps: {maxStops: {count: %d, withinMinutes: %d, pauseMinutes: %d}}"
_FEW = "{field: window.signalCount, op: '<', value: 3}"


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [
        ("{}", "exit: {stopLossPct: 6}", True),
        ("{}", "exit: {stopLossPct: 4}", False),
        ("{}", "caps: {maxDailyLoss: null}", True),
        ("{}", "caps: {maxBuysPerDay: 3}", False),
        ("{}", "caps: {maxDrawdownPct: 10}", False),
        ("caps: {maxDrawdownPct: 10}", "caps: {maxDrawdownPct: 11}", True),
        ("{}", _STOPS % (3, 60, 60), False),
        (_STOPS % (3, 60, 60), "{}", True),
        (_STOPS % (3, 60, 60), _STOPS % (3, 60, 90), False),
        (_STOPS % (3, 60, 60), _STOPS % (4, 60, 60), True),
        (_STOPS % (3, 60, 60), _STOPS % (3, 30, 60), True),
        (_STOPS % (3, 60, 60), _STOPS % (3, 60, 30), True),
        ("sources: [{type: file}]", "sources: [{type: file, orderFields: true}]", True),
        ("{}", "execution: auto", True),
        ("execution: auto", "execution: confirm", False),
        ("execution: confirm", "execution: off", False),
        ("{execution: auto}", "{execution: auto, exit: {execution: confirm}}", True),
        ("{execution: auto, exit: {execution: auto}}", "{execution: confirm, exit: {execution: auto}}", False),
        ("quoteSource: alpaca", "quoteSource: file", True),
        ("{}", "marketClosures: [2026-03-03]", True),
        ("{}", "exit: {atrPeriod: 60}", True),
        ("{}", "agent: {maxDataAgeSeconds: null}", True),
        ("{}", "agent: {maxDataAgeSeconds: 60}", False),
        ("agent: {minConfidence: 0.5}", "{}", True),
        ("{}", "enrichment: {ta: {cacheMinutes: 600}}", True),
        ("{}", "paths: {quotesFile: other.json}", True),
        ("{}", "notify: {events: [fills]}", True),
        ("notify: {events: [fills]}", "{}", False),
        ("{}", "paper: {feePerOrder: 1}", False),
        ("plugins: [acme]", "{}", True),
        ("{}", "sources: []", False),
        (constraint(_FEW), constraint(_FEW + ", {field: strength, op: '>', value: 0.5}"), True),
        ("exit: {followSourceExits: true}", "{exit: {followSourceExits: true}, sources: []}", True),
        ("{}", "entry: {reentryCooldownMinutes: null}", True),
        ("entry: {symbolBlocklist: [A]}", "{}", True),
        (constraint("{field: opp, op: '>', value: 5}"), constraint("{field: opp, op: '>', value: 4}"), True),
        (constraint("{field: opp, op: '>', value: 5}"), constraint("{field: opp, op: '>=', value: 6}"), False),
    ],
)
def test_fail_on_loosen(desk, old, new, loosens):
    result = check(desk, new, "--against", desk.write("old.yaml", old), "--fail-on-loosen", code=3 if loosens else 0)
    assert [change["loosens"] for change in result["changes"]] == [loosens]


@pytest.mark.parametrize("path", sorted((ROOT / "profiles").glob("*.yaml")), ids=lambda path: path.name)
def test_bundled_profiles_are_valid(desk, path):
    assert desk.run("validate", path, "--offline", "--strict")["ok"]


def test_an_edit_is_recorded_once_with_its_diff(desk):
    desk.run("manage")
    desk.profile(exit={"stopLossPct": 8})
    desk.run("manage")
    desk.run("intake")
    _, edit = desk.events("settings_changed")
    assert edit["changes"] == [{"path": "exit.stopLossPct", "old": 5, "new": 8, "loosens": True}]


_DEFAULTS = Profile().as_data()
_KEYS = st.sampled_from(
    sorted({*_DEFAULTS, *_DEFAULTS["exit"], "rules", "constraints", "type", "field", "op", "value"})
)
_LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["file", "live", ">", "", "ta.x"])


@given(st.dictionaries(_KEYS, st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner))))
def test_any_data_gives_errors_or_a_profile_that_round_trips(data):
    verdict = validate_text(json.dumps(data), "p.json", standard_checks)
    errors = [each for each in verdict.findings if not each.warning]
    assert errors or Profile.model_validate(verdict.profile.as_data()) == verdict.profile
