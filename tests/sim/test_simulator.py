import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, product
from pathlib import Path
from types import SimpleNamespace

import pytest

from cortex_cli.domain.client_ids import client_id
from cortex_cli.domain.events import Record
from cortex_cli.engine import corporate_actions, counts, marks, order_list, price_checks, proposals, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.gate import resting, sales, sending
from cortex_cli.engine.gate.commitments import Commitments
from cortex_cli.store.files import FileStore
from cortex_cli.store.log import Log
from cortex_cli.strategy.exits import Exits
from tests.sim import world as world_module
from tests.sim.__main__ import run
from tests.sim.broker import SimBroker
from tests.sim.disk import Killed, Platter, SimDisk
from tests.sim.referee import Violation
from tests.sim.world import BOOK, World

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("first", range(0, 150, 25))
def test_seeds(first):
    worlds = [World(seed) for seed in range(first, first + 25)]
    assert sum(world.run().total() for world in worlds) > 500
    stops = sum((world.stops for world in worlds), Counter())
    assert stops.pop("due") == stops.total() > 10


@pytest.mark.parametrize("seed", [498, 690, 1279, 1722, 2560, 3268, 5067, 5879, 6446, 6765, 6957, 11586, 12729])
def test_seeds_that_once_failed(seed):
    assert World(seed).run().total()


@pytest.mark.parametrize(
    "seed",
    [
        *(2910, 4169, 4517, 5583, 10056, 10504, 12175, 12844, 13128),
        *(13271, 16105, 16376, 16467, 16693, 17703, 18214, 19073, 19256),
    ],
)
def test_seeds_that_once_failed_in_the_world_that_a_long_run_gives_them(seed):
    assert run(seed)[-1] is None


@pytest.mark.parametrize(("first", "second"), list(product(range(1, 9), repeat=2)))
def test_two_kills_and_a_power_cut_leave_both_the_change_and_its_event_or_neither(first, second):
    platter, never = Platter(), 0

    def commit(kill_at, change):
        writes = count(1)
        store = FileStore(SimDisk(platter, lambda kind: "kill" if next(writes) == kill_at else None))
        with suppress(Killed), store.transaction() as transaction:
            if change:
                transaction.edit(BOOK).issued += 1
                transaction.record(Record(datetime.now(UTC), "counted", "test", {}))
        return store

    commit(never, change=True)
    commit(first, change=True)
    commit(second, change=False)
    platter.lose_power(SimpleNamespace(choice=lambda states: states[0]))
    store = commit(never, change=False)
    assert store.read(BOOK).issued == len(list(store.lines()))


