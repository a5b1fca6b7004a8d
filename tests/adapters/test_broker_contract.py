"""What the engine relies on, from paper, the simulator's exchange and both live brokers."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from cortex_cli.app.home import Home
from cortex_cli.app.wiring import Adapters
from cortex_cli.domain.account import Holdings
from cortex_cli.domain.orders import OrderStatus
from cortex_cli.profile.schema import Profile
from tests.sim.broker import SimBroker
from tests.support.exchange import Exchange
from tests.support.live import fake_server
from tests.support.orders import an_order


@pytest.fixture(params=["paper", "simulator", "alpaca", "robinhood"])
def broker(request, tmp_path):
    """`move(price)` moves AAPL in whichever market the broker has."""
    exchange = Exchange()
    exchange.quote(**{"AAPL": 100, "BRK.B": 100})
    with ExitStack() as stack:
        settings, env = {}, {}
        if request.param in ("alpaca", "robinhood"):
            server = stack.enter_context(fake_server(request.param, exchange))
            settings, env = {"mode": "live", **server.profile}, server.env
        if request.param == "simulator":
            broker = SimBroker.without_faults(exchange)
        else:
            home = Home(tmp_path, env=env)
            broker = Adapters(home, Profile.model_validate(settings), home.store, resources=stack).broker
        broker.move = lambda price: (exchange.quote(AAPL=price), broker.follow({"AAPL": Decimal(price)}, []))
        yield broker


def order(action, shares, symbol="AAPL", **terms):
    return an_order(action, symbol, shares, 100, datetime.now(UTC), **terms)


def placed(broker, *arguments, **terms):
    made = order(*arguments, **terms)
    made.broker_id = broker.submit([made])[0].broker_id
    return made


def state(broker, made):
    report = broker.lookup([made])[made.client_id]
    return report.status, report.filled_shares, report.fill_price


def held(broker):
    return {symbol: (each.shares, each.free_shares, each.cost) for symbol, each in broker.holdings().long.items()}


def test_a_new_account(broker):
    assert broker.balance() == (broker.account_id(), 10_000, 10_000, None)
    assert replace(broker.holdings(), reached_by=None) == Holdings({})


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


@pytest.mark.parametrize(
    ("action", "terms", "short_of_it", "past_it"),
    [("buy", {"limit": 95}, 96, 94), ("sell", {"limit": 105}, 104, 106), ("sell", {"stop": 95}, 96, 90)],
)
def test_an_order_rests_until_the_price_meets_its_terms(broker, action, terms, short_of_it, past_it):
    placed(broker, "buy", 5)
    resting = placed(broker, action, 2, **terms)
    broker.move(short_of_it)
    assert state(broker, resting) == (OrderStatus.WORKING, 0, None)
    broker.move(past_it)
    assert state(broker, resting) == (OrderStatus.FILLED, 2, past_it)
    assert held(broker)["AAPL"][0] == (7 if action == "buy" else 3)


def test_a_limit_that_the_price_already_meets_fills_at_the_price(broker):
    assert state(broker, placed(broker, "buy", 2, limit=101)) == (OrderStatus.FILLED, 2, 100)


def test_a_resting_sale_reserves_its_shares_until_it_is_cancelled(broker):
    placed(broker, "buy", 5)
    stop = placed(broker, "sell", 4, stop=95)
    assert held(broker)["AAPL"][:2] == (5, 1)
    assert broker.submit([order("sell", 2)])[0].status is OrderStatus.REJECTED
    broker.cancel(stop)
    broker.move(90)
    assert (state(broker, stop)[0], held(broker)["AAPL"][:2]) == (OrderStatus.CANCELLED, (5, 5))
