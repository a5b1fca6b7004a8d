"""The log rebuilds the book field for field. The crash simulator checks the same of a live book after every commit."""

import json
import random

import pytest

from cortex_cli.app.home import Home
from cortex_cli.engine.documents import PAPER, book_document
from cortex_cli.store.files import FileStore
from cortex_cli.store.verify import verify

SYMBOLS = ("AAA", "BBB", "CCC")


def book_of(desk):
    return Home(desk.home).store.read(book_document(PAPER))


def act_at_random(desk, rng, prices):
    symbol, waiting = rng.choice(SYMBOLS), list(book_of(desk).proposals.values())
    desk.wait(minutes=rng.choice([1, 1, 5, 45, 24 * 60]))
    prices |= {name: round(price * rng.uniform(0.95, 1.06), 2) for name, price in prices.items()}
    desk.signal(symbol, rng.choice(["bullish", "bullish", "bearish"]))
    rare = [["halt"], ["resume"], ["resume"], ["close", symbol], ["split", symbol, "2:1"], ["paper", "reset"]]
    answers = [[rng.choice(["confirm", "confirm", "reject"]), each.id] for each in waiting]
    for words in [*([rng.choice(rare)] if rng.random() < 0.25 else []), *answers, ["intake"], ["manage"]]:
        prices[symbol] /= 2 if words[0] == "split" else 1
        desk.quote(**prices)
        assert desk.run(*words, code=None).code in (0, 3, 4)


@pytest.mark.parametrize("seed", range(6))
def test_after_every_commit_of_a_random_month_on_paper(desk, monkeypatch, seed):
    commit, problems = FileStore._commit, []

    def checked(store, changes):
        commit(store, changes)
        problems.extend(verify(store)[1] if "book-paper.json" in changes.files else ())

    monkeypatch.setattr(FileStore, "_commit", checked)
    rng, prices = random.Random(seed), dict.fromkeys(SYMBOLS, 50)
    exits = {"partialTpPct": 3, "followSourceExits": True, "rejectionCooldownMinutes": 20, "brokerStop": seed % 3 == 0}
    desk.profile(execution=("auto", "confirm")[seed % 2], exit=exits, paper={"feePerOrder": 1}, sizing={"value": 3})
    desk.seed(AAA=(4, 48))
    desk.profile(executionBehavior={"priceBandPct": None}, caps={"maxDailyLoss": 20})
    for _ in range(20):
        act_at_random(desk, rng, prices)
    assert problems == []
    assert desk.events("order_filled")


@pytest.fixture
def busy(desk):
    """A book with a fee yet to be charged, a raised peak, a cooldown and a source exit that is due."""
    desk.profile(paper={"feePerOrder": 1}, exit={"followSourceExits": True})
    desk.buy(AAA=50, BBB=50)
    desk.manage(AAA=52, BBB=40)
    desk.signal("AAA", "bearish")
    desk.run("intake")
    return desk


def test_recover_loses_nothing(busy):
    before = book_of(busy)
    assert before.cooldowns and before.positions["AAA"].source_turned and before.positions["AAA"].lots[0].fees
    for path in (busy.home / "state").glob("book-paper.json*"):
        path.unlink()
    busy.run("recover")
    assert book_of(busy) == before
    busy.manage(AAA=52)
    assert [(each["rule"], each["pnl"]) for each in busy.trades()] == [("stop-loss", "-12"), ("source-exit", "0")]


@pytest.mark.parametrize(("field", "value"), [("cost", "30"), ("peak", "99"), ("source_turned", False)])
def test_an_edited_book_fails_verification_until_it_is_recovered(busy, field, value):
    path, before = busy.home / "state/book-paper.json", book_of(busy)
    stored = json.loads(path.read_text())
    stored["data"]["positions"]["AAA"][field] = value
    path.write_text(json.dumps(stored))
    (problem,) = busy.run("audit", "--verify", code=1)["problems"]
    assert problem.startswith(f"paper book, positions.AAA.{field}: the book has {value} and the log has")
    assert busy.run("recover")["restored"][0]["damagedCopy"]
    assert book_of(busy) == before


def test_quotes_alone_do_not_grow_the_log(busy):
    busy.buy(CCC=50)
    busy.manage(AAA=52, CCC=50)
    count = busy.run("audit", "--verify")["checked"]
    for price in (49, 48.5, 49.5):
        busy.manage(CCC=price)
    assert busy.run("audit", "--verify")["checked"] == count
