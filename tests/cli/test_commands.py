import shlex
import subprocess
import sys

import pytest

from cortex_cli.cli.app import COMMANDS, run
from cortex_cli.cli.output import renderer_for
from tests.support.desk import finish


def test_demo_runs_a_whole_trade_and_leaves_nothing(tmp_path):
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "cortex_cli", "demo"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("cortex confirm", "new peak", "by trailing-stop", "order_filled"))
    assert list(tmp_path.iterdir()) == []


def test_the_steps_that_init_prints_make_a_trade(desk, tmp_path):
    steps = desk.run("init", tmp_path / "my home")["nextSteps"]
    desk.run("init", tmp_path / "my home", code=2)
    desk.home = tmp_path / "my home"
    for step in steps:
        desk.text(*(desk.proposals()[0]["id"] if word == "ID" else word for word in shlex.split(step)[1:]))
    assert desk.shares() == {"AAPL": "0.25"}


@pytest.mark.parametrize("command", ["intake", "manage", "status", "halt", "audit", "recover"])
def test_a_home_with_no_profile_is_left_alone(desk, tmp_path, command):
    desk.home = tmp_path / "empty"
    assert desk.run(command, code=2)["error"]["code"] == "no_profile"
    assert not desk.home.exists()


@pytest.mark.parametrize("command", ["status", "status --refresh", "proposals --all", "orders", "trades", "why AAPL",
                                     "audit --verify", "validate", "intake --dry-run", "manage --dry-run"])  # fmt: skip
def test_looking_changes_nothing(desk, command):
    desk.buy(AAPL=100)
    desk.signal("MSFT")
    desk.quote(AAPL=90, MSFT=10)
    before = desk.snapshot()
    assert desk.text(*command.split()).out
    assert desk.snapshot() == before


def test_a_dry_run_shows_the_order_it_would_send(desk):
    desk.seed(AAPL=(10, 100))
    desk.quote(AAPL=90)
    assert [(each["action"], each["status"]) for each in desk.run("manage", "--dry-run")["orders"]] == [
        ("sell", "intended")
    ]
    assert not (desk.home / "state").exists()


def test_status_shows_the_nearest_exit_and_how_to_confirm(desk):
    desk.profile(execution="confirm")
    desk.seed(AAPL=(10, 100))
    desk.manage(AAPL=105)
    desk.manage(AAPL=100)
    proposal = desk.buy(MSFT=10)["proposals"][0]["id"]
    shown = desk.text("status").out
    for part in ("$11,000.00", "trailing-stop $97.65", f"cortex confirm {proposal} --home", "manage last ran 0 s ago"):
        assert part in shown


def test_quiet_prints_only_what_needs_attention(desk):
    desk.profile(execution="confirm")
    assert [desk.text(tick, "--quiet").out for tick in ("intake", "manage")] == ["", ""]
    desk.signal("AAPL")
    desk.quote(AAPL=100)
    assert "cortex confirm" in desk.text("intake", "--quiet").out


@pytest.mark.parametrize("words", ["confirm", "frobnicate", "status --nope", "why 123", "split AAPL 4", "close"])
def test_bad_usage_is_one_json_error(desk, words):
    assert desk.run(*words.split(), code=2)["error"]["message"]


def test_outside_text_reaches_the_terminal_as_text(desk):
    desk.profile(execution="confirm", entry={"rules": [{"label": "\x1b[2J[red]x[/nope]"}]})
    desk.buy(AAPL=100)
    for command in ("status", "audit"):
        assert "\\x1b[2J[red]x[/nope]" in desk.text(command).out


def test_paper_reset_starts_again_and_keeps_the_log(desk):
    desk.buy(AAPL=100)
    desk.manage(AAPL=90)
    desk.profile(paper={"startingCash": 500})
    desk.run("paper", "reset")
    assert (desk.run("status")["cash"], desk.trades(), len(desk.events("trade_closed"))) == ("500", [], 1)
    assert desk.buy(AAPL=100)["orders"][0]["id"].endswith("3")
    assert desk.run("audit", "--verify")["ok"]


@pytest.mark.parametrize(
    "content", ['{"aapl": 90}', "symbol,price\nAAPL,90\n", "\ufeffSymbol,Price,asOf\r\nAAPL,90,2026-03-02T15:00Z"]
)
def test_quote_file_forms(desk, content):
    desk.seed(AAPL=(1, 100))
    desk.write("quotes.json", content)
    assert desk.run("manage")["orders"][0]["fillPrice"] == "90"


def test_now_is_refused_in_live_mode(desk):
    desk.profile(mode="live", liveBroker="alpaca", execution="off")
    assert desk.run("manage", code=2)["error"]["code"] == "now_in_live_mode"


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_every_command_has_help(name, capsys):
    assert run([*filter(None, name.split(".")), "--help"]) == 0
    assert ("--home" if name else "intake") in capsys.readouterr().out


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_a_renderer(name):
    assert callable(renderer_for(COMMANDS[name]))


def test_renderers_load_no_command():
    modules = {renderer_for(each).__module__ for each in COMMANDS.values()}
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {each.load().function.__module__ for each in COMMANDS.values()} & set(loaded)


def test_validate_imports_neither_the_engine_nor_the_state(desk):
    imported = finish(desk.spawn("validate", program=("-X", "importtime", "-m", "cortex_cli"))).err
    assert "cortex_cli.profile.validation" in imported
    assert "cortex_cli.engine" not in imported
    assert "cortex_cli.store.files" not in imported


@pytest.mark.parametrize("tick", ["intake", "manage"])
def test_a_paper_tick_imports_no_heavy_library(desk, tick):
    desk.buy(AAPL=100)
    imported = finish(desk.spawn(tick, program=("-X", "importtime", "-m", "cortex_cli"))).err
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "pydantic" in names
    assert not names & {"mcp", "anthropic", "httpx", "rich", "apprise", "jinja2", "talipp", "pydantic_monty"}
