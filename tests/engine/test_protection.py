"""One answer is behind the exit code of `manage`, the heartbeat, the notices, `status` and `doctor`."""

import pytest

from tests.support.loopback import Loopback, Response
from tests.support.protection import on_alpaca, on_robinhood, sales, unprotected


def no_quote(desk):
    desk.exchange.traded_at["AAPL"] = desk.moment.replace(day=1)
    desk.exchange.books["AAPL"] = (0, 0)
    yield
    desk.exchange.traded_at.clear()


def refused_sale(desk):
    desk.exchange.refuse("place", 400, "no")
    desk.quote(AAPL=90)
    yield
    desk.exchange.heal()


def stalled_sale(desk):
    desk.exchange.on_place = "rest"
    desk.manage(code=None, AAPL=90)
    desk.wait(minutes=19)
    yield
    desk.exchange.fill(desk.exchange.open_orders()[0])


def disarmed(desk):
    desk.run("disarm")
    yield
    desk.arm()


def halted(desk):
    desk.run("halt", "--all")
    yield
    desk.run("resume")


def disputed(desk):
    desk.exchange.frozen_positions = {}
    yield
    desk.exchange.frozen_positions = None


def short(desk):
    desk.exchange.hold("TSLA", -1, 200)
    yield
    desk.exchange.hold("TSLA", 0, 200)


def blocked(desk):
    desk.exchange.blocked = True
    yield
    desk.exchange.blocked = False


def unreadable(desk):
    desk.exchange.refuse("positions", 500, "down")
    yield
    desk.exchange.heal()


def uncovered(desk):
    desk.arm(exit={"brokerStop": True})
    desk.exchange.refuse("place", 400, "no")
    yield
    desk.exchange.heal()


FAULTS = [no_quote, refused_sale, stalled_sale, disarmed, halted, disputed, short, blocked, unreadable, uncovered]


@pytest.fixture
def told(holding):
    """Runs `manage`, and returns which of the five raised the alarm."""
    with Loopback(lambda request: Response()) as monitor:
        holding.env["CORTEX_HEARTBEAT_URL"] = f"{monitor.url}/ping"
        holding.env["CORTEX_NOTIFY_URLS"] = f"{monitor.url.replace('http', 'json')}/phone"

        def tick():
            monitor.requests.clear()
            code = holding.run("manage", code=None).code
            notices = [each.json["message"] for each in monitor.requests if each.path == "/phone"]
            alarms = {
                "exit code": code,
                "heartbeat": "/ping" not in [each.path for each in monitor.requests],
                "fail ping": "/ping/fail" in [each.path for each in monitor.requests],
                "notice": any("not protected" in each for each in notices),
                "status": unprotected(holding),
                "doctor": holding.run("doctor", code=None).code == 1,
            }
            return {name for name, is_raised in alarms.items() if is_raised}

        yield tick


@pytest.mark.parametrize(
    ("live", "fault"),
    [
        *(("alpaca", each) for each in FAULTS),
        *(("robinhood", each) for each in (no_quote, refused_sale, short, blocked)),
    ],
    indirect=["live"],
)
def test_each_problem_is_told_everywhere_and_clears(holding, told, fault):
    steps = fault(holding)
    next(steps)
    assert told() == {"exit code", "heartbeat", "fail ping", "notice", "status", "doctor"}
    next(steps, None)
    holding.wait(minutes=6)
    holding.run("intake", code=None)  # Or `doctor` finds it overdue.
    assert told() == set()


@on_alpaca
@pytest.mark.parametrize(
    "choice",
    [{"exit": {"stopLossPct": None, "trailingStopPct": None}}, {"execution": "off"}, {"execution": "confirm"}],
    ids=["no stop", "off", "confirm"],
)
def test_the_owners_choice_is_no_fault(holding, told, choice):
    holding.arm(**choice)
    holding.quote(AAPL=90)
    assert (told(), sales(holding)) == (set(), [])
    assert holding.positions()["AAPL"]["noStop"] == ("exit" in choice)


@on_alpaca
def test_a_halt_of_entries_and_a_closed_market_are_no_fault(holding, told):
    holding.run("halt")
    assert told() == set()
    holding.wait(hours=12)
    assert told() == set()


@on_alpaca
def test_a_disarmed_book_with_nothing_to_protect_is_no_fault(live):
    live.exchange.hold("MSFT", 3, 100)
    live.manage(MSFT=50)
    assert unprotected(live) == set()


def test_a_problem_keeps_its_beginning_and_names_only_its_symbol(desk):
    desk.seed(AAPL=(1, 100), MSFT=(1, 100))
    for _ in range(2):
        desk.manage(code=4, MSFT=100)
        desk.wait(minutes=1)
    (problem,) = desk.run("status")["protection"]["problems"]
    assert (problem["symbol"], problem["since"]) == ("AAPL", "2026-03-02T15:00:00Z")


def test_a_manage_that_has_stopped_running_shows_in_status_and_doctor(desk):
    desk.buy(AAPL=100)
    desk.manage(AAPL=100)
    desk.wait(hours=1)
    assert (unprotected(desk), desk.run("doctor", code=1)["ok"]) == ({None}, False)


@on_alpaca
def test_a_lasting_refusal_is_retried_without_flooding(holding):
    fault = holding.exchange.refuse("place", 400, "trading in this stock is halted")
    for _ in range(16):
        holding.manage(code=4, AAPL=90)
        holding.wait(seconds=30)
    assert 3 <= fault.hits <= 10
    fault.end()
    holding.wait(minutes=2)
    holding.manage(AAPL=90)
    assert holding.exchange.holdings == {}


@on_robinhood
def test_a_sale_that_the_broker_keeps_cancelling_is_a_fault(holding):
    holding.exchange.on_place = "rest"
    codes = []
    for _ in range(3):
        codes.append(holding.manage(code=None, AAPL=90).code)
        holding.exchange.open_orders()[0].status = "cancelled"
        holding.wait(minutes=11)
    assert codes[-1] == 4


@on_robinhood
def test_a_sale_that_waits_for_approval_in_the_app_is_told(holding):
    holding.server.needs_approval = True
    holding.manage(code=None, AAPL=90)
    holding.wait(minutes=19)
    assert "approval" in holding.manage(code=4, AAPL=90).out
    assert len(holding.server.approvals) == 1
