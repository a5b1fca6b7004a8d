import pytest

from tests.support.exchange import Exchange
from tests.support.fake_alpaca import FakeAlpaca


@pytest.fixture
def alpaca(desk):
    exchange = Exchange()
    exchange.clock = lambda: desk.now
    with FakeAlpaca(exchange) as fake:
        desk.profile(alpaca=fake.profile["alpaca"], enrichment={"ta": {"provider": "alpaca"}})
        desk.env |= fake.env
        yield fake
