"""A full disk, a suspended process or a flood of signals does not keep a stop from the broker."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cortex_cli.engine import admission
from cortex_cli.store import files, locks
from cortex_cli.store.disk import Disk
from tests.app.test_notify import phone  # noqa: F401
from tests.support.desk import finish
from tests.support.loopback import Loopback, Response

SUSPENDS_IN_A_COMMIT = """
import os, signal
from cortex_cli.cli.main import main
from cortex_cli.store.disk import Disk
sync = Disk.sync
def suspend(disk):
    Disk.sync = sync
    os.kill(os.getpid(), signal.SIGSTOP)
    sync(disk)
Disk.sync = suspend
main()
"""


@pytest.fixture
def held(desk):
    desk.seed(AAPL=(10, 100))
    desk.manage(AAPL=100)
    return desk


@contextmanager
def full_disk(desk, code=errno.ENOSPC, spare=0):
    """state/ cannot grow by more than `spare` bytes."""

    def used():
        return sum(path.stat().st_size for path in (desk.home / "state").iterdir())

    def limited(write):
        def checked(disk, name, *args, **options):
            if used() + len(args[-1]) > limit:
                raise OSError(code, os.strerror(code))
            write(disk, name, *args, **options)

        return checked

    limit = used() + spare
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Disk, "replace", limited(Disk.replace))
        patch.setattr(Disk, "write_from", limited(Disk.write_from))
        if code == errno.ENOSPC:  # A quota does not show in the free figure.
            patch.setattr(Disk, "free_bytes", lambda disk: limit - used())
        yield


@contextmanager
def locked(desk, name, seconds_ago=0):
    with (desk.home / "state" / name).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        os.utime(file.name, (time.time() - seconds_ago,) * 2)
        yield


def reserve(desk):
    return (desk.home / "state/reserve").stat().st_size


def sells_once_on_a_full_disk(desk, code):
    with full_disk(desk, code):
        desk.manage(code=None, AAPL=90)
        assert (desk.shares(), reserve(desk)) == ({}, 0)
    desk.manage(AAPL=90)
    assert reserve(desk) == 1 << 20 and len(desk.trades()) == 1 and desk.run("audit", "--verify")["ok"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG])
def test_a_paper_stop_goes_on_a_full_disk(held, code):
    sells_once_on_a_full_disk(held, code)


def test_a_live_stop_goes_on_a_full_disk(holding):
    sells_once_on_a_full_disk(holding, errno.EDQUOT)
    assert len(holding.sent("sell")) == 1


@pytest.mark.parametrize("command", ["close", "halt", "confirm"])
def test_a_person_may_spend_the_reserve_on_an_exit(held, command):
    held.profile(execution="confirm")
    sale = held.manage(AAPL=90)["proposals"][0]["id"]
    with full_disk(held, errno.EDQUOT):
        held.run(command, *{"close": ["AAPL"], "halt": [], "confirm": [sale]}[command])
    assert reserve(held) == 0


def test_entries_neither_spend_the_reserve_nor_use_its_room(held):
    held.profile(execution="confirm")
    buy = held.buy(AAPL=100, MSFT=10)["proposals"][0]["id"]
    held.signal("NVDA")
    with full_disk(held):
        held.run("intake", code=1)
        held.run("confirm", buy, code=1)
        assert reserve(held)
        held.wait(seconds=30)
        assert "is full" in held.manage(code=None, AAPL=100, NVDA=10)["problems"][0]
        before = held.snapshot()
        assert "kept for exits" in held.run("intake", code=1)["error"]["message"]
        assert not held.run("status")["protection"]["ok"]
        assert "is full" in held.run("doctor", code=1).out
        assert held.snapshot() == before
    assert held.run("intake")["signalsReceived"] == 1


def test_a_large_commit_that_could_stop_half_way_is_not_begun(held):
    held.write("inbox/many.csv", "id,symbol,direction\n" + "".join(f"{n},MSFT,bearish\n" for n in range(2000)))
    with full_disk(held, spare=1_200_000):
        assert "MiB is needed" in held.run("intake", code=1)["error"]["message"]
    assert not (held.home / "state/commit.pending").exists()
    assert held.run("intake")["signalsReceived"] == 2000


def test_a_home_with_no_reserve_yet_is_sound_and_reading_makes_none(held):
    (held.home / "state/reserve").unlink()
    before = held.snapshot()
    assert held.run("status")["protection"]["ok"] and "is full" not in held.run("doctor", code=None).out
    held.run("manage", "--dry-run")
    assert held.snapshot() == before
    held.manage(AAPL=100)
    assert reserve(held)


def test_state_that_cannot_be_written_is_told_at_once_and_then_hourly(held, phone):  # noqa: F811
    held.at("10:07")
    with full_disk(held, spare=-(2 << 20)):
        for wait, count in ((0, 1), (30, 1), (30, 1), (3600, 2)):
            held.wait(seconds=wait)
            held.manage(code=1, AAPL=90)
            assert len(phone.received) == count
    assert "cannot be written" in phone.received[0]


def test_an_overdue_manage_is_overtaken_by_one_tick_at_a_time(held):
    with locked(held, "manage.lock", seconds_ago=100):
        held.manage(code=75, AAPL=90)
    with locked(held, "manage.lock", seconds_ago=160):
        held.manage(AAPL=100)
        held.manage(AAPL=100)
        with locked(held, "manage.2.lock"):
            held.manage(code=75, AAPL=90)
        with locked(held, "manage.2.lock", seconds_ago=160):
            held.manage(AAPL=90)
    assert held.shares() == {}
    with locked(held, "manage.2.lock"):
        held.manage(code=75, AAPL=90)


def test_an_overdue_notifier_is_overtaken(held, phone):  # noqa: F811
    with locked(held, "notify.lock", seconds_ago=160):
        held.manage(AAPL=90)
    assert "sold 10 AAPL" in phone.take()


def test_a_process_suspended_in_a_commit_is_woken(held, monkeypatch):
    monkeypatch.setattr(locks, "WAKE_AFTER_SECONDS", 0.05)
    held.signal("MSFT", "bearish")
    intake = held.spawn("intake", program=("-c", SUSPENDS_IN_A_COMMIT))
    try:
        assert os.WIFSTOPPED(os.waitpid(intake.pid, os.WUNTRACED)[1])
        held.manage(AAPL=90)
        assert (finish(intake).code, held.shares()) == (0, {})
    finally:
        intake.kill()


def test_a_lock_that_is_not_ours_fails_the_tick_aloud_and_wakes_nobody(held, phone, monkeypatch):  # noqa: F811
    class Monitor(Loopback):
        def respond(self, request):
            pings.append(request.path)
            return Response(200)

    monkeypatch.setattr(locks, "WAKE_AFTER_SECONDS", 0.05)
    monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0.3)
    script = "import fcntl, os, sys; fcntl.flock(f := open(sys.argv[1]), 2); os.kill(os.getpid(), int(sys.argv[2]))"
    lock, pings = Path(held.home, "state/state.lock"), []
    backup = subprocess.Popen([sys.executable, "-c", script, lock, str(int(signal.SIGSTOP))])
    try:
        os.waitpid(backup.pid, os.WUNTRACED)
        with Monitor() as monitor:
            held.env["CORTEX_HEARTBEAT_URL"] = f"{monitor.url}/ping"
            assert held.manage(code=1, AAPL=90)["error"]["code"] == "state_locked"
        assert backup.poll() is None and pings == ["/ping/fail"] and "state.lock" in phone.take()
    finally:
        backup.kill()
        backup.wait()


@pytest.fixture
def small_limits(monkeypatch):
    for name, value in {"ROWS_MAX": 20, "SYMBOLS_MAX": 10, "_SMALL_BATCH_ROWS": 2}.items():
        monkeypatch.setattr(admission, name, value)


def flood(desk, rows):
    lines = (f"{n},{symbol},bearish,{time}\n" for n, (symbol, time) in enumerate(rows))
    desk.write("inbox/flood.csv", "id,symbol,direction,timestamp\n" + "".join(lines))


def test_rows_over_the_limit_wait_and_fresh_ones_go_first(held, small_limits):
    flood(held, [("OLD", "2026-01-05T15:00:00Z")] * 45 + [("NEW", "2026-03-02T15:00:00Z")])
    first = held.run("intake", code=None)
    assert (first["signalsReceived"], first["signalsExpired"]) == (1, 19) and "26 row(s) wait" in first["problems"][0]
    assert [held.run("intake", code=None)["signalsExpired"] for _ in range(3)] == [20, 6, 0]
    assert len({each["signalId"] for each in held.events("signal_expired")}) == 45
    assert held.run("status")["alerts"] == [] and held.run("audit", "--verify")["ok"]


@pytest.mark.parametrize(("symbols", "taken"), [(1, 20), (30, 10)])
def test_a_full_window_still_takes_a_small_file(held, small_limits, symbols, taken):
    flood(held, [(f"S{n % symbols}", "2026-03-02T15:00:00Z") for n in range(30)])
    assert held.run("intake", code=None)["signalsReceived"] == taken
    held.signal("MSFT")
    held.quote(AAPL=100, MSFT=10)
    assert held.run("intake", code=None)["signalsReceived"] == 1 and "MSFT" in held.shares()


def test_a_draft_is_refused_if_its_document_has_changed(held):
    store = files.FileStore(Disk(held.home / "state"))
    draft = store.draft()
    draft.edit(admission.INTAKE)
    held.buy(AAPL=100, MSFT=10)
    with pytest.raises(files.Busy), store.transaction() as transaction:
        transaction.include(draft)
