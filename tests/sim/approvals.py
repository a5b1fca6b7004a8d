"""From one seed: one home beside the shares of an owner who approves its orders in the app, at any time and unread."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from cortex_cli.domain.errors import CortexError, ServiceError
from cortex_cli.domain.intents import OrderType, Terms
from cortex_cli.domain.orders import Cause, ListedOrder, OrderReport, OrderStatus
from cortex_cli.engine.calls import in_turn
from cortex_cli.engine.manage import manage
from cortex_cli.engine.ports import Abilities
from cortex_cli.engine.requests import corrections, selling
from tests.sim.broker import SimBroker
from tests.sim.referee import require
from tests.sim.two_homes import SYMBOL, TwoHomes
from tests.support.exchange import Refusal

REQUEST_LIFE, GRACE, STEPS = timedelta(minutes=30), timedelta(minutes=15), 8


class AskingBroker(SimBroker):
    """As Robinhood: an order is a request until it is approved, and then has the request's id."""

    def needs_approval(self):
        return self._read("approval setting", lambda: self._world.needs_approval, 0 if self._world.is_unheard else 0.1)

    def start(self, work):
        return in_turn(work) if self._world.is_unheard and work == self.needs_approval else super().start(work)

    def requests(self):
        def row(key, order, expiry):
            report = OrderReport(OrderStatus.AWAITING_APPROVAL, approval_id=key, approval_expires_at=expiry)
            asked = order.symbol, order.action, order.shares, expiry - REQUEST_LIFE
            return ListedOrder(key, *asked, replace(report, terms=order.terms))

        def answer():
            return [row(key, *each) for key, each in world.requests.items() if self._clock.now() <= each[1]]

        world = self._world
        return self._read("requests read", answer, 0.1) if world.has_tools else []

    def cancel(self, order):
        def decline():
            if order.approval_id in world.requests and world.fault("approval before its decline", 0.2):
                world.approve(order.approval_id)
            elif order.approval_id in world.requests:
                world.decline(order.approval_id)

        world = self._world
        if order.broker_id:
            return super().cancel(order)
        if not world.has_tools:
            raise ServiceError("decline it in the app")
        return self._read("decline", decline, 0.1)

    def _place(self, order):
        world = self._world
        if not world.needs_approval:
            return super()._place(order)
        if world.fault("lost request", 0.1):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        key, expiry = f"request-{world.rng.getrandbits(64)}", world.clock.now() + REQUEST_LIFE
        world.requests[key] = replace(order), expiry
        if world.fault("lost reply", 0.3):
            return OrderReport(OrderStatus.UNKNOWN, note="timed out")
        return OrderReport(OrderStatus.AWAITING_APPROVAL, approval_id=key, approval_expires_at=expiry)

    def lookup(self, orders):
        reports = super().lookup(orders)
        listed = {each.client_id: each for each in self._exchange.listed()}
        for order in filter(lambda each: each.approval_id, orders):
            if order.approval_id in listed:
                reports[order.client_id] = self._report(listed[order.approval_id])
            elif order.approval_id in self._world.declined and self._world.has_tools:
                reports[order.client_id] = OrderReport(OrderStatus.CANCELLED, cause=Cause.DECLINED)
            elif not order.broker_id:
                has_expired = self._clock.now() > order.approval_expires_at + GRACE
                status = OrderStatus.CANCELLED if has_expired else OrderStatus.AWAITING_APPROVAL
                reports[order.client_id] = OrderReport(status, approval_id=order.approval_id)
        return reports


class Approvals(TwoHomes):
    broker_type = AskingBroker

    def __init__(self, seed):
        super().__init__(seed)
        del self.platters["second"]
        self.has_feed, self.abilities = False, Abilities(never_shorts=True, has_approvals=True)
        self.needs_approval, self.requests, self.is_unheard = False, {}, False
        self.has_tools, self.declined = self.rng.random() < 0.7, set()

    def _command(self, home, action, call=lambda: None):
        """Until Cortex has heard that approvals are on, the setting can be read, since nothing else would tell it."""

        def heeding(engine):
            self.is_unheard = self.needs_approval and not engine.peek().marks.needs_approval
            action(engine)

        super()._command(home, heeding, call)

    def _open(self):
        self.exchange.quote(**{SYMBOL: "100.5"})
        self._both_adopt()
        self.clock.moment += timedelta(minutes=1)
        self._owner_buys(25)
        self.needs_approval = self.rng.random() < 0.7
        self._command("first", manage)

    def _between_ticks(self):
        self.lies.has_no_list = self.fault("order list outage", 0.5 if self.lies.has_no_list else 0.1)
        if self.fault("approvals turned on or off", 0.15):
            self.needs_approval = not self.needs_approval
        if self.fault("sale by hand", 0.15):
            self._command("first", self._sell_a_part)
        for key, (_, expiry) in list(self.requests.items()):
            if self.clock.now() > expiry:
                del self.requests[key]
            elif self.fault("declined request", 0.05):
                self.decline(key)
            elif not self.fault("late approval", 0.5):
                self.approve(key)

    def _resolve(self, engine):
        """The owner finds neither a request nor an order in the app, and says so."""
        unknown = [each for each in engine.peek().orders.values() if each.status is OrderStatus.UNKNOWN]
        if unknown and not self.requests and self.exchange.listed() == self.exchange.orders:
            corrections.resolve(engine, unknown[0].id, OrderReport(OrderStatus.CANCELLED))

    def _sell_a_part(self, engine):
        limit = self.rng.choice([None, Decimal(105)])
        terms = Terms(OrderType.LIMIT if limit else OrderType.MARKET, limit)
        with suppress(CortexError):
            selling.sell(engine, selling.Sale(SYMBOL, "", Decimal(3), terms=terms))

    def decline(self, key):
        del self.requests[key]
        self.declined.add(key)

    def approve(self, key):
        order, _ = self.requests.pop(key)
        exchange, terms = self.exchange, order.terms
        exchange.on_place = "rest" if self.fault("slow fill", 0.2) else "fill"
        exchange.listing_delay = timedelta(minutes=10 if self.fault("late listing", 0.3) else 0)
        with suppress(Refusal):
            prices = terms.stop_price, terms.limit_price, terms.time_in_force
            exchange.place(key, SYMBOL, "sell", order.shares, *prices).was_approved = True
        exchange.listing_delay = timedelta()
        self.check_placed(order, None)

    def run(self):
        self._open()
        self.faulty = True
        for _ in range(STEPS):
            self._step(self.rng.choice([1, 1, 2, 10, 25]), self.rng.choice([100, 100, 102, 104, 106, 97, 95.5, 94]))
        self.faulty = False
        for _ in range(10):
            self._step(10, 90)
            self._command("first", self._resolve)
        require(self.exchange.shares(SYMBOL) == self.owners, "the stop was not sent")
        return self.faults
