"""Notifications, through the real apprise to a loopback server."""

import threading

import pytest

from tests.support.desk import finish
from tests.support.loopback import Loopback, Response


class Phone(Loopback):
    status = 200

    def __init__(self):
        super().__init__()
        self.received, self.rang, self.answering = [], threading.Event(), threading.Event()
        self.answering.set()

    def respond(self, request):
        self.rang.set()
        self.answering.wait(60)
        if self.status == 200:
            self.received.append(request.json["message"])
        return Response(self.status)

    @property
    def address(self):
        return self.url.replace("http", "json") + "/hush-hush"

    def take(self):
        text, self.received = "\n".join(self.received), []
        return text


@pytest.fixture
def phone(desk):
    with Phone() as server:
        desk.env["CORTEX_NOTIFY_URLS"] = server.address
        yield server


def test_a_proposal_is_told_once_and_its_fill_by_the_next_tick(desk, phone):
    desk.profile(execution="confirm")
    proposal = desk.buy(AAPL=100)["proposals"][0]
    assert f"\ncortex confirm {proposal['id']} --home {desk.home}" in phone.take()
    desk.run("confirm", proposal["id"])
    desk.run("manage", "--dry-run")
    assert not phone.take()
    desk.manage(AAPL=100)
    desk.manage(AAPL=100)
    assert [text[:13] for text in phone.received] == ["bought 1 AAPL"]


def test_connecting_sends_a_test_and_no_history(desk):
    desk.buy(AAPL=100)
    with Phone() as phone:
        failed = desk.run("connect", "notify", stdin=f"{phone.address} nonsense://hush-hush\n", code=1)
        assert "URL 2" in failed.err and "hush" not in failed.out + failed.err
        assert not (desk.home / "state/credentials/notify.json").exists()
        desk.run("connect", "notify", stdin=f"{phone.address}\n")
        assert "test" in phone.take()
        desk.run("halt")
        desk.manage(AAPL=100)
        assert "halted" in phone.received[0] and "bought" not in phone.take()


def test_a_dead_url_is_retried_alone_and_hears_of_no_closed_proposal(desk, phone):
    desk.profile(execution="confirm")
    with Phone() as dead:
        dead.status = 500
        desk.env["CORTEX_NOTIFY_URLS"] += f",{dead.address}"
        ran = desk.buy(AAPL=100)
        assert "URL 2" in ran["warnings"][0] and "hush" not in ran.out + ran.err
        desk.run("confirm", ran["proposals"][0]["id"])
        desk.manage(AAPL=100)
        assert len(dead.requests) == 1
        dead.status = 200
        desk.wait(minutes=1)
        desk.manage(AAPL=100)
        assert "bought" in dead.received[0] and "proposed" not in dead.take()
    assert len(phone.received) == 2
    assert not any(b"hush" in content for content in desk.snapshot().values())


def test_a_flapping_fault_is_told_once_and_a_stop_reminds(desk, phone):
    desk.profile(execution="confirm")
    desk.seed(AAPL=(1, 100))
    for _ in range(3):
        desk.manage(code=4)
        desk.manage(AAPL=100)
    assert phone.take().count("unprotected") == 1
    for _ in range(3):
        desk.manage(AAPL=90)
        desk.wait(minutes=5)
    assert [text.split(":")[0] for text in phone.received] == ["proposed", "still unanswered"]


@pytest.mark.parametrize("names", [["cortex.json"], ["state/book-paper.json", "state/outbox.json"]])
def test_a_failing_tick_is_told_once(desk, phone, names):
    desk.buy(AAPL=100)
    phone.take()
    for name in names:
        desk.write(name, "{broken")
    assert all(desk.run(tick, code=None).code for tick in ("intake", "manage", "intake"))
    assert len(phone.received) == 1 and phone.take().count(names[0]) == 1


@pytest.mark.parametrize("times", [["16:01", "16:02", "2026-03-03T10:00"], ["2026-03-03T10:00"]])
def test_each_day_has_one_summary(desk, phone, times):
    desk.profile(notify={"events": ["summary"]})
    desk.buy(AAPL=100)
    for time in times:
        desk.at(time)
        desk.manage(AAPL=100)
        assert [text[:16] for text in phone.received] == ["2026-03-02 ended"]


def test_a_burst_is_one_message_and_outside_text_is_inert(desk, phone):
    desk.profile(execution="confirm", entry={"rules": [{"label": "@everyone <!here> [a](b) **c** \x1b[2J\nd"}]})
    desk.buy(AAPL=100, MSFT=100, NVDA=100)
    (message,) = phone.received
    said = "".join(line for line in message.splitlines() if not line.startswith("cortex confirm"))
    assert said.count("everyone") == 3 and not set(said) & set("@<[*\x1b")


def test_a_hung_notifier_holds_up_no_tick(desk, phone):
    desk.env["CORTEX_NOTIFY_URLS"] += "?rto=300"
    desk.seed(AAPL=(1, 100))
    desk.quote(AAPL=90)
    phone.answering.clear()
    script = "import cortex_cli.adapters.notify.sender as s; s.DEADLINE_SECONDS = 4; import cortex_cli.__main__"
    process = desk.spawn("manage", program=("-c", script))
    assert phone.rang.wait(60)
    desk.run("manage")
    ran = finish(process)
    assert (ran.code, len(phone.requests), phone.received) == (0, 1, [])
    assert "did not answer" in ran["warnings"][0]
    phone.answering.set()


def test_a_quiet_tick_imports_no_notifier(desk, phone):
    desk.buy(AAPL=100)
    ran = finish(desk.spawn("manage", program=("-X", "importtime", "-m", "cortex_cli")))
    assert ran.code == 0 and "apprise" not in ran.err and "httpx" not in ran.err


def test_each_brake_sends_a_notice(desk, phone):
    desk.profile(caps={"maxDrawdownPct": 0.05, "maxStops": {"count": 1, "withinMinutes": 5, "pauseMinutes": 5}})
    desk.buy(AAPL=100)
    desk.manage(AAPL=90)
    heard = phone.take()
    assert "maxDrawdownPct" in heard and "maxStops" in heard
