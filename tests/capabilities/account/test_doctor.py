from dataclasses import replace
from decimal import Decimal

import pytest

from cortex_cli.app.home import Home
from cortex_cli.domain.intents import MARKET, Purpose
from cortex_cli.domain.orders import Order, OrderStatus
from cortex_cli.engine.documents import PAPER, book_document


@pytest.fixture
def running(desk):
    desk.buy(ACME=100)
    desk.manage(ACME=100)
    return desk


def found(desk, *flags):
    ran = desk.run("doctor", *flags, code=None)
    assert all(each["message"] and each["fix"] for each in ran["findings"])
    assert ran.code == any(each["severity"] == "error" for each in ran["findings"])
    return {each["check"]: each["severity"] for each in reversed(ran["findings"])}


def test_a_healthy_home_passes_unchanged_while_locked(running):
    before = running.snapshot()
    with Home(running.home).store.locked():
        assert running.text("doctor", "--strict", "--verify").out == "All is well.\n"
    assert running.snapshot() == before


@pytest.mark.parametrize(
    ("time", "overdue"),
    [
        *(("10:02", False), ("10:04", True), ("16:30", True), ("17:00", False)),
        *(("2026-03-03T09:02", False), ("2026-03-03T09:04", True), ("2026-03-07T12:00", False)),
    ],
)
def test_a_tick_is_overdue_only_in_scheduled_hours(running, time, overdue):
    running.at(time)
    assert found(running) == ({"cadence": "error"} if overdue else {})


def test_without_market_hours_a_tick_is_due_at_night(running):
    running.profile(marketHoursOnly=False)
    running.at("23:00")
    assert found(running) == {"cadence": "error", "holdings": "error"}


def test_warnings_fail_only_when_strict(running):
    running.run("halt")
    assert found(running) == {"halts": "warning"}
    assert running.text("doctor", "--quiet").out == ""
    assert "cortex resume" in running.text("doctor", "--quiet", "--strict", code=1).out
    running.run("halt", "--all")
    assert found(running) == {"halts": "error"}


def test_a_home_with_nothing_in_it(desk):
    (desk.home / "cortex.json").unlink()
    assert found(desk) == {"profile": "error"}
    assert not (desk.home / "state").exists()


def test_every_fault_of_a_broken_home_is_listed(running):
    for name in ("cortex.json", "state/book-paper.json", "state/audit.jsonl"):
        running.write(name, "{broken\n")
    (running.home / "state").chmod(0o777)
    assert found(running) == dict.fromkeys(("profile", "state", "log", "permissions"), "error")


def test_only_verify_reads_the_whole_log(running):
    log = running.home / "state/audit.jsonl"
    log.write_bytes(log.read_bytes().split(b"\n", 1)[1])
    assert found(running) == {}
    assert found(running, "--verify") == {"log": "error"}


def test_an_unprotected_holding_and_the_tick_that_met_it(running):
    running.manage(code=4)
    assert found(running) == {"holdings": "error", "ticks": "error"}


def test_a_failing_source_becomes_an_error_when_it_lasts(running):
    (running.home / "inbox").rename(running.home / "moved")
    running.run("intake", code=4)
    assert found(running)["alerts"] == "warning"
    running.wait(minutes=20)
    assert found(running)["alerts"] == "error"


def test_credentials_are_judged_as_a_timer_sees_them(running):
    running.profile(quoteSource="alpaca")
    assert found(running) == {"credentials": "error"}
    running.env = {"APCA_API_KEY_ID": "key-id", "APCA_API_SECRET_KEY": "key-secret"}
    assert found(running) == {"credentials": "warning"}
    path = running.write("cortex.env", "# Alpaca\nAPCA_API_KEY_ID=key-id\nAPCA_API_SECRET_KEY='key-secret'\n")
    path.chmod(0o644)
    assert found(running) == {"permissions": "error"}
    path.chmod(0o600)
    assert found(running) == {}
    running.write("cortex.env", "\nexport TOKEN=hidden-value\n")
    text = running.text("doctor", code=1).out
    assert "cortex.env:2" in text
    assert "hidden-value" not in text


def test_an_unarmed_or_edited_live_book(live):
    assert found(live)["arming"] == "error"
    live.arm()
    assert "arming" not in found(live)
    live.profile(sizing={"value": 20})
    assert found(live)["arming"] == "error"


@pytest.mark.parametrize("status", [OrderStatus.UNKNOWN, OrderStatus.WORKING])
def test_a_stuck_order(desk, status):
    desk.profile(execution="confirm")
    desk.buy(ACME=100)
    with Home(desk.home).store.transaction() as transaction:
        book = transaction.edit(book_document(PAPER))
        sale = book.proposals.pop("ACME")
        sale.intent = replace(sale.intent, purpose=Purpose.EXIT)
        book.orders["c1"] = Order("o1", "c1", sale, Decimal(1), MARKET, None, desk.now, status)
    assert ("orders" in found(desk)) == (status == "unknown")
    desk.wait(minutes=20)
    assert found(desk)["orders"] == "error"
