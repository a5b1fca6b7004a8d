import json
from dataclasses import dataclass

import pytest

from cortex_cli.engine.ports import Document
from cortex_cli.store.disk import Disk
from cortex_cli.store.files import FileStore
from cortex_cli.store.migrations import MIGRATIONS


@pytest.fixture
def trading(desk):
    desk.seed(MSFT=(10, 100))
    desk.buy(AAPL=50)
    desk.manage(AAPL=52, MSFT=104)
    desk.profile(execution="confirm", exit={"execution": "auto"})
    desk.buy(NVDA=10)
    return desk


def essentials(desk):
    status = desk.run("status")
    held = [(each["symbol"], each["shares"], each["costBasis"], each["highWaterMark"]) for each in status["positions"]]
    return status["cash"], held, status["proposals"]


@pytest.mark.parametrize("name", ["book-paper.json", "paper-account.json"])
@pytest.mark.parametrize("left", [b"", b'{"version":1,"da', b"{}", b'{"version":1,"data":{}}\n', None])
def test_a_damaged_book_is_never_read_as_empty(trading, name, left):
    before, path = essentials(trading), trading.home / "state" / name
    path.unlink() if left is None else path.write_bytes(left)
    message = trading.manage(code=1, AAPL=1, MSFT=1)["error"]["message"]
    assert name in message and "cortex recover" in message
    assert (path.read_bytes() if path.exists() else None) == left
    assert len(trading.orders()) == 1
    trading.run("recover")
    assert essentials(trading) == before
    assert len(trading.manage(AAPL=1, MSFT=1)["orders"]) == 2


def test_the_log_alone_is_enough_to_recover(trading):
    before = essentials(trading)
    for path in (trading.home / "state").iterdir():
        if path.name != "audit.jsonl":
            path.unlink()
    trading.manage(code=1, AAPL=52, MSFT=104)
    trading.run("recover")
    assert essentials(trading) == before
    assert trading.run("intake")["signalsReceived"] == 0
    assert trading.run("audit", "--verify")["ok"]


@pytest.mark.parametrize("name", ["research.json", "indicators/installed.json", "model-usage.json"])
def test_the_lesser_documents_are_recovered_even_without_a_backup(trading, name):
    for damaged in (name, f"{name}.bak"):
        trading.write(f"state/{damaged}", "junk")
    assert [each["file"] for each in trading.run("recover")["restored"]] == [name]
    assert trading.run("recover")["restored"] == []


def test_damaged_intake_state_stops_only_buys(trading):
    for name in ("intake.json", "settings.json", "ticks.json"):
        trading.write(f"state/{name}", "junk")
    trading.run("intake", code=1)
    assert len(trading.manage(AAPL=52, MSFT=90)["orders"]) == 1


@pytest.mark.parametrize("tear", [lambda log: log + b'{"seq":99,"ts":"20', lambda log: log[:-25]])
def test_half_a_line_at_the_end_of_the_log_is_mended(trading, tear):
    log = trading.home / "state" / "audit.jsonl"
    whole = log.read_bytes()
    log.write_bytes(tear(whole))
    trading.manage(AAPL=52, MSFT=90)
    assert log.read_bytes().startswith(whole)
    seqs = [json.loads(line)["seq"] for line in log.read_text().splitlines()]
    assert seqs == list(range(1, len(seqs) + 1))


def test_verify_finds_a_removed_line(trading):
    log = trading.home / "state" / "audit.jsonl"
    log.write_text("".join(line for line in log.read_text().splitlines(keepends=True) if "order_filled" not in line))
    problems = " ".join(trading.run("audit", "--verify", code=1)["problems"])
    assert "was due" in problems and "positions.AAPL" in problems


def test_a_newer_format_is_refused_and_not_recovered_over(trading):
    book = trading.write("state/book-paper.json", '{"version": 99, "data": {"x": 1}}')
    for command in ("manage", "recover"):
        assert trading.run(command, code=1)["error"]["code"] == "newer_format"
    assert "99" in book.read_text()


def test_an_older_format_is_migrated(tmp_path, monkeypatch):
    @dataclass
    class Counter:
        total: int = 0

    (tmp_path / "counter.json").write_text('{"version":1,"data":{"count":7}}\n')
    monkeypatch.setitem(MIGRATIONS, "counter", (lambda data: {"total": data["count"]},))
    document = Document("counter", Counter, version=2)
    with FileStore(Disk(tmp_path)).transaction() as transaction:
        assert transaction.edit(document) == Counter(7)
    assert json.loads((tmp_path / "counter.json").read_text()) == {"version": 2, "data": {"total": 7}}


def recover_without(desk, name):
    for path in (desk.home / "state").glob(f"{name}.json*"):
        path.unlink()
    desk.run("recover")


def test_a_book_from_the_log_still_counts_todays_buys(desk):
    desk.profile(caps={"maxBuysPerDay": 1})
    desk.buy(AAPL=10)
    recover_without(desk, "book-paper")
    assert desk.buy(AAPL=10, MSFT=10)["orders"] == []
    desk.wait(days=1)
    assert len(desk.buy(AAPL=10, NVDA=10)["orders"]) == 1


def test_a_book_from_the_log_still_counts_the_loss_on_todays_buys(desk):
    desk.buy(AAPL=400, MSFT=400)
    desk.manage(AAPL=310, MSFT=400)
    recover_without(desk, "book-paper")
    desk.manage(MSFT=389)
    status = desk.run("status")
    assert (status["dayPnl"], status["halted"] is None) == ("-101", False)


def test_a_book_from_the_log_remembers_a_rejected_partial_profit(desk):
    desk.profile(execution="confirm", exit={"partialTpPct": 5})
    desk.seed(AAPL=(10, 100))
    desk.run("reject", desk.manage(AAPL=106)["proposals"][0]["id"])
    recover_without(desk, "book-paper")
    assert desk.manage(AAPL=106)["proposals"] == []


def test_a_paper_account_from_the_log_is_not_split_again(desk):
    desk.seed(AAPL=(4, 400))
    desk.manage(AAPL=400)
    desk.run("split", "AAPL", "4:1")
    recover_without(desk, "paper-account")
    desk.manage(AAPL=100)
    assert (desk.shares(), desk.positions()["AAPL"]["costBasis"]) == ({"AAPL": "16"}, "100")
