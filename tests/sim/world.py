"""From one seed: days of signals, confirms and prices through the real engine and store, under faults and kills."""

import json
import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import CortexError, DamagedState
from cortex_cli.domain.orders import OrderReport, OrderStatus
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import parse_time
from cortex_cli.engine import requests
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import book_document
from cortex_cli.engine.intake import intake
from cortex_cli.engine.manage import manage
from cortex_cli.engine.ports import Poll
from cortex_cli.engine.rules import RulesDecider
from cortex_cli.profile.schema import Profile
from cortex_cli.store.codec import decode_document
from cortex_cli.store.files import FileStore
from cortex_cli.store.rebuild import Rebuilder, differences
from cortex_cli.store.verify import verify
from tests.sim.broker import SimBroker
from tests.sim.disk import Killed, Platter, SimDisk
from tests.sim.referee import Referee, require
from tests.support.exchange import Exchange

SYMBOLS = ("AAA", "BBB", "CCC", "DDD")
SLOTS, DOLLARS_MAX = 2, 1100
DAYS, STEPS_A_DAY = 3, 7
BOOK = book_document("sim")


@cache
def profile_for(execution, broker_stop, shares):
    return Profile.model_validate(
        {
            "execution": execution,
            "entry": {"rules": [{}], "reentryCooldownMinutes": None},
            "exit": {"execution": "auto", "brokerStop": broker_stop, "partialTpPct": 4, "maxHoldDays": None},
            "sizing": {"mode": "fixedShares", "value": shares},
            "caps": {"maxOpenPositions": SLOTS, "maxSharesPerOrder": 11, "maxDollarsPerPosition": DOLLARS_MAX},
        }
    )


class CheckedStore(FileStore):
    """After every commit, the log must rebuild the book field for field."""

    def __init__(self, disk, world):
        super().__init__(disk)
        self.world = world

    def _commit(self, commit):
        super()._commit(commit)
        if raw := commit.files.get("book-sim.json"):
            self.world.check_log(commit, decode_document(BOOK, raw))


