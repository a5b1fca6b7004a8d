"""Fixtures that make each service the price provider of a paper home."""

import pytest

from tests.support.exchange import Exchange
from tests.support.fake_alpaca import FakeAlpaca
from tests.support.fake_robinhood import FakeRobinhood
from tests.support.fake_shadowalpha import TOKEN, FakeShadowAlpha


@pytest.fixture
def alpaca(desk):
    exchange = Exchange()
    exchange.clock = lambda: desk.now
    with FakeAlpaca(exchange) as fake:
        desk.profile(alpaca=fake.profile["alpaca"], enrichment={"ta": {"provider": "alpaca"}})
        desk.env |= fake.env
        yield fake


@pytest.fixture
def robinhood(desk):
    with FakeRobinhood(Exchange()) as fake:
        desk.profile(robinhood=fake.profile["robinhood"], enrichment={"ta": {"provider": "robinhood"}})
        desk.env |= fake.env
        yield fake


@pytest.fixture
def shadowalpha(desk):
    with FakeShadowAlpha() as fake:
        service = {"transport": "live", "url": fake.url}
        desk.profile(enrichment={"ta": {"provider": "shadowalpha"}, "shadowalpha": service})
        desk.env["SHADOWALPHA_MCP_TOKEN"] = TOKEN
        yield fake
