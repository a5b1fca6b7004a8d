"""The broker and price ports over the model exchange, with every way that a real one misbehaves."""

from datetime import timedelta
from types import SimpleNamespace

from cortex_cli.domain.account import Account, Holding
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import NoQuote, Quote, Split
from cortex_cli.domain.orders import OrderReport, OrderStatus
from cortex_cli.engine.ports import Abilities, Broker
from tests.support.exchange import ZERO, Refusal

_STATUSES = {
    "open": OrderStatus.WORKING,
    "filled": OrderStatus.FILLED,
    "cancelled": OrderStatus.CANCELLED,
    "expired": OrderStatus.CANCELLED,
    "rejected": OrderStatus.REJECTED,
}


class SimBroker(Broker):
    """`call()` marks each side of a request: the process may die there, or another may run."""

    abilities = Abilities()

    def __init__(self, world, call):
        self._world, self._exchange, self._call = world, world.exchange, call

    @classmethod
    def without_faults(cls, exchange):
        idle = {"fault": lambda *_: False, "commitments": set, "check_placed": lambda *_: None}
        world = SimpleNamespace(exchange=exchange, split_lag={}, understated=set(), tried_to_sell=set(), **idle)
        return cls(world, lambda: None)

    def account_id(self):
        return "sim"

    def _read(self, what, answer):
        self._call()
        if self._world.fault(f"failed {what}", 0.03):
            raise ServiceError(f"{what} failed")
        result = answer()
        self._call()
        return result

    def account(self):
        def answer():
            holdings = {}
            for symbol, shown in self._exchange.positions().items():
                lag = self._world.split_lag.get(symbol, 1)
                holdings[symbol] = Holding(shown.shares / lag, shown.free / lag, shown.cost * lag)
            return Account("sim", self._exchange.cash, self._exchange.cash, holdings)

        return self._read("account read", answer)

    def lookup(self, orders):
        def answer():
            wanted = {order.client_id for order in orders}
            return {each.client_id: self._report(each) for each in self._exchange.listed() if each.client_id in wanted}

        return self._read("order read", answer)

    def _report(self, placed):
        if placed.id in self._world.understated:
            return OrderReport(OrderStatus.CANCELLED, broker_id=placed.id)
        return OrderReport(_STATUSES[placed.status], placed.filled, placed.average_price, ZERO, placed.id)

    def submit(self, orders):
        return [self._place(order) for order in orders]

    def _place(self, order):
        world, exchange = self._world, self._exchange
        self._call()
        world.tried_to_sell |= {order.symbol} if order.action == "sell" else set()
        if world.fault("lost request", 0.08):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        if world.fault("rejection", 0.05):
            return OrderReport(OrderStatus.REJECTED, note="refused")
        exchange.on_place = "rest" if world.fault("slow fill", 0.3) else "fill"
        exchange.listing_delay = timedelta(minutes=3 if world.fault("late listing", 0.15) else 0)
        try:
            before = world.commitments()
            placed = exchange.place(
                order.client_id,
                order.symbol,
                order.action,
                order.shares,
                order.terms.stop_price,
                order.terms.limit_price,
            )
        except Refusal as refusal:
            duplicate = refusal.args[0] == "duplicate"
            return OrderReport(
                OrderStatus.UNKNOWN if duplicate else OrderStatus.REJECTED, duplicate=duplicate, note=refusal.args[0]
            )
        world.check_placed(order, before)
        self._call()
        if world.fault("lost reply", 0.15):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        return OrderReport(OrderStatus.WORKING, broker_id=placed.id)

    def cancel(self, order):
        def answer():
            fault = self._world.fault
            self._exchange.on_cancel = (
                "fill" if fault("lost race", 0.15) else "ignore" if fault("slow cancel", 0.1) else "cancel"
            )
            if any(each.id == order.broker_id for each in self._exchange.open_orders()):
                self._exchange.cancel(order.broker_id)

        self._read("cancel", answer)

    def quotes(self, symbols):
        now, prices = self._exchange.clock(), self._exchange.prices
        fault = self._world.fault
        return {
            each: NoQuote("missing") if fault("missing quote", 0.02) else Quote(prices[each], now) for each in symbols
        }

    def splits(self, symbols, since, until):
        return [Split(*split) for split in self._exchange.splits]
