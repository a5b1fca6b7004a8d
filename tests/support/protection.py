"""What the tests of protection share: choosing a broker, moving on a day, and reading the outcome."""

from decimal import Decimal

import pytest

on_alpaca = pytest.mark.parametrize("live", ["alpaca"], indirect=True)
on_robinhood = pytest.mark.parametrize("live", ["robinhood"], indirect=True)


def next_day(desk, days=1):
    desk.exchange.end_day()
    desk.wait(days=days)


def unprotected(desk):
    """The symbols of the problems that `status` shows. None stands for the whole account."""
    protection = desk.run("status")["protection"]
    assert protection["ok"] == (not protection["problems"])
    return {problem["symbol"] for problem in protection["problems"]}


def resting(desk, symbol="AAPL"):
    """The shares and price of each of Cortex's stops at the broker."""
    orders = desk.exchange.open_orders(symbol)
    return [(each.shares, float(each.stop_price)) for each in orders if each.stop_price and not each.by_hand]


def sales(desk):
    """The symbol and shares of each sale that Cortex got to the broker, resting stops aside."""
    orders = (each for each in desk.exchange.orders if each.side == "sell" and not (each.by_hand or each.stop_price))
    return [(each.symbol, each.shares) for each in orders]


def buys(desk):
    return [(each.symbol, each.shares) for each in desk.exchange.orders if each.side == "buy" and not each.by_hand]


def closed(desk):
    return [(each["shares"], each["exitPrice"], each["rule"]) for each in desk.trades()]


def level(desk, symbol="AAPL", rule="stop-loss"):
    (price,) = (each["price"] for each in desk.positions()[symbol]["levels"] if each["rule"] == rule)
    return float(round(Decimal(price), 2))


def verifies(desk):
    return desk.run("audit", "--verify")["ok"]
