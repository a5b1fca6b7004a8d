"""How soon a live `manage` gets its stops to a slow broker, and how many calls it makes."""

import statistics
import time
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import product
from math import inf
from unittest.mock import patch

from tests.compat.make_home import on_its_clock
from tests.support.desk import finish
from tests.support.exchange import Exchange
from tests.support.live import LiveDesk, fake_server

SYMBOLS = [f"S{first}{second}" for first, second in product("ABCDE", "ABCDEFGHIJ")]
HUNG, *OTHERS = SYMBOLS
LATENCY, TARGET_SECONDS, LIMIT_SECONDS, PATIENCE_SECONDS = 0.2, 5, 10, 30
ORDER_CALLS = "orders assets review place replace cancel"
ALPACA_CALLS_A_MINUTE = 200
QUIET_CALLS = 20

AT_THE_DESKS_TIME = """
import os, runpy, time
from datetime import UTC, datetime
from cortex_cli.adapters.common.clock import SystemClock
SystemClock.now = lambda clock: datetime.fromtimestamp(time.time() + float(os.environ["BENCH_CLOCK_OFFSET"]), UTC)
runpy.run_module("cortex_cli", run_name="__main__")
"""
"""Live mode refuses --now, and the market must be open. The clock runs at its real speed."""


@contextmanager
def holding_desk(home, broker, broker_stop):
    """Armed, with 10 shares of each symbol bought at 100, on the next day."""
    exchange = Exchange(cash=100_000)
    with fake_server(broker, exchange) as server:
        desk = LiveDesk(home, exchange, server)
        with on_its_clock(desk):
            caps = dict.fromkeys(("maxBuysPerDay", "maxOpenPositions"))
            desk.arm(caps=caps, exit={"execution": "auto", "brokerStop": broker_stop})
            desk.buy(**dict.fromkeys(SYMBOLS, 100))
            desk.manage()
            exchange.end_day()
            desk.wait(days=1)
            desk.manage()
        covered = [exchange.covered(symbol) for symbol in SYMBOLS]
        assert (sorted(exchange.holdings), covered) == (SYMBOLS, [10 * broker_stop] * len(SYMBOLS))
        yield desk


@contextmanager
def slow_manage(desk):
    """Starts a `manage` a minute later. Yields the process, and a list of the times at which its requests arrive."""
    desk.wait(minutes=1)
    exchange, serve, arrivals = desk.exchange, desk.server.serve, []
    started = time.time()

    def serve_slowly(request):
        """The delay is here, not in the exchange, so that it falls on the MCP handshake too."""
        arrivals.append(exchange.clock())
        time.sleep(LATENCY)
        return serve(request)

    exchange.log.clear()
    exchange.rate_limit = ALPACA_CALLS_A_MINUTE if desk.settings["liveBroker"] == "alpaca" else None
    exchange.clock = lambda: desk.moment + timedelta(seconds=time.time() - started)
    desk.env["BENCH_CLOCK_OFFSET"] = str(desk.moment.timestamp() - started)
    program = ("-c", AT_THE_DESKS_TIME)
    with patch.object(desk.server, "serve", serve_slowly), desk.spawn("manage", program=program) as process:
        try:
            yield process, arrivals
        finally:
            process.kill()


def crash(exchange):
    """Every stop is due. No resting stop triggers, so each must be cancelled before its sale."""
    exchange.prices |= dict.fromkeys(SYMBOLS, Decimal(90))


def sales(exchange):
    return [order for order in exchange.orders if order.side == "sell" and not order.stop_price]


def seconds_to_the_last_sale(desk):
    """From the first request's arrival to that of the last sale, while every order call about one symbol hangs."""
    exchange = desk.exchange
    crash(exchange)
    hang = exchange.hang(ORDER_CALLS, symbol=HUNG)
    with slow_manage(desk) as (process, arrivals):
        ends = time.monotonic() + PATIENCE_SECONDS
        while len(sales(exchange)) < len(OTHERS) and process.poll() is None and time.monotonic() < ends:
            time.sleep(0.1)
    assert hang.hits
    if sorted((order.symbol, order.shares) for order in sales(exchange)) != [(symbol, 10) for symbol in OTHERS]:
        return inf
    return (max(order.created_at for order in sales(exchange)) - arrivals[0]).total_seconds() - LATENCY


def calls_of_a_tick(desk):
    with slow_manage(desk) as (process, arrivals):
        ran = finish(process)
    assert ran.code == 0, ran.out + ran.err
    return len(arrivals)


def measure(scratch, options):
    for broker, broker_stop in product(("alpaca", "robinhood"), (False, True)):
        name, times = f"{broker.title()}, `brokerStop` {'on' if broker_stop else 'off'}", []
        homes = scratch / f"{broker}-{broker_stop}"
        for number in range(max(1, options.rounds // 2)):
            with holding_desk(homes / str(number), broker, broker_stop) as desk:
                times.append(seconds_to_the_last_sale(desk))
        median, slowest = statistics.median(times), max(times)
        met = median <= TARGET_SECONDS and slowest <= LIMIT_SECONDS
        yield f"{name}: {len(OTHERS)} stops while one hangs", f"{median:.1f} s", f"slowest {slowest:.1f} s", met
        with holding_desk(homes / "counted", broker, broker_stop) as desk:
            calls = calls_of_a_tick(desk)
            yield f"{name}: a quiet `manage`", f"{calls} calls", "", calls <= QUIET_CALLS
            crash(desk.exchange)
            calls = calls_of_a_tick(desk)
            met = calls <= ALPACA_CALLS_A_MINUTE and not desk.exchange.holdings
            yield f"{name}: all {len(SYMBOLS)} stopped out", f"{calls} calls", "", met
