"""What an edit through a tool cannot do, and what reading the profile does not show."""

import json

import pytest

from cortex_cli.mcp.tools import tools_from
from tests.capabilities.strategy.test_profile_edit import call, save

ELSEWHERE = {"type": "shadowalpha", "url": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("edit", "undo"), [({"execution": "off"}, {"execution": "auto"}), ({"sizing": {"value": 1}}, {"sizing.value": 10})]
)
def test_undoing_an_edit_does_not_start_a_live_book_buying(live, edit, undo):
    live.arm()
    live.profile(**edit)
    assert save(live, undo, 3, confirmAuto=True)["error"]["code"] == "would_resume_buys"
    live.buy(AAPL=100)
    assert live.sent() == []


def test_a_buying_live_book_can_be_edited(live):
    live.arm()
    assert save(live, {"cadence.intakePollMs": 120_000})["notes"] == []
    assert "buys are stopped" in save(live, {"exit.stopLossPct": 4})["notes"][0]


@pytest.mark.parametrize(
    ("start", "changes"),
    [
        ({"plugins": ["acme"]}, {"decider": "user.acme.pick"}),
        ({"plugins": ["acme"]}, {"quoteSource": "user.acme.feed"}),
        ({"sources": [ELSEWHERE]}, {"sources[0].transport": "live"}),
        ({"enrichment": {"shadowalpha": {"url": ELSEWHERE["url"]}}}, {"enrichment.shadowalpha.transport": "live"}),
    ],
)
def test_what_the_profile_names_but_does_not_use_cannot_be_switched_on(desk, start, changes):
    desk.profile(**start)
    assert "only an edit of the file" in save(desk, changes, 2)["error"]["message"]


def test_keys_written_into_the_profile_are_hidden_and_survive_a_save(desk):
    desk.profile(
        sources=[
            {"type": "http", "url": "https://a.example/rows?key=hush-in-query"},
            {"type": "shadowalpha", "url": "https://shadowalpha.ai/mcp?token=hush-in-feed"},
            {"type": "mcp", "tool": "t", "url": "https://a.example", "arguments": {"api_key": "hush-in-arguments"}},
        ],
        research={"tradingagents": {"config": {"llm": {"openaiApiKey": "hush-in-config"}, "sort_key": "strength"}}},
    )
    read = call(desk, "profile.get")
    assert "hush" not in read.out
    assert read["profile"]["research"]["tradingagents"]["config"]["sort_key"] == "strength"
    save(desk, {"exit.stopLossPct": 4}, profile=read["profile"])
    assert json.loads((desk.home / "cortex.json").read_text()) == desk.settings | {"exit": {"stopLossPct": 4}}
    assert "hush" not in desk.run("audit").out


def test_a_plugins_tool_takes_no_file_at_any_depth(desk):
    path = {"type": "string", "format": "path"}
    properties = {
        "one": {"type": "string", "format": "file-path"},
        "many": {"type": "array", "items": path},
        "nested": {"$ref": "#/$defs/Job"},
        "tree": {"$ref": "#/$defs/Tree"},
    }
    models = {"Job": {"properties": {"out": path}}, "Tree": {"properties": {"next": {"$ref": "#/$defs/Tree"}}}}
    listed = desk.run("capabilities", "--schemas")["capabilities"]
    added = listed[0] | {"id": "user.acme.export", "inputSchema": {"properties": properties, "$defs": models}}
    tool = tools_from([*listed, added], read_only=False)["user_acme_export"]
    assert list(tool.listing.input_schema["properties"]) == ["tree"]
