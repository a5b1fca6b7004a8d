"""What the brokers take: whole shares only, tradable symbols, open accounts, and a dollar at least."""

import pytest

from tests.support.protection import buys, on_alpaca, on_robinhood, sales


def try_to_buy(desk, **prices):
    desk.quote(**prices)
    for symbol in prices:
        desk.signal(symbol)
    return desk.run("intake", code=None)


def test_a_symbol_without_fractions_is_bought_in_whole_shares(live):
    live.arm(sizing={"mode": "fixedDollar", "value": 250})
    live.exchange.whole_only |= {"AAPL", "BRK.A"}
    try_to_buy(live, AAPL=100, MSFT=100, **{"BRK.A": 700})
    assert (sorted(buys(live)), live.exchange.calls["place"]) == ([("AAPL", 2), ("MSFT", 2.5)], 2)


@on_alpaca
def test_a_partial_sale_of_a_symbol_without_fractions_is_in_whole_shares(live):
    live.arm(sizing={"value": 5}, exit={"partialTpPct": 5})
    live.exchange.whole_only.add("AAPL")
    live.buy(AAPL=100)
    live.manage(AAPL=106)
    assert sales(live) == [("AAPL", 2)]


@pytest.mark.parametrize("kind", ["untradable", "closing_only"])
@pytest.mark.parametrize("is_known", [True, False])
def test_a_symbol_that_cannot_be_bought_does_not_use_up_the_days_buys(live, kind, is_known):
    live.arm(caps={"maxBuysPerDay": 1})
    getattr(live.exchange, kind).add("AAPL")
    if not is_known:
        live.exchange.refuse("assets", 500, "down")
    try_to_buy(live, AAPL=100)
    try_to_buy(live, MSFT=100)
    assert buys(live) == [("MSFT", 10)]


@on_robinhood
def test_a_symbol_that_can_only_be_closed_is_still_stopped(holding):
    holding.exchange.closing_only.add("AAPL")
    holding.manage(AAPL=90)
    assert sales(holding) == [("AAPL", 10)]


def test_a_blocked_account_is_sent_no_buy(live):
    live.arm()
    live.exchange.blocked = True
    try_to_buy(live, AAPL=100)
    assert (live.exchange.calls["place"], "account_blocked" in live.alerts()) == (0, True)


@on_alpaca
@pytest.mark.parametrize(
    ("flag", "code"), [("account_blocked", 4), ("trade_suspended_by_user", 4), ("transfers_blocked", 0)]
)
def test_which_of_alpacas_flags_stop_orders(holding, flag, code):
    holding.server.account_extras[flag] = True
    holding.manage(code=code, AAPL=100)


@pytest.mark.parametrize("price", [3, 7001.17])
def test_a_buy_of_a_dollar_is_worth_a_dollar(live, price):
    live.arm(sizing={"mode": "fixedDollar", "value": 1})
    live.buy(AAPL=price)
    (order,) = live.exchange.orders
    assert 1 <= order.value < 1.01


def test_a_preferred_share_is_bought_and_stopped(live):
    live.arm()
    live.buy(**{"BAC.PRL": 100})
    live.manage(**{"BAC.PRL": 90})
    assert (len(sales(live)), live.exchange.holdings) == (1, {})


@on_robinhood
@pytest.mark.parametrize(("alert", "bought"), [("EQUITY_SUITABILITY", 1), ("EQUITY_NOT_ENOUGH_BP", 0)])
def test_only_a_routine_notice_lets_a_buy_pass(live, alert, bought):
    live.arm()
    live.server.review_alert = alert
    try_to_buy(live, AAPL=100)
    assert len(buys(live)) == bought
