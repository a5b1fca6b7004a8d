import pytest

from cortex_cli.engine import turns, unexplained
from tests.sim.referee import Violation
from tests.sim.two_homes import TwoHomes


@pytest.mark.parametrize("first", range(0, 100, 50))
def test_seeds(first):
    assert sum(TwoHomes(seed).run().total() for seed in range(first, first + 50)) > 500


@pytest.mark.parametrize("seed", [854, 1301, 5433, 6642, 8248, 9375, 9762, 11628])
def test_seeds_that_once_failed(seed):
    assert TwoHomes(seed).run().total()


@pytest.mark.parametrize(
    ("module", "safeguard"),
    [
        (turns, "has_other_shares"),
        (turns, "give_back"),
        (turns, "placed_instead"),
        (turns, "is_in_doubt"),
        (unexplained, "note"),
    ],
)
def test_without_a_safeguard_the_owners_shares_are_sold(monkeypatch, module, safeguard):
    monkeypatch.setattr(module, safeguard, lambda *_: None)
    with pytest.raises(Violation, match="owner's shares"):
        for seed in range(400):
            TwoHomes(seed).run()
