from collections import Counter
from itertools import count

import pytest

from cortex_cli.engine import evening, proposals
from tests.sim.evening import EveningWorld
from tests.sim.referee import Violation


def test_evenings_under_faults():
    faults = sum((EveningWorld(seed).run() for seed in range(40)), Counter())
    assert faults["evening's buy sent"] > 1 and faults["evening's sell sent"] > 1


def test_a_kill_at_every_write_and_call_of_an_evening_and_its_open():
    for point in count(1):
        world = EveningWorld(11, kill_at=point)
        world.faulty, world.moves, world.signal_chance = False, (1, 1), 1
        world.night()
        world.step()
        reached = world.points >= point
        world.settle()
        if not reached:
            break
    assert point > 50 and world.faults["evening's buy sent"]


def forget_a_no(monkeypatch):
    monkeypatch.setattr(evening, "decline", proposals.reject)


def take_any_price(monkeypatch):
    monkeypatch.setattr(evening, "_within", lambda planned, drafted: evening.replace(drafted, id=planned.id))


@pytest.mark.parametrize(("remove_safeguard", "caught_as"), [(forget_a_no, "after a no"), (take_any_price, "shown")])
def test_the_simulator_catches_a_missing_safeguard(monkeypatch, remove_safeguard, caught_as):
    remove_safeguard(monkeypatch)
    with pytest.raises(Violation, match=caught_as):
        for seed in range(100):
            EveningWorld(seed).run()
