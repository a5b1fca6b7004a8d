"""An owner who approves orders in Robinhood's app."""

import pytest


@pytest.fixture
def beside(holding):
    """10 managed shares and 15 of the owner's, in an account that has just begun to ask for approval."""
    holding.exchange.by_hand("buy", "AAPL", 15)
    holding.manage(AAPL=100)
    holding.server.needs_approval = True
    return holding


def asked(desk):
    requests = map(desk.server.approvals.get, desk.server.pending())
    return [(each["type"], int(each["quantity"])) for each in requests]


def approve_all(desk):
    return [desk.server.approve(key) for key in desk.server.pending()]


def decline_all(desk):
    for key in desk.server.pending():
        desk.server.decline(key)


def ticks(desk, count, price, code=4):
    for _ in range(count):
        desk.wait(minutes=3)
        ran = desk.manage(code=code, AAPL=price)
    return ran


def ask_for_a_buy(desk, fault=None):
    desk.arm()
    desk.quote(AAPL=100)
    desk.signal("AAPL")
    desk.exchange.fail("place", fault)
    return desk.run("intake", code=4 if fault else 0)
