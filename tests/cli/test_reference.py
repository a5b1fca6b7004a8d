import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).parents[2]
FEEDS = (
    "sources: [{type: shadowalpha}, {type: shadowalpha-predictions}, {type: shadowalpha-portfolio, portfolios: [M]}]"
)


def test_the_datapoints_page_has_not_drifted(desk):
    assert desk.text("fields", "--markdown").out == (ROOT / "docs/reference/datapoints.md").read_text()


def test_fields_include_those_that_the_profile_declares(desk):
    desk.profile(sources=[{"type": "file", "name": "mine", "fields": {"hot": "boolean"}}])
    last = desk.run("fields")["fields"][-1]
    assert (last["group"], last["name"], last["operators"]) == ("mine", "hot", ["==", "!="])


def test_the_schema_accepts_a_bundled_profile_and_refuses_faults(desk):
    schema = desk.run("schema").json
    jsonschema.validate(yaml.safe_load((ROOT / "profiles" / "scenario3.yaml").read_text()), schema)
    for fault in ({"caps": {"maxDailyLos": 1}}, {"exit": {"stopLossPct": 100}}, {"caps": {"maxOpenPositions": -1}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(fault, schema)


def test_every_template_pastes_into_a_valid_profile(desk):
    names = [each["name"] for each in desk.run("template")["templates"]]
    cards = "".join(textwrap.indent(desk.text("template", name).out, "    ") for name in names)
    path = desk.write("p.yaml", f"{FEEDS}\nentry:\n  rules:\n{cards}")
    assert desk.run("validate", path, "--strict")["ok"]
    assert len(yaml.safe_load(path.read_text())["entry"]["rules"]) == 7
    assert "momentum" in desk.run("template", "momentun", code=2)["error"]["message"]


def test_strategy_says_only_what_is_set(desk):
    desk.profile(exit={"trailActivationPct": 3, "takeProfitPct": None, "maxHoldDays": None, "execution": "confirm"})
    sections = desk.run("strategy")["sections"]
    assert sections["Exits"] == [
        "Sell at 5% below cost.",
        "Sell at 7% below the peak, once the peak has been 3% above cost.",
    ]
    assert "Buys are sent without asking. Sales wait for you to confirm." in sections["Posture"]
    assert "At most $500.00 in one position." in sections["Limits"]