def test_a_short_soak():
    done = subprocess.run([sys.executable, "-m", "tests.sim.soak", "1", "25"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_seed_always_does_the_same():
    logs = []
    for _ in range(2):
        world = World(7)
        world.run()
        logs.append(list(world.store().lines()))
    assert logs[0] == logs[1]


def test_a_kill_at_every_write_and_call_of_a_day():
    for point in count(1):
        world = World(11, kill_at=point)
        for _ in range(3):
            world.step()
        reached = world.points >= point
        world.settle()
        if not reached:
            break
    assert point > 50


def resend_under_a_new_id(monkeypatch):
    submit = SimBroker.submit

    def renamed(order):
        return replace(order, client_id=f"{order.client_id}-{order.attempts}") if order.attempts > 1 else order

    monkeypatch.setattr(SimBroker, "submit", lambda broker, orders: submit(broker, map(renamed, orders)))


def give_each_order_an_id_of_its_own(monkeypatch):
    ids = count()
    monkeypatch.setattr(turns, "take", lambda tx, snapshot, proposal: client_id(tx.book.salt, str(next(ids))))


def believe_one_read(monkeypatch):
    settle = counts._settle
    monkeypatch.setattr(counts, "_has_agreed_long_enough", lambda *_: True)
    monkeypatch.setattr(counts, "_settle", lambda tx, position, evidence, vanished=0: settle(tx, position, evidence))


def sell_what_is_booked(monkeypatch):
    monkeypatch.setattr(sales, "sellable", lambda gate, position, orders: position.total_shares)


def leave_open_orders_out_of_the_caps(monkeypatch):
    monkeypatch.setattr(Commitments, "_count", lambda *_: None)


def let_a_halt_hold_sales(monkeypatch):
    monkeypatch.setattr(sales, "may_sell", lambda gate: not gate.tx.book.halted(gate.tx.now))


def keep_quiet(monkeypatch):
    monkeypatch.setattr(world_module, "protection", lambda *_: [])


def ignore_the_order_list(monkeypatch):
    monkeypatch.setattr(order_list, "meet_the_past", lambda *_: None)


def ignore_corporate_actions(monkeypatch):
    monkeypatch.setattr(corporate_actions, "due", lambda *_: {})


def believe_every_print(monkeypatch):
    monkeypatch.setattr(price_checks, "check_price", lambda quote, *_: quote)


def send_without_a_last_look(monkeypatch):
    monkeypatch.setattr(sending, "why_not_now", lambda *_: None)


def append_without_looking(monkeypatch):
    monkeypatch.setattr(
        Log,
        "append",
        lambda log, lines: log._disk.write_from("audit.jsonl", log._whole_lines_end("audit.jsonl"), b"".join(lines)),
    )


def never_place_a_stop(monkeypatch):
    monkeypatch.setattr(resting, "_place", lambda *_: None)


def never_raise_a_stop(monkeypatch):
    monkeypatch.setattr(resting, "RAISE_STEP", 100)


def place_stops_above_the_market(monkeypatch):
    monkeypatch.setattr(resting, "round_to_tick", lambda price: price + 10)
    monkeypatch.setattr(resting, "_price_above", lambda gate, position, level: gate.price(position.symbol))


def drop_the_trailing_stop(monkeypatch):
    levels = Exits.levels
    monkeypatch.setattr(Exits, "levels", lambda *args: [each for each in levels(*args) if each.rule != "trailing-stop"])


def take_a_limit_for_a_stops_sale(monkeypatch):
    monkeypatch.setattr(proposals, "_covers", lambda earlier, intent: earlier.purpose == "exit")


def ignore_set_levels(monkeypatch):
    levels = Exits.levels
    monkeypatch.setattr(Exits, "levels", lambda exits, position: levels(exits, replace(position, set_levels=None)))


def drop_the_daily_loss_halt(monkeypatch):
    monkeypatch.setattr(marks, "check_daily_loss", lambda tx: None)


def raise_a_peak_off_the_record(monkeypatch):
    apply = BookTransaction.apply

    def quietly(tx, event):
        return tx.book.apply(event, tx.now) if event.event == "peak_raised" else apply(tx, event)

    monkeypatch.setattr(BookTransaction, "apply", quietly)


@pytest.mark.parametrize(
    ("remove_safeguard", "caught_as"),
    [
        (resend_under_a_new_id, "two orders"),
        (give_each_order_an_id_of_its_own, "two orders"),
        (sell_what_is_booked, "short"),
        (leave_open_orders_out_of_the_caps, "cap passed"),
        (let_a_halt_hold_sales, "stop not sent"),
        (keep_quiet, "in silence"),
        (believe_one_read, "in silence"),
        (ignore_the_order_list, "differs from broker"),
        (ignore_corporate_actions, "for no cause"),
        (believe_every_print, "for no cause"),
        (send_without_a_last_look, "after a halt"),
        (append_without_looking, "log differs"),
        (raise_a_peak_off_the_record, "peak: the book has"),
        (never_place_a_stop, "no stop rests"),
        (never_raise_a_stop, "rests too low"),
        (place_stops_above_the_market, "above the market"),
        (drop_the_trailing_stop, "stop not sent"),
        (take_a_limit_for_a_stops_sale, "stop not sent"),
        (ignore_set_levels, "stop not sent"),
        (drop_the_daily_loss_halt, "past the daily loss"),
    ],
)
def test_the_simulator_catches_a_missing_safeguard(monkeypatch, remove_safeguard, caught_as):
    remove_safeguard(monkeypatch)
    for seed in range(300):
        try:
            World(seed).run()
        except Violation as violation:
            if caught_as in str(violation):
                return
    pytest.fail(f"no seed was caught with: {caught_as}")
