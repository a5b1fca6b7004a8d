import pytest

from cortex_cli.engine import approvals
from cortex_cli.engine.gate import sales
from tests.sim.approvals import Approvals
from tests.sim.referee import Violation


def test_seeds():
    assert sum(Approvals(seed).run().total() for seed in range(60)) > 500


@pytest.mark.parametrize(
    ("module", "safeguard"), [(approvals, "must_stand"), (approvals, "_is_alike"), (sales, "_awaiting_approval")]
)
def test_without_a_safeguard_the_owners_shares_are_sold(monkeypatch, module, safeguard):
    monkeypatch.setattr(module, safeguard, lambda *_: 0)
    with pytest.raises(Violation, match="owner's shares"):
        for seed in range(400):
            Approvals(seed).run()
