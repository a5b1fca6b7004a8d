import pytest

from cortex_cli.engine import turns, unexplained
from cortex_cli.engine.gate import sales
from tests.sim.referee import Violation
from tests.sim.two_homes import TwoHomes


@pytest.mark.parametrize("first", range(0, 100, 50))
def test_seeds(first):
    assert sum(TwoHomes(seed).run().total() for seed in range(first, first + 50)) > 500


@pytest.mark.parametrize("seed", [1658, 4636, 8442])
def test_seeds_that_once_failed(seed):
    assert TwoHomes(seed).run().total()


@pytest.mark.parametrize(
    ("module", "safeguard"),
    [(turns, "give_back"), (turns, "placed_instead"), (sales, "would_skip_a_turn"), (unexplained, "note")],
)
def test_without_a_safeguard_the_owners_shares_are_sold(monkeypatch, module, safeguard):
    monkeypatch.setattr(module, safeguard, lambda *_: None)
    with pytest.raises(Violation, match="owner's shares"):
        for seed in range(700, 2700):  # The rarest shows on about one seed in 300.
            TwoHomes(seed).run()
