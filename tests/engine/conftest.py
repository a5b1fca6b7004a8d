import pytest

from cortex_cli.adapters.alpaca.broker import AlpacaBroker
from cortex_cli.adapters.robinhood.broker import RobinhoodBroker
from cortex_cli.domain.errors import ServiceError


@pytest.fixture
def without_the_list(monkeypatch):
    """Returns what makes the order list fail, while orders can still be looked up."""

    def fail(*_):
        raise ServiceError("down")

    return lambda: [monkeypatch.setattr(broker, "listed", fail) for broker in (AlpacaBroker, RobinhoodBroker)]
