"""A due stop waits for nothing that it can do without."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cortex_cli.engine import reading
from cortex_cli.engine.gate import dispatch, sending
from tests.support.protection import next_day, on_alpaca, on_robinhood, sales


@pytest.fixture
def three(live):
    live.arm(caps={"maxOpenPositions": None})
    live.buy(AAPL=100, MSFT=100, NVDA=100)
    return live


@pytest.fixture
def sold_during(live, monkeypatch):
    """Runs `manage`, and returns whether the symbols were all sold while the first call of the fault still hung.

    A second such call shows that Cortex sat out the first. Either outcome ends the fault.
    """
    monkeypatch.setattr(reading, "BRIEF_SECONDS", 0.3)
    monkeypatch.setattr(reading, "_GAP_SECONDS", 0.3)
    for module in (sending, dispatch):
        monkeypatch.setattr(module, "REPLY_SECONDS", 0.3)

    def manage(fault, *symbols, calls=1):
        with ThreadPoolExecutor() as pool:
            tick = pool.submit(live.run, "manage", code=None)
            while not (is_sold := {symbol for symbol, _ in sales(live)} >= set(symbols)) and fault.hits <= calls:
                if wait([tick], 0.02).done:
                    break
            is_first = is_sold and not tick.done() and fault.reached.wait(30)
            fault.end()
            tick.result()
        return is_first

    return manage


@pytest.mark.parametrize("operation", ["account", "orders"])
def test_a_stop_does_not_wait_for_the_cash_or_the_order_list(holding, sold_during, operation):
    holding.quote(AAPL=90)
    assert sold_during(holding.exchange.hang(operation), "AAPL", calls=3)
    holding.manage()
    assert sales(holding) == [("AAPL", 10)]


@on_alpaca
def test_a_stop_does_not_wait_for_the_feed_even_after_a_gap(holding, sold_during):
    next_day(holding)
    holding.quote(AAPL=90)
    assert sold_during(holding.exchange.hang("splits"), "AAPL")


@on_alpaca
def test_a_stop_does_not_wait_for_bars(three, sold_during):
    three.arm(exit={"atrStopMultiplier": 2}, enrichment={"ta": {"provider": three.settings["liveBroker"]}})
    three.quote(AAPL=90)
    assert sold_during(three.exchange.hang("bars"), "AAPL")


@pytest.mark.parametrize("arrives", [False, True])
def test_a_sale_that_hangs_holds_up_no_other_and_is_made_once(three, sold_during, arrives):
    three.quote(AAPL=90, MSFT=90, NVDA=90)
    assert sold_during(three.exchange.hang("place", symbol="AAPL", after=arrives), "MSFT", "NVDA")
    three.wait(minutes=1)
    three.manage()
    assert (sorted(sales(three)), three.shares()) == ([("AAPL", 10), ("MSFT", 10), ("NVDA", 10)], {})


def test_a_cancel_that_hangs_holds_up_no_other_sale(three, sold_during):
    three.arm(exit={"brokerStop": True})
    three.manage()
    three.quote(AAPL=116, MSFT=116, NVDA=116)
    assert sold_during(three.exchange.hang("cancel", symbol="AAPL"), "MSFT", "NVDA")


@pytest.mark.parametrize("operation", ["account", "orders", "review"])
def test_a_failed_read_that_a_stop_does_not_need_holds_up_none(holding, operation):
    holding.exchange.refuse(operation, 500, "down")
    holding.manage(code=None, AAPL=90)
    assert sales(holding) == [("AAPL", 10)]


@on_robinhood
def test_sales_go_before_resting_stops(three):
    three.arm(exit={"brokerStop": True})
    three.exchange.log.clear()
    three.manage(NVDA=90)
    assert [call.type for call in three.exchange.log if call.operation == "place"] == ["market", "stop", "stop"]
