"""A price that other evidence contradicts neither sells nor moves the peak, and a stop level only rises."""

from decimal import Decimal

import pytest

from cortex_cli.domain.calendar import trading_date
from tests.support.bars import as_csv, bars_of
from tests.support.protection import level, next_day, on_alpaca, on_robinhood, resting, sales, unprotected


@pytest.mark.parametrize("bad", [94, 112])
def test_a_print_outside_the_quote_neither_sells_nor_moves_the_peak(holding, bad):
    holding.exchange.prints["AAPL"] = bad
    holding.manage(code=None)
    holding.exchange.prints.clear()
    holding.manage()
    assert (sales(holding), holding.positions()["AAPL"]["highWaterMark"]) == ([], "100")


@pytest.mark.parametrize("bad", [60, 112])
def test_with_no_quote_the_brokers_mark_or_a_second_read_contradicts_it(holding, monkeypatch, bad):
    exchange, market = holding.exchange, holding.exchange.market
    exchange.books["AAPL"], exchange.prints["AAPL"] = (0, 0), bad

    def once(symbol):
        seen = market(symbol)
        exchange.prints.clear()
        return seen

    monkeypatch.setattr(exchange, "market", once)
    holding.manage(code=None)
    assert (sales(holding), holding.positions()["AAPL"]["highWaterMark"]) == ([], "100")


def test_a_print_inside_a_wide_quote_gets_a_second_read(holding, monkeypatch):
    exchange, market = holding.exchange, holding.exchange.market
    exchange.books["AAPL"], exchange.prints["AAPL"] = (50, 150), 60
    monkeypatch.setattr(exchange, "market", lambda symbol: (market(symbol), exchange.prints.clear())[0])
    holding.manage(code=None)
    assert sales(holding) == []


@pytest.mark.parametrize("book", [(49.9, 50.1), (0, 0), (40, 60)])
def test_a_true_crash_sells_in_the_tick_that_sees_it(holding, book):
    holding.exchange.books["AAPL"] = book
    holding.manage(AAPL=50)
    assert sales(holding) == [("AAPL", 10)]


@on_alpaca
def test_a_mark_that_lags_does_not_hold_up_a_crash_that_the_quote_confirms(holding):
    holding.exchange.marks["AAPL"] = 100
    holding.manage(AAPL=50)
    assert sales(holding) == [("AAPL", 10)]


def test_a_quote_that_stays_frozen_does_not_hide_a_crash_in_silence(holding):
    holding.exchange.books["AAPL"] = (99.9, 100.1)
    for price in (80, 75, 70):
        ran = holding.manage(code=None, AAPL=price)
        holding.wait(minutes=10)
    assert ran.code or sales(holding)


@on_robinhood
def test_a_print_that_stands_against_a_frozen_quote_raises_the_alarm_until_they_agree(holding):
    holding.exchange.books["AAPL"] = (99.9, 100.1)
    holding.manage(AAPL=70)
    assert holding.manage(code=None).code and unprotected(holding) == {"AAPL"}
    holding.exchange.books.clear()
    holding.manage()
    assert sales(holding) == [("AAPL", 10)]


@on_alpaca
def test_a_bad_print_does_not_raise_the_resting_stop_or_halt_the_day(holding):
    holding.arm(exit={"brokerStop": True}, caps={"maxDailyLoss": 100})
    for bad in (112, 10):
        holding.exchange.prints["AAPL"] = bad
        holding.manage(code=None)
    assert (resting(holding), holding.run("status")["halted"]) == ([(10, 95)], None)


@on_robinhood
def test_nothing_is_bought_on_a_bad_print_at_a_size_that_passes_the_cap(live):
    live.arm(sizing={"mode": "fixedDollar", "value": 500})
    live.exchange.prints["AAPL"] = 10
    live.quote(AAPL=100)
    live.signal("AAPL")
    live.run("intake", code=None)
    assert all(order.shares <= 5 for order in live.exchange.orders)


ATR_ONLY = {"atrStopMultiplier": 2, "stopLossPct": None, "trailingStopPct": None, "maxHoldDays": None}


def bars_reaching(reach, day):
    """Bars with an ATR of twice the reach."""
    return [bar._replace(high=Decimal(100 + reach), low=Decimal(100 - reach)) for bar in bars_of([100] * 20, day)]


def test_the_atr_stop_rises_as_the_range_narrows_and_stays_as_it_widens(desk):
    desk.profile(exit=ATR_ONLY, enrichment={"ta": {"provider": "file"}})
    desk.seed(AAPL=(1, 100))
    levels = []
    for reach in (2, 1, 5):
        desk.write("prices/AAPL.csv", as_csv(bars_reaching(reach, trading_date(desk.now))))
        desk.manage(AAPL=100)
        levels.append(level(desk, rule="atr-stop"))
        desk.wait(days=1)
    desk.manage(AAPL=95)
    assert (levels, desk.shares()) == ([92, 96, 96], {})


def test_a_resting_atr_stop_is_not_lowered(holding):
    provider = {"ta": {"provider": holding.settings["liveBroker"]}}
    holding.arm(exit=ATR_ONLY | {"brokerStop": True}, enrichment=provider)
    for reach in (1, 5):
        holding.server.bars["AAPL"] = bars_reaching(reach, trading_date(holding.moment))
        holding.manage(AAPL=100)
        assert resting(holding) == [(10, 96)]
        next_day(holding)
