"""What the engine relies on, from all three brokers."""

from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest

from cortex_cli.app.home import Home
from cortex_cli.app.wiring import Adapters
from cortex_cli.domain.orders import Action, Order, OrderStatus, Proposal
from cortex_cli.profile.schema import Profile
from tests.support.exchange import Exchange
from tests.support.live import fake_server


@pytest.fixture(params=["paper", "alpaca", "robinhood"])
def broker(request, tmp_path):
    with ExitStack() as stack:
        settings, env = {}, {}
        if request.param != "paper":
            exchange = Exchange()
            exchange.quote(**{"AAPL": 100, "BRK.B": 100})
            server = stack.enter_context(fake_server(request.param, exchange))
            settings, env = {"mode": "live", **server.profile}, server.env
        home = Home(tmp_path, env=env)
        yield Adapters(home, Profile.model_validate(settings), home.store, resources=stack).broker


def order(action, shares, symbol="AAPL"):
    now, shares, price = datetime.now(UTC), Decimal(shares), Decimal(100)
    proposal = Proposal("abc1", symbol, Action(action), shares, price, "rule", "why", now, None)
    return Order("o-abc1", str(uuid4()), proposal, shares, price, now)


def held(broker):
    return {symbol: (each.shares, each.free_shares, each.cost) for symbol, each in broker.account().holdings.items()}


def test_a_new_account(broker):
    account = broker.account()
    assert (account.id, account.cash, account.spendable, account.holdings) == (broker.account_id(), 10_000, 10_000, {})


@pytest.mark.parametrize(("symbol", "shares"), [("AAPL", "3"), ("BRK.B", "0.123456")])
def test_a_round_trip_is_found_by_client_id_and_shows_in_the_account(broker, symbol, shares):
    buy, size = order("buy", shares, symbol), Decimal(shares)
    broker.submit([buy])
    report = broker.lookup([buy])[buy.client_id]
    assert (report.status, report.filled_shares, report.fill_price) == (OrderStatus.FILLED, size, 100)
    assert held(broker) == {symbol: (size, size, 100)}
    broker.submit([order("sell", shares, symbol)])
    assert held(broker) == {}


def test_an_order_that_was_never_sent_is_not_listed(broker):
    assert broker.lookup([order("buy", 1)]) == {}


def test_sending_one_client_id_twice_is_one_order(broker):
    buy = order("buy", 2)
    broker.submit([buy])
    (again,) = broker.submit([buy])
    assert again.duplicate or again.status is OrderStatus.FILLED
    assert held(broker)["AAPL"][0] == 2


def test_a_refusal_is_a_report_and_does_not_stop_the_batch(broker):
    reports = broker.submit([order("buy", 1000), order("buy", 1), order("sell", 5)])
    assert [report.status is OrderStatus.REJECTED for report in reports] == [True, False, True]
    assert reports[0].note and not reports[0].filled_shares


def test_cancelling_a_filled_order_changes_nothing(broker):
    buy = order("buy", 1)
    buy.broker_id = broker.submit([buy])[0].broker_id
    broker.cancel(buy)
    assert broker.lookup([buy])[buy.client_id].status is OrderStatus.FILLED
