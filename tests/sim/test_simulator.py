from dataclasses import replace
from itertools import count

import pytest

from cortex_cli.engine import reconcile, router
from cortex_cli.engine.gate import buys, claims
from cortex_cli.store.log import Log
from tests.sim.world import Violation, World


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_seeds(first):
    assert sum(World(seed).run().total() for seed in range(first, first + 50)) > 1000


def test_a_journal_found_after_a_kill_survives_a_power_cut_while_it_is_applied():
    assert World(1362).run()["power cut"]


def test_fills_that_the_positions_lag_are_not_taken_for_a_split():
    assert World(2242).run()["lagging positions"]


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
    send = claims.Claims._send

    def careless(self, order, event):
        del self.ledger.book.orders[order.client_id]
        order = replace(order, client_id=f"{order.client_id}-{order.attempts}")
        self.ledger.book.orders[order.client_id] = order
        send(self, order, event)

    monkeypatch.setattr(claims.Claims, "_send", careless)


def believe_lagging_positions(monkeypatch):
    monkeypatch.setattr(reconcile, "SETTLING_MAX", reconcile.timedelta())


def sell_what_is_booked(monkeypatch):
    monkeypatch.setattr(claims.Claims, "sellable", lambda self, position, orders: position.shares)
    monkeypatch.setattr(router, "sale_under_way", lambda orders, whole: None)


def leave_open_orders_out_of_the_caps(monkeypatch):
    init = buys.Commitments.__init__

    def forgetful(self, ledger, without=None):
        init(self, ledger, without=without)
        self.symbols = set(ledger.book.positions)

    monkeypatch.setattr(buys.Commitments, "__init__", forgetful)


def let_a_halt_hold_sales(monkeypatch):
    monkeypatch.setattr(claims.Claims, "may_sell", lambda self: not self.ledger.book.halted(self.ledger.now))


def append_without_looking(monkeypatch):
    monkeypatch.setattr(
        Log,
        "append",
        lambda log, lines: log._disk.write_from("audit.jsonl", log._whole_lines_end("audit.jsonl"), b"".join(lines)),
    )


@pytest.mark.parametrize(
    ("remove_safeguard", "caught_as"),
    [
        (resend_under_a_new_id, "two orders"),
        (sell_what_is_booked, "short"),
        (leave_open_orders_out_of_the_caps, "cap passed"),
        (let_a_halt_hold_sales, "stop not sent"),
        (believe_lagging_positions, "differs from broker"),
        (append_without_looking, "log differs"),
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