class World:
    """With `kill_at`, the only kill is at that write or call, so that a loop can visit every one in turn."""

    pauses, moves, signal_chance = (1, 1, 2, 10), (0.94, 1.055), 0.7

    def __init__(self, seed, kill_at=None):
        self.rng, self.kill_at, self.points = random.Random(seed), kill_at, 0
        pick = self.rng.choice
        self.profile = profile_for(pick(["auto", "auto", "confirm"]), pick([True, False]), pick([10, 10.5]))
        # The days cross into April, so that the log rolls under fire.
        self.clock = SetClock(parse_time("2026-03-30T09:35"))
        self.exchange, self.platter = Exchange(), Platter()
        self.exchange.clock = self.clock.now
        self.exchange.quote(**dict.fromkeys(SYMBOLS, 100))
        self.faults, self.faulty, self.depth = Counter(), True, 0
        self.signals, self.sent, self.tried_to_sell = [], Counter(), set()
        self.split_lag, self.understated = {}, set()
        self.rebuilder, self.rebuilt_to = Rebuilder(), 0
        self.referee = Referee(self.exchange)

    def fault(self, kind, chance):
        happens = self.faulty and self.rng.random() < chance
        self.faults[kind] += happens
        return happens

    def _point(self, kind):
        self.points += 1
        if self.kill_at is not None:
            return "kill" if self.points == self.kill_at else None
        if self.fault(f"kill at a {kind}", 0.012):
            return "kill"
        return "full" if kind == "write" and self.fault("full disk", 0.002) else None

    def command(self, action):
        """One process. Returns whether it ran to its end."""
        disk = SimDisk(self.platter, self._point)

        def call():
            if disk.dead or self._point("call") == "kill":
                disk.dead = True
                raise Killed
            if self.depth == 1 and self.fault("overlapping process", 0.04):
                self.rng.choice([self.run_intake, self.run_manage, self.run_confirm])()

        broker = SimBroker(self, call)
        engine = Engine(
            self.profile, CheckedStore(disk, self), self.clock, broker, broker, lambda: "salt", book_name="sim"
        )
        self.depth += 1
        try:
            action(engine)
        except DamagedState:
            raise
        except (CortexError, Killed):
            if disk.dead and self.depth == 1 and self.fault("power cut", 0.5):
                self.platter.lose_power(self.rng)
            return False
        finally:
            self.depth -= 1
        return True

    def tick(self, name, action):
        def exclusively(engine):
            with engine.store.exclusive(name):
                action(engine)

        return self.command(exclusively)

    def run_intake(self):
        self.tick("intake", lambda engine: intake(engine, self, RulesDecider(self.profile)))

    def run_manage(self):
        return self.tick("manage", manage)

    def run_confirm(self):
        if waiting := list(self.book().proposals.values()):
            proposal = self.rng.choice(waiting)
            self.command(lambda engine: requests.confirm(engine, proposal.id, requote=True))

    def poll(self, cursors, now):
        return {"feed": Poll({"all": self.signals[-4:]})}

    def store(self):
        return FileStore(SimDisk(self.platter, lambda kind: None))

    def book(self):
        return self.store().read(BOOK)

    def check_log(self, commit, book):
        lines = commit.lines
        if self.rebuilt_to != commit.last_seq - len(lines):  # A killed commit, or a power cut, came between.
            self.rebuilder, lines = Rebuilder(), self.store().lines()
        for event in map(json.loads, lines):
            self.rebuilder.take(event)
        self.rebuilt_to = commit.last_seq
        problems = differences(book, self.rebuilder.book())
        require(not problems, f"log differs from book: {problems}")

    def commitments(self):
        return {*self.exchange.holdings, *(order.symbol for order in self.exchange.open_orders())}

    def check_placed(self, order, before):
        self.sent[order.proposal.id] += 1
        require(self.sent[order.proposal.id] == 1, f"two orders for proposal {order.proposal.id}")
        if order.action == "buy":
            self.split_lag.pop(order.symbol, None)  # Shares bought after a split are shown as they are.
            require(order.symbol not in before, f"cap passed: added to {order.symbol}")
            require(len(before) < SLOTS, f"cap passed: bought {order.symbol} beside {sorted(before)}")
            require(order.shares * self.exchange.prices[order.symbol] <= DOLLARS_MAX, "cap passed: dollars")
        self.referee.check_placed(order.symbol, order.action, order.terms.stop_price)
        self.check_not_short()

    def check_not_short(self):
        for symbol in SYMBOLS:
            require(self.exchange.free(symbol) >= 0, f"short {symbol}")

    def checked_manage(self):
        """If the broker was honest and nothing failed, each holding at its stop has a sale at the broker."""
        exchange, faults = self.exchange, self.faults.total()
        honest = (
            exchange.frozen_positions is None
            and not self.understated
            and len(exchange.listed()) == len(exchange.orders)
        )
        due = self.referee.due()
        self.tried_to_sell = set()
        is_clean = self.run_manage() and honest and self.faults.total() == faults
        self.referee.note_tick(is_clean=is_clean)
        if is_clean:
            selling = {
                order.symbol for order in exchange.open_orders() if order.side == "sell" and not order.stop_price
            }
            # A late split shows too few shares, which is also how a lost sale that filled would look.
            selling |= {each.symbol for each in self.book().orders.values() if each.status == "unknown"} & {
                *self.split_lag
            }
            missed = (due & exchange.holdings.keys()) - self.tried_to_sell - selling
            require(not missed, f"stop not sent for {sorted(missed)}")
            if self.profile.exit.broker_stop:
                book = self.book()
                busy = {each.symbol for each in book.orders.values() if each.is_open and each.status != "working"}
                refused = {alert.symbol for alert in book.alerts.values()}
                self.referee.check_covered(exchange.holdings.keys() - busy - refused - self.split_lag.keys())

    def move_market(self):
        exchange, rng = self.exchange, self.rng
        self.clock.moment += timedelta(minutes=rng.choice(self.pauses))
        if exchange.frozen_positions is not None or self.understated:
            if self.clock.moment >= self.lag_ends:
                exchange.frozen_positions, self.understated = None, set()
        elif self.fault("lagging positions", 0.12):
            exchange.frozen_positions, self.lag_ends = exchange.positions(), self.clock.moment + timedelta(minutes=3)
        exchange.quote(
            **{symbol: round(float(price) * rng.uniform(*self.moves), 2) for symbol, price in exchange.prices.items()}
        )
        for order in [order for order in exchange.open_orders() if not order.stop_price]:
            if self.fault("partial fill", 0.5):
                unseen = not order.filled and order.side == "buy" and exchange.frozen_positions is None
                exchange.fill(order, order.filled + (order.shares - order.filled) // 2)
                if unseen and self.fault("fill reported after a cancel", 0.3):
                    order.status, self.lag_ends = "cancelled", self.clock.moment + timedelta(minutes=3)
                    self.understated.add(order.id)
            else:
                exchange.fill(order)

    def night(self):
        exchange, book = self.exchange, self.book()
        exchange.frozen_positions, self.understated, self.split_lag = None, set(), {}
        self.clock.moment = self.profile.calendar.next_open(self.clock.moment) + timedelta(minutes=5)
        self.referee.begin_day()
        for order in exchange.open_orders():
            order.status = "open" if order.stop_price else "expired"
        for symbol, (shares, cost) in list(exchange.holdings.items()):
            position, orders = book.positions.get(symbol), book.open_orders().get(symbol, [])
            settled = (
                position and position.shares == shares and all(each.protects and each.broker_id for each in orders)
            )
            if settled and not position.splits and self.fault("split", 0.2):
                for order in exchange.open_orders(symbol):
                    order.status = "cancelled"
                exchange.hold(symbol, shares * 2, cost / 2)
                exchange.prices[symbol] /= 2
                self.referee.split(symbol, 2)
                if self.fault("split that the broker shows late", 0.5):
                    exchange.splits.append((symbol, trading_date(self.clock.moment), Decimal(2), Decimal(1)))
                    self.split_lag[symbol] = 2

    def step(self):
        self.move_market()
        if self.rng.random() < self.signal_chance:
            symbol = self.rng.choice(SYMBOLS)
            self.signals.append(Signal(str(len(self.signals)), "feed", symbol, Direction.BULLISH, self.clock.moment))
            self.run_intake()
        if self.profile.execution == "confirm":
            self.run_confirm()
        self.checked_manage()
        self.check_not_short()

    def run(self):
        for _ in range(DAYS):
            for _ in range(STEPS_A_DAY):
                self.step()
            self.night()
        self.settle()
        return self.faults

    def resolve_unknown_orders(self):
        """As a person would, after looking in the broker's app."""
        placed = {order.client_id for order in self.exchange.orders}
        for order in self.book().orders.values():
            if order.status is OrderStatus.UNKNOWN and order.client_id not in placed:
                with suppress(CortexError):
                    self.command(
                        lambda engine, id=order.id: requests.resolve(engine, id, OrderReport(OrderStatus.CANCELLED))
                    )

    def settle(self):
        """Once faults cease, and a person has answered for orders that never arrived, everything must agree."""
        self.faulty, self.kill_at, self.split_lag = False, 0, {}
        self.exchange.frozen_positions, self.understated = None, set()
        for _ in range(2):
            self.clock.moment += timedelta(minutes=31)
            self.checked_manage()
        self.resolve_unknown_orders()
        book = self.book()
        booked = {symbol: (position.shares, position.external_shares) for symbol, position in book.positions.items()}
        held = {symbol: (shares, 0) for symbol, (shares, _) in self.exchange.holdings.items()}
        require(booked == held, f"book {booked} differs from broker {held}")
        require(book.cash_after_fills == self.exchange.cash, "cash differs from the broker's")
        ours = {order.client_id for order in book.orders.values() if order.is_open}
        require(
            ours == {order.client_id for order in self.exchange.open_orders()}, "open orders differ from the broker's"
        )
        problems = verify(self.store())[1]
        require(not problems, f"log differs from book: {problems}")
