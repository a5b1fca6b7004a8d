"""The broker, price and clock ports over the model exchange, with every way that the real ones misbehave."""

from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.domain.account import Balance, Holding, Holdings
from cortex_cli.domain.client_ids import is_cortexs
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Action, OrderType, Terms, TimeInForce
from cortex_cli.domain.market import NoQuote, Quote
from cortex_cli.domain.orders import Cause, ListedOrder, OrderReport, OrderStatus
from cortex_cli.engine.calls import in_turn
from cortex_cli.engine.ports import Abilities, Broker
from tests.support.exchange import ZERO, Refusal

_STATUSES = {
    **dict.fromkeys(("open", "pending"), OrderStatus.WORKING),
    **dict.fromkeys(("cancelled", "expired", "replaced"), OrderStatus.CANCELLED),
    "filled": OrderStatus.FILLED,
    "rejected": OrderStatus.REJECTED,
}
_CAUSES = {"wash": Cause.WASH_TRADE, "day": Cause.DAY_ONLY, "pending": Cause.TRY_AGAIN}


class Lies:
    """What the broker gets wrong for a while."""

    def __init__(self):
        self.split_lag, self.understated, self.omitted, self.has_no_list = {}, set(), set(), False


class SkewedClock:
    """One process's clock, which is wrong until a broker has answered."""

    def __init__(self, true_clock, skew):
        self._true_clock, self._skew = true_clock, skew

    def now(self):
        return self._true_clock.now() + self._skew

    def trust(self, broker_time):
        self._skew = timedelta()

    def sleep(self, seconds):
        """Simulated time needs no waiting."""


class SlowCall:
    """The request is carried out, and its answer comes after this many waits."""

    def __init__(self, work, waits):
        self._call, self.waits = in_turn(work), waits

    def result(self, timeout=None):
        self.waits -= 1
        if self.waits >= 0:
            raise TimeoutError
        return self._call.result()


