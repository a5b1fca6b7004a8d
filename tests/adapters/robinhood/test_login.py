"""Logging in to Robinhood, and staying logged in with nobody there."""

import json
from contextlib import closing
from functools import partial

import httpx
import pytest

from cortex_cli.adapters.common.clock import SystemClock
from cortex_cli.adapters.common.deadline import start
from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.robinhood.api import RobinhoodApi
from cortex_cli.app.console import Console
from cortex_cli.profile.schema import Robinhood
from tests.support.desk import finish
from tests.support.exchange import Exchange
from tests.support.fake_mcp import Reply
from tests.support.fake_robinhood import ACCOUNT, TOKEN, FakeRobinhood

STORE = "state/credentials/robinhood-oauth.json"


@pytest.fixture
def fake(desk):
    with FakeRobinhood(Exchange()) as fake:
        desk.now = None
        desk.profile(**fake.profile, mode="live", execution="off", quoteSource="broker")
        yield fake


@pytest.fixture
def paste(desk, fake, monkeypatch):
    """Run `connect --paste` as a person who approves, and pastes what `change` makes of the callback URL."""

    def run(change=str, code=0):
        told = []
        with monkeypatch.context() as patch:
            patch.setattr(Console, "tell", lambda self, line: told.append(line))
            patch.setattr(Console, "ask", lambda self, question: change(fake.oauth.consent(told[1])))
            return desk.run("connect", "robinhood", "--paste", code=code)

    return run


def is_connected(desk):
    return next(each["connected"] for each in desk.run("connect")["connections"] if each["name"] == "robinhood")


def assert_no_secret(desk, fake, *runs):
    files = [content.decode() for path, content in desk.snapshot().items() if "credentials" not in path.parts]
    seen = "".join([*files, *(ran.out + ran.err for ran in runs)])
    assert not [secret for secret in (TOKEN, *fake.oauth.issued) if secret in seen]


def test_login_by_the_browser(desk, fake):
    process = desk.spawn("connect", "robinhood")
    try:
        callback = fake.oauth.consent(next(line for line in process.stderr if line.startswith("http")).strip())
        assert httpx.get(callback + "-from-another-login").status_code == 404
        assert httpx.get(callback).status_code == 200
        ran = finish(process)
    finally:
        process.kill()
    assert ran.code == 0 and "****2222" in ran["message"] and ACCOUNT not in ran.out
    assert (desk.home / STORE).stat().st_mode & 0o777 == 0o600
    assert_no_secret(desk, fake, ran, desk.run("manage"))


def test_login_by_pasting_into_a_moved_store_then_disconnect(desk, paste, tmp_path):
    moved = tmp_path / "keys" / "login.json"
    desk.env["ROBINHOOD_OAUTH_PATH"] = str(moved)
    paste()
    assert is_connected(desk) and moved.exists() and not (desk.home / STORE).exists()
    desk.run("connect", "robinhood", "--disconnect")
    assert not is_connected(desk) and not moved.exists()


def test_a_login_that_is_not_verified_is_not_saved(desk, fake, paste):
    assert "state" in paste(lambda url: url + "x", code=2).out
    assert "did not grant" in paste(lambda url: url.replace("code=", "error=denied&x="), code=1).out
    fake.accounts[ACCOUNT] = False
    assert "no agentic account" in paste(code=1).out
    assert not (desk.home / STORE).exists()


def test_two_ticks_with_an_expired_token_refresh_once(desk, fake):
    desk.write(STORE, fake.oauth.saved_login(expired=True))
    runs = desk.together(["manage"], ["intake"])
    assert [(ran.code, ran.err) for ran in runs] == [(0, "")] * 2 and fake.oauth.refreshes == 1
    assert_no_secret(desk, fake, *runs)


@pytest.mark.parametrize("refreshes", [0, 1])
def test_after_a_401_the_store_is_read_again_before_any_refresh(desk, fake, refreshes):
    def end_the_token(data):
        fake.edits.clear()
        fake.oauth.access_tokens.clear()
        if not refreshes:
            desk.write(STORE, fake.oauth.saved_login())

    desk.write(STORE, fake.oauth.saved_login())
    fake.edits["get_accounts"] = end_the_token
    desk.run("manage")
    assert fake.oauth.refreshes == refreshes


def test_a_refused_refresh_fails_without_a_prompt_and_is_not_tried_again(desk, fake, monkeypatch):
    monkeypatch.setattr(Console, "ask", lambda *args, **options: pytest.fail("a tick prompted"))
    desk.write(STORE, fake.oauth.saved_login(expired=True))
    fake.oauth.refresh_tokens.clear()
    runs = [desk.run("manage", code=1) for _ in range(2)]
    assert all("cortex connect robinhood" in ran.out for ran in runs)
    assert fake.oauth.refreshes == 1 and not is_connected(desk)
    assert_no_secret(desk, fake, *runs)


