"""From one seed: two homes that manage one holding beside its owner's own shares, with their calls interleaved."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache, partial
from threading import Condition

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Intent, Purpose, Size, Unit
from cortex_cli.domain.times import parse_time
from cortex_cli.engine.context import Engine
from cortex_cli.engine.manage import manage
from cortex_cli.engine.ports import Abilities
from cortex_cli.engine.requests import buying, corrections
from cortex_cli.profile.schema import Profile
from cortex_cli.store.files import FileStore
from tests.sim.broker import Lies, SimBroker
from tests.sim.disk import Platter, SimDisk
from tests.sim.referee import require
from tests.support.exchange import Exchange

SYMBOL, STEPS = "AAA", 6


@cache
def _profile(broker_stop, stop_pct, partial_pct):
    exits = {"brokerStop": broker_stop, "stopLossPct": stop_pct, "partialTpPct": partial_pct, "maxHoldDays": None}
    caps = {"maxSharesPerOrder": 10, "maxDollarsPerPosition": 1100}
    return Profile.model_validate({"execution": "auto", "exit": exits, "caps": caps})


class Interleaving:
    """Runs commands side by side, one at a time. At each broker call, chance picks which goes on."""

    def __init__(self, rng):
        self._rng, self._changed, self._running, self._next = rng, Condition(), [], None

    def run(self, commands):
        self._running = list(commands)
        self._next = self._rng.choice(self._running)
        with ThreadPoolExecutor(len(commands)) as pool:
            list(pool.map(self._run_one, commands, commands.values()))

    def _run_one(self, name, command):
        with self._changed:
            self._changed.wait_for(lambda: self._next == name)
            try:
                command(partial(self._give_way, name))
            finally:
                self._running.remove(name)
                self._pick()

    def _give_way(self, name):
        if self._rng.random() < 0.3:
            self._pick()
            self._changed.wait_for(lambda: self._next == name)

    def _pick(self):
        self._next = self._rng.choice(self._running or [None])
        self._changed.notify_all()


class TwoHomes:
    """The homes differ in their exits, and are copies of each other or not. They start unaware of each other."""

    symbols, announced, broker_type = (SYMBOL,), (), SimBroker

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.has_feed = is_alpaca = rng.choice([True, False])
        self.abilities = Abilities(replaces_orders=is_alpaca, fractional_limits=is_alpaca, never_shorts=not is_alpaca)
        self.clock, self.exchange, self.lies = SetClock(parse_time("2026-03-30T09:35")), Exchange(), Lies()
        self.exchange.clock = self.clock.now
        self.faults, self.refused_at, self.faulty = Counter(), {}, False
        self.platters, self.owners = {"first": Platter(), "second": Platter()}, 0
        self.profiles = {
            home: _profile(rng.random() < 0.7, rng.choice([4, 5]), rng.choice([3, None])) for home in self.platters
        }

    def fault(self, kind, chance):
        if happens := self.faulty and self.rng.random() < chance:
            self.faults[kind] += 1
        return happens

    def before_placing(self, order):
        return None

    def check_placed(self, order, before):
        offered = sum(each.shares - each.filled for each in self.exchange.open_orders() if each.side == "sell")
        left = self.exchange.shares(SYMBOL) - offered
        require(left >= self.owners, f"sold or offered {self.owners - left} of its owner's shares")

    def _command(self, home, action, call=lambda: None):
        broker = self.broker_type(self, call, self.clock)
        store = FileStore(SimDisk(self.platters[home], lambda kind: None))
        with suppress(ServiceError):
            action(Engine(self.profiles[home], store, self.clock, broker, broker, lambda: home, start=broker.start))

    def _owner_buys(self, shares):
        self.owners += self.exchange.by_hand("buy", SYMBOL, shares).filled

    def _files(self, home):
        return {name: list(each) for name, each in self.platters[home].files.items()}

    def _first_buys(self):
        """The second home may read the order list between the buy and its stop, and then takes the buy over."""
        self._command("second", manage)
        self.clock.moment += timedelta(minutes=1)
        intent = Intent(SYMBOL, Purpose.ENTER, "manual", "", Size(Unit.SHARES, Decimal(10)))
        first = partial(self._command, "first", lambda engine: buying.buy(engine, intent))
        Interleaving(self.rng).run({"first": first, "second": partial(self._command, "second", manage)})

    def _both_adopt(self):
        self.exchange.hold(SYMBOL, self.rng.choice([10, Decimal("10.5")]), self.exchange.prices[SYMBOL])
        for home in self.platters:
            self._command(home, lambda engine: corrections.adopt(engine, SYMBOL))

    def _open(self):
        self.exchange.quote(**{SYMBOL: "100.5"})
        self.rng.choice([self._first_buys, self._both_adopt])()
        if self.rng.random() < 0.5:
            self.platters["second"].files = self._files("first")
        self.clock.moment += timedelta(minutes=1)
        if self.rng.random() < 0.6:
            self._owner_buys(25)
        for home in self.platters:
            self._command(home, manage)
        self.backup = self._files("second")

    def _between_ticks(self):
        """What can hide one home's order from the other."""
        if self.fault("night", 0.1):
            self.exchange.end_day()
            self.exchange.frozen_positions = None
            self.clock.moment = self.profiles["first"].calendar.next_open(self.clock.moment) + timedelta(minutes=5)
        if self.fault("restored backup", 0.05):
            self.platters["second"].files = {name: list(each) for name, each in self.backup.items()}
        cost = self.exchange.holdings.get(SYMBOL, (0, 0))[1]
        # One that leaves the count and the average cost as they were would hide a sale from anybody.
        if abs(self.exchange.prices[SYMBOL] - cost) > Decimal("0.2") and self.fault("owner's purchase", 0.15):
            self._owner_buys(self.rng.choice([5, 10, 25]))
        self.lies.has_no_list = self.fault("order list outage", 0.7 if self.lies.has_no_list else 0.15)

    def _step(self, minutes, price):
        self.clock.moment += timedelta(minutes=minutes)
        exchange = self.exchange
        self._between_ticks()
        exchange.frozen_positions = exchange.positions() if self.fault("lagging positions", 0.1) else None
        exchange.quote(**{SYMBOL: price})
        for order in exchange.open_orders():
            if order.waits and not self.fault("partial fill", 0.3):
                exchange.fill(order)
            elif order.waits:
                exchange.fill(order, order.filled + (order.shares - order.filled) // 2)
        awake = [home for home in self.platters if home == "first" or not self.fault("missed tick", 0.15)]
        Interleaving(self.rng).run({home: partial(self._command, home, manage) for home in awake})

    def run(self):
        self._open()
        self.faulty = True
        for _ in range(STEPS):
            self.faults["second home"] += 1
            self._step(self.rng.choice([1, 1, 2, 10]), self.rng.choice([100, 100, 102, 104, 106, 97, 95.5, 94]))
        self.faulty = False
        for _ in range(3):
            self._step(10, 90)
        require(self.exchange.shares(SYMBOL) == self.owners, "the stop was not sent")
        return self.faults