class SimBroker(Broker):
    """`call()` marks each side of a request: the process may die there, or another may run."""

    abilities = Abilities()

    is_copys = False
    """Whether it serves a copy of the home."""

    def __init__(self, world, call, clock):
        self._world, self._exchange, self._call, self._clock = world, world.exchange, call, clock
        self.abilities, self.lies = world.abilities, world.lies
        self.priced, self.tried_to_sell = set(), set()

    @classmethod
    def without_faults(cls, exchange):
        idle = {"fault": lambda *_: False, "before_placing": lambda *_: None, "check_placed": lambda *_: None}
        return cls(
            SimpleNamespace(exchange=exchange, abilities=Abilities(), lies=Lies(), **idle), lambda: None, SetClock(None)
        )

    def start(self, work):
        is_slow = not self._is_action_day() and self._world.fault("slow call", 0.012)
        return SlowCall(work, self._world.rng.choice([1, 99])) if is_slow else in_turn(work)

    def _is_action_day(self):
        """The feed is never down or slow on such a day, since with no evidence a fall is a fall."""
        return self._world.has_feed and bool(self._exchange.adjusted_closes)

    def _read(self, what, answer, chance=0.02):
        self._call()
        if self._world.fault(f"failed {what}", chance):
            raise ServiceError(f"{what} failed")
        self._clock.trust(self._exchange.clock())
        result = answer()
        self._call()
        return result

    def account_id(self):
        return "sim"

    def balance(self):
        return self._read("cash read", lambda: Balance("sim", self._exchange.cash, self._exchange.cash))

    def holdings(self):
        def answer():
            long = {}
            for symbol, shown in self._exchange.positions().items():
                lag, may_omit = self.lies.split_lag.get(symbol, 1), not self.lies.understated
                if not (may_omit and (symbol in self.lies.omitted or self._world.fault("holding left out once", 0.01))):
                    long[symbol] = Holding(shown.shares / lag, shown.free / lag, shown.cost * lag)
            return Holdings(long)

        return self._read("positions read", answer)

    def holding(self, symbol):
        return self.holdings().long.get(symbol)

    def lookup(self, orders):
        def answer():
            wanted = {order.client_id for order in orders}
            return {each.client_id: self._report(each) for each in self._exchange.listed() if each.client_id in wanted}

        return self._read("order read", answer)

    def listed(self, since, symbol=None):
        def row(placed):
            figures = Action(placed.side), placed.shares, placed.created_at
            marks = {"was_approved": placed.was_approved, "bars_market_orders": self.abilities.replaces_orders}
            return ListedOrder(placed.client_id, placed.symbol, *figures, self._report(placed), **marks)

        def answer():
            recent = (each for each in self._exchange.listed() if each.created_at >= since or each.status == "open")
            return [row(each) for each in recent if symbol in (None, each.symbol)]

        return self._read("order list", answer, 1 if self.lies.has_no_list else 0.02)

    def _report(self, placed):
        terms = Terms(
            OrderType(placed.type), placed.stop_price or placed.limit_price, TimeInForce(placed.time_in_force)
        )
        asked = {"shares": placed.shares, "terms": terms}
        if placed.id in self.lies.understated:
            return OrderReport(OrderStatus.CANCELLED, broker_id=placed.id, **asked)
        is_replaced = placed.status == "replaced" and is_cortexs(self._exchange.find(placed.replaced_by).client_id)
        news = {"cause": Cause.REPLACED if is_replaced else None, "filled_at": placed.filled_at, **asked}
        return OrderReport(_STATUSES[placed.status], placed.filled, placed.average_price, ZERO, placed.id, **news)

    def review(self, order):
        self._call()

    def submit(self, orders):
        return [self._place(order) for order in orders]

    def _place(self, order):
        world, exchange, terms = self._world, self._exchange, order.terms
        before = world.before_placing(order)
        self._call()
        self.tried_to_sell |= {order.symbol} if order.action == "sell" and not order.protects else set()
        if world.fault("lost request", 0.06):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        if world.fault("rejection", 0.04):
            world.refused_at[order.symbol] = exchange.clock()
            return OrderReport(OrderStatus.REJECTED, note="refused")
        if world.fault("rate limit", 0.04):
            return OrderReport(OrderStatus.REJECTED, note="too many requests", cause=Cause.TRY_AGAIN)
        exchange.on_place = "rest" if world.fault("slow fill", 0.25) else "fill"
        exchange.listing_delay = timedelta(minutes=3 if world.fault("late listing", 0.1) else 0)
        prices = terms.stop_price, terms.limit_price, terms.time_in_force
        try:
            if order.replaces:
                exchange.on_replace = "fill" if world.fault("lost race", 0.05) else "replace"
                placed = exchange.replace(order.replaces, order.client_id, order.shares, *prices)
            else:
                placed = exchange.place(order.client_id, order.symbol, order.action, order.shares, *prices, True)
        except Refusal as refusal:
            return self._refusal(order, refusal.args[0])
        finally:
            exchange.listing_delay = timedelta()
        world.is_copys_order = self.is_copys
        world.check_placed(order, before)
        self._call()
        if world.fault("lost reply", 0.12):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        return OrderReport(OrderStatus.WORKING, broker_id=placed.id)

    def _refusal(self, order, reason):
        if reason == "duplicate":
            return OrderReport(OrderStatus.UNKNOWN, duplicate=True)
        if hasattr(self._world, "check_refused"):
            self._world.check_refused(order, reason)
        return OrderReport(OrderStatus.REJECTED, note=reason, cause=_CAUSES.get(reason))

    def cancel(self, order):
        def answer():
            fault = self._world.fault
            self._exchange.on_cancel = (
                "fill" if fault("lost race", 0.12) else "ignore" if fault("slow cancel", 0.1) else "cancel"
            )
            if any(each.id == order.broker_id for each in self._exchange.open_orders()):
                self._exchange.cancel(order.broker_id)

        self._read("cancel", answer)

    def quotes(self, symbols):
        self._call()
        return {symbol: self._quote(symbol) for symbol in symbols}

    def _quote(self, symbol):
        exchange, world = self._exchange, self._world
        is_spun_off = symbol not in world.symbols  # Without its price, what the parent lost could only be estimated.
        if symbol not in exchange.prices or (not is_spun_off and world.fault("missing quote", 0.02)):
            return NoQuote("missing")
        price = printed = exchange.prices[symbol]
        closes = (None, None) if world.has_feed else (exchange.closes.get(symbol), exchange.adjusted_closes.get(symbol))
        if world.fault("bad print", 0.02):
            printed = price * Decimal(world.rng.choice(["0.5", "1.8"]))
        self.priced.add(symbol)
        return Quote(printed, exchange.clock(), price, price, *closes)

    def actions(self, symbols, since, until):
        answer = [each for each in self._world.announced if each.symbol in symbols and since <= each.day <= until]
        return self._read("corporate actions", lambda: answer, 0 if self._is_action_day() else 0.03)