@pytest.mark.parametrize("outage", [Reply(503), Reply(400, b"<html>Bad gateway request</html>")])
def test_an_outage_of_the_token_service_keeps_the_login(desk, fake, outage):
    desk.write(STORE, fake.oauth.saved_login(expired=True))
    fake.oauth.outage = outage
    assert f"HTTP {outage.status}" in desk.run("manage", code=1).out
    assert is_connected(desk)
    stored = json.loads((desk.home / STORE).read_text())
    stored["login"]["failure"]["first_failed_at"] -= 3600
    desk.write(STORE, json.dumps(stored))
    fake.oauth.outage = None
    desk.run("manage")
    assert {request.path for request in fake.requests} == {fake.path, "/oauth2/token/"}


def test_a_login_saved_by_the_first_release_works_and_renews_without_reconnecting(desk, fake):
    desk.write(STORE, fake.oauth.saved_login())
    assert is_connected(desk)
    desk.run("manage")
    assert {request.path for request in fake.requests} == {fake.path}
    assert json.loads((desk.home / STORE).read_text())["version"] == 2 and is_connected(desk)
    assert (desk.home / STORE).stat().st_mode & 0o777 == 0o600
    for refreshes in (1, 2):
        fake.oauth.access_tokens.clear()
        desk.run("manage")
        assert fake.oauth.refreshes == refreshes


def test_a_new_login_replaces_a_damaged_file_and_renews_under_an_edited_url(desk, fake, paste):
    desk.write(STORE, "{")
    paste(lambda url: f" {url.removeprefix('http://')} ")
    desk.profile(liveBroker="robinhood", robinhood={"url": fake.url + "?v=2"}, mode="live", quoteSource="broker")
    fake.oauth.access_tokens.clear()
    assert_no_secret(desk, fake, desk.run("manage"))
    assert fake.oauth.refreshes == 1


@pytest.mark.parametrize("expired", [True, False])
def test_many_threads_refresh_once(desk, fake, expired):
    desk.write(STORE, fake.oauth.saved_login(expired=expired))
    fake.oauth.access_tokens.clear()
    with closing(RobinhoodApi(Robinhood(url=fake.url), Credentials(desk.home / "state", {}), SystemClock())) as api:
        calls = [start(partial(api.call, "get_accounts", {})) for _ in range(16)]
        assert all(call.result(30)["accounts"] for call in calls)
    assert fake.oauth.refreshes == 1


def test_a_refresh_token_is_not_spent_when_its_successor_cannot_be_saved(desk, fake, paste, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    paste()
    fake.oauth.access_tokens.clear()
    monkeypatch.setattr("cortex_cli.adapters.robinhood.logins.replace_file", full)
    assert "cannot be written: No space" in desk.run("manage", code=1).out
    assert fake.oauth.refreshes == 0


def test_listing_connections_does_not_import_the_sdk(desk, fake, paste):
    paste()
    ran = finish(desk.spawn("connect", program=("-X", "importtime", "-m", "cortex_cli")))
    assert ran.code == 0 and "mcp" not in {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}


@pytest.mark.parametrize("endpoint", ["authorization_endpoint", "token_endpoint", "registration_endpoint", "saved"])
def test_an_endpoint_on_a_host_that_is_not_trusted_is_refused(desk, fake, paste, monkeypatch, endpoint):
    """The fake under its other name, `localhost`, stands in for a foreign host."""
    name = "token_endpoint" if endpoint == "saved" else endpoint
    fake.oauth.metadata[name] = fake.oauth.metadata[name].replace("127.0.0.1", "localhost")
    if endpoint == "saved":
        paste()
        fake.oauth.access_tokens.clear()
    fake.requests.clear()
    monkeypatch.setattr("cortex_cli.adapters.common.net.credentials.is_loopback", lambda host: host == "127.0.0.1")
    assert "not sent to" in (desk.run("manage", code=2) if endpoint == "saved" else paste(code=2)).out
    assert not [request for request in fake.requests if "localhost" in request.headers["Host"]]


def test_the_bearer_token_wins_over_a_damaged_store(desk, fake):
    desk.write(STORE, "{")
    assert "cannot be read" in desk.run("manage", code=1).out
    desk.env |= fake.env
    assert_no_secret(desk, fake, desk.run("manage"), desk.run("connect", "robinhood"))


def test_no_token_goes_to_a_host_that_is_not_trusted(desk, fake, monkeypatch):
    """With loopback struck off the trusted hosts, the fake stands in for a foreign one."""
    monkeypatch.setattr("cortex_cli.adapters.common.net.credentials.is_loopback", lambda host: False)
    assert "untrusted_host" in desk.run("connect", "robinhood", "--paste", code=2).out
    desk.write(STORE, fake.oauth.saved_login(expired=True))
    assert "not sent to" in desk.run("manage", code=2).out
    desk.env |= fake.env
    assert "not sent to" in desk.run("manage", code=2).out
    assert not fake.connections
