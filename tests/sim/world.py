"""From one seed: days of signals, confirms and prices through the real engine and store, under faults and kills."""

import json
import random
from collections import Counter
from contextlib import nullcontext, suppress
from datetime import timedelta
from decimal import Decimal
from functools import cache, lru_cache
from itertools import count

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.domain.errors import CortexError, DamagedState
from cortex_cli.domain.orders import OrderReport, OrderStatus
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import parse_time
from cortex_cli.engine.context import Engine, Posture
from cortex_cli.engine.documents import book_document
from cortex_cli.engine.intake import intake
from cortex_cli.engine.manage import manage
from cortex_cli.engine.ports import Abilities, Poll
from cortex_cli.engine.protection import protection
from cortex_cli.engine.requests import answers, corrections, halts
from cortex_cli.engine.rules import RulesDecider
from cortex_cli.profile.schema import Profile
from cortex_cli.store.codec import decode_document
from cortex_cli.store.files import FileStore, file_name
from cortex_cli.store.rebuild import Rebuilder, differences
from tests.sim import outside
from tests.sim.broker import Lies, SimBroker, SkewedClock
from tests.sim.disk import Killed, Platter, SimDisk
from tests.sim.owner import Owner
from tests.sim.referee import Referee, Violation, require
from tests.support.exchange import Exchange

SYMBOLS = ("AAA", "BBB", "CCC", "DDD")
SLOTS, DOLLARS_MAX = 2, 1100
DAYS, STEPS_A_DAY = 3, 6
BOOK = book_document("sim")
_NEAR = Decimal("0.001")


_BRAKES = {"maxDrawdownPct": 1.5, "maxStops": {"count": 2, "withinMinutes": 600, "pauseMinutes": 30}}


@cache
def profile_for(execution, exits, broker_stop, shares, feature):
    """`feature` is None, "named strategy", "order fields" or "brakes"."""
    caps = {"maxOpenPositions": SLOTS, "maxSharesPerOrder": 11, "maxDollarsPerPosition": DOLLARS_MAX}
    is_named = feature == "named strategy"
    return Profile.model_validate(
        {
            "execution": execution,
            "sources": [{"type": "file", "name": "feed", "path": "feed/", "orderFields": feature == "order fields"}],
            "strategies": [{"name": "named", "source": "feed", "rankBy": "-price"}] if is_named else [],
            "entry": {"rules": [] if is_named else [{}], "reentryCooldownMinutes": None},
            "exit": {"execution": exits, "brokerStop": broker_stop, "partialTpPct": 4, "maxHoldDays": None},
            "sizing": {"mode": "fixedShares", "value": shares},
            "caps": caps | (_BRAKES if feature == "brakes" else {}),
        }
    )


_decoded = lru_cache(maxsize=8)(decode_document)


class SimStore(FileStore):
    """Reads of the same bytes share one value, which saves time. A transaction still decodes its own."""

    def read(self, document):
        raw = self._committed(file_name(document))
        return _decoded(document, raw) if raw else self.decode(document, raw)


class CheckedStore(SimStore):
    """After every commit, the log must rebuild the book field for field."""

    def __init__(self, disk, world):
        super().__init__(disk)
        self.world = world

    def _commit(self, commit):
        super()._commit(commit)
        if self.world.checks_every_commit and (commit.lines or "book-sim.json" in commit.files):
            self.world.check_log(commit)


class World:
    """With `kill_at`, the only kill is at that write or call, so that a loop can visit every one in turn."""

    checks_every_commit = True
    """Otherwise the log is rebuilt only once the faults have ceased, which saves a quarter of the time."""
    pauses, moves, signal_chance = (1, 1, 2, 10, 35), (0.94, 1.055), 0.7

    def __init__(self, seed, kill_at=None):
        self.rng, self.kill_at, self.points = random.Random(seed), kill_at, 0
        pick = self.rng.choice
        executions = pick([("auto", "auto")] * 4 + [("confirm", "auto"), ("confirm", "confirm")])
        self.feature = (None, None, None, "named strategy", "order fields", "brakes", None)[seed % 7]
        self.profile = profile_for(*executions, pick([True, False]), pick([10, 10.5]), self.feature)
        self.has_feed = pick([True, False])
        self.abilities = Abilities(
            replaces_orders=self.has_feed, fractional_limits=self.has_feed, never_shorts=not self.has_feed
        )
        # The days cross into April, so that the log rolls under fire.
        self.clock = SetClock(parse_time("2026-03-30T09:35"))
        self.exchange, self.platter, self.symbols = Exchange(), Platter(), list(SYMBOLS)
        self.exchange.clock, self.exchange.day_only = self.clock.now, {pick(SYMBOLS)}
        self.exchange.quote(**dict.fromkeys(SYMBOLS, 100))
        self.faults, self.stops, self.faulty, self.depth = Counter(), Counter(), True, 0
        self.signals, self.sent, self.spent, self.announced = [], Counter(), {}, []
        self.lies, self.refused_at, self.raced = Lies(), {}, set()
        self.is_halted, self.backup, self.remembers_all = False, None, True
        self.referee, self.rebuilder, self.rebuilt_to = Referee(self.exchange), Rebuilder(), 0
        self.owner = Owner(self, seed)

    def fault(self, kind, chance):
        if happens := self.faulty and self.rng.random() < chance:
            self.faults[kind] += 1
        return happens

    def is_honest(self):
        exchange, lies = self.exchange, self.lies
        is_listed = len(exchange.listed()) == len(exchange.orders)
        return is_listed and exchange.frozen_positions is None and not (lies.understated or lies.omitted)

    # Processes.

    def _point(self, kind):
        self.points += 1
        if self.kill_at is not None:
            return "kill" if self.points == self.kill_at else None
        if self.fault(f"kill at a {kind}", 0.006):
            return "kill"
        return "full" if kind == "write" and self.fault("full disk", 0.002) else None

    def command(self, action):
        """One process. Returns its broker if it ran to its end, False if it failed aloud, and None if it was killed."""
        disk = SimDisk(self.platter, self._point)

        def call():
            if disk.dead or self._point("call") == "kill":
                disk.dead = True
                raise Killed
            if self.depth == 1 and self.fault("overlapping process", 0.012):
                self.rng.choice([self.run_intake, self.run_manage, self.run_confirm, self.run_halt])()
            elif self.depth == 1 and self.fault("suspended process", 0.002):
                self.clock.moment += timedelta(minutes=6)
                self.checked_manage(overtaking=True)

        skew = timedelta(minutes=self.rng.choice([6, -6, 24 * 60]) if self.fault("skewed clock", 0.02) else 0)
        clock = SkewedClock(self.clock, skew)
        broker = SimBroker(self, call, clock)
        ports = CheckedStore(disk, self), clock, broker, broker, lambda: str(self.rng.random())
        engine = Engine(
            self.profile, *ports, actions=broker if self.has_feed else None, start=broker.start, book_name="sim"
        )
        self.depth += 1
        try:
            action(engine)
        except DamagedState:
            raise
        except (CortexError, Killed):
            if disk.dead and self.depth == 1 and self.fault("power cut", 0.5):
                self.platter.lose_power(self.rng)
                self.rebuilt_to = None
            return None if disk.dead else False
        finally:
            self.depth -= 1
        return broker

    def beside_a_second_home(self, action, run_ours):
        """A copy of the home runs the same tick, and ours runs between two of its calls. Then the copy is thrown away.

        The two meet no other fault meanwhile, since the referee follows only one book. `TwoHomes` has the faults.
        """
        platter, calls, turn = Platter(), count(), self.rng.randrange(4, 16)
        platter.files = {name: list(inode) for name, inode in self.platter.files.items()}
        known = self.book().orders
        forgotten = [each for each in self.exchange.open_orders() if each.client_id not in known]

        def between_calls():
            if next(calls) == turn:
                run_ours()
                self._free_signals(forgotten)

        broker = SimBroker(self, between_calls, self.clock)
        broker.is_copys = True
        store, feed = FileStore(SimDisk(platter, lambda kind: None)), broker if self.has_feed else None
        self.faulty = False
        action(Engine(self.profile, store, self.clock, broker, broker, lambda: "copy", actions=feed, book_name="sim"))
        self.faulty = True

    def tick(self, name, action, *, overtaking=False):
        def exclusively(engine):
            with nullcontext() if overtaking else engine.store.exclusive(name):
                action(engine)

        return self.command(exclusively)

    def run_intake(self):
        self.tick("intake", self._intake)

    def _intake(self, engine):
        intake(engine, self, RulesDecider(self.profile))

    def run_manage(self, *, overtaking=False):
        def with_the_reserve(engine):
            with engine.store.exit_work():
                manage(engine)

        return self.tick("manage", with_the_reserve, overtaking=overtaking)

    def run_confirm(self):
        if waiting := [each for each in self.book().proposals.values() if each.status == "pending"]:
            proposal = self.rng.choice(waiting)
            self.command(lambda engine: answers.confirm(engine, proposal.id, requote=True))

    def run_halt(self):
        self.is_halted |= bool(self.command(lambda engine: halts.halt(engine, "by hand", all_orders=False)))

    def poll(self, cursors, now):
        return {"feed": Poll({"all": self.signals[-4:]})}

    def store(self):
        return SimStore(SimDisk(self.platter, lambda kind: None))

    def book(self):
        return self.store().read(BOOK)

    # Checks.

    def check_log(self, commit):
        lines = commit.lines
        if self.rebuilt_to != commit.last_seq - len(lines):  # A killed commit, or a lost one, came between.
            self.rebuilder, lines = Rebuilder(), self.store().lines()
        for event in map(json.loads, lines):
            try:
                if "book" in event["data"]:
                    self.rebuilder.take(event)
            except KeyError as error:
                raise Violation(f"log differs from book: event {event['seq']} needs {error}") from error
        self.rebuilt_to, raw = commit.last_seq, commit.files.get("book-sim.json")
        problems = differences(_decoded(BOOK, raw) if raw else self.book(), self.rebuilder.book())
        require(not problems, f"log differs from book: {problems}")

    def before_placing(self, order):
        """What a buy is judged against, as it stood when the request left."""
        self.referee.follow()
        if order.action == "sell" and not order.protects:
            outside.owner_sells_first(self, order)
        require(order.action == "sell" or not self.is_halted, f"bought {order.symbol} after a halt")
        return {*self.referee.bought, *(each.symbol for each in self.exchange.open_orders() if not each.by_hand)}

    def check_placed(self, order, before):
        proposal, symbol = order.proposal, order.symbol
        # A copy of the home can give the same id, at the same instant, to a proposal for something else.
        identity = proposal.id, proposal.created_at, symbol, order.purpose, proposal.rule, proposal.shares
        # A resting stop is drafted and sent in one step, so its proposal is never one that the two homes share.
        identity += (order.protects and self.is_copys_order,)
        self.sent[identity] += 1
        require(self.sent[identity] == 1, f"two orders for proposal {proposal.id}")
        if order.action == "buy":
            self.lies.split_lag.pop(symbol, None)  # Shares bought after a split are shown as they are.
            require(symbol not in before, f"cap passed: added to {symbol}")
            require(len(before) < SLOTS, f"cap passed: bought {symbol} beside {sorted(before)}")
            price = proposal.intent.terms.price or self.exchange.prices[symbol]
            require(order.shares * price <= DOLLARS_MAX, "cap passed: dollars")
        if proposal.rule == "manual":
            self.owner.note_placed(order)
        elif order.action == "buy":
            signals = [
                each.timestamp for each in self.signals if each.symbol == symbol and each.timestamp <= self.clock.moment
            ]
            require(
                signals[-1] > self.spent.get(symbol, signals[0] - timedelta(1)), f"bought {symbol} twice on one signal"
            )
            self.spent[symbol] = max(each for each in signals if each <= proposal.created_at)
        self.referee.check_placed(symbol, order.action, order.terms.stop_price, proposal.rule)
        self.referee.follow()

    def check_refused(self, order, reason):
        """The broker's own guard against a short is needed only where Cortex could not have known."""
        could_know = self.is_honest() and self.depth == 1 and order.symbol not in self.raced and not self.overlaps
        require(reason != "intent" or not could_know, f"short {order.symbol}, but for the broker's refusal")
        self.refused_at[order.symbol] = self.clock.moment

    @property
    def overlaps(self):
        return self.faults.total() != self.faults_at_start

    def checked_manage(self, *, overtaking=False):
        """Every stop that is due when a `manage` ends is sold, proposed or named. No fault excuses it."""
        referee, was_honest, self.faults_at_start = self.referee, self.is_honest(), self.faults.total()
        faults, due = self.faults_at_start, referee.due()
        broker = self.run_manage(overtaking=overtaking)
        referee.follow()
        is_clean = bool(broker) and was_honest and self.faults.total() == faults and not overtaking
        self.stops["due"] += 0 if broker is None else len(due)
        self.stops["named by a failed tick"] += len(due) if broker is False else 0
        if broker:
            book = self.book()
            named = {problem.symbol for problem in protection(book, self.profile, Posture(), self.clock.moment)}
            named |= {each.into for each in self.announced if each.into and each.symbol in named}
            self._judge_stops(due, book, named, broker, is_clean=is_clean)
            self._judge_cover(book, named, is_clean=is_clean)
        referee.note_tick(
            broker.priced - named if broker and was_honest and None not in named else set(), is_clean=is_clean
        )

    def _is_held_up(self, symbol, book):
        """By what even a tick with no fault of its own must wait out."""
        refused_at, orders = self.refused_at.get(symbol), book.open_orders().get(symbol, [])
        at_the_broker = self.exchange.open_orders(symbol)
        is_doubted = any(each.status == "unknown" or each.status == "intended" for each in orders)
        return (
            (refused_at and self.clock.moment - refused_at < timedelta(minutes=5))
            or symbol in self.lies.split_lag
            or any(each.by_hand or (each.side == "sell" and not self.referee.rests(each)) for each in at_the_broker)
            or (is_doubted and any(self.clock.moment - each.created_at < timedelta(minutes=5) for each in orders))
        )

    def _judge_stops(self, due, book, named, broker, *, is_clean):
        for symbol in sorted(due):
            ours, waiting = self.referee.bought.get(symbol), book.proposals.get(symbol)
            sales = [each for each in self.exchange.open_orders(symbol) if each.side == "sell" and not each.by_hand]
            offered = sum(each.shares - each.filled for each in sales if not self.referee.rests(each))
            if ours is not due[symbol] or offered >= ours.shares:  # It may have been sold, and bought anew.
                self.stops["sent"] += 1
            elif waiting and waiting.status == "pending" and waiting.intent.purpose == "stopOut":
                self.stops["proposed"] += 1
            else:
                require(symbol in named or None in named, f"stop not sent for {symbol}, in silence")
                require(
                    not is_clean or self._is_held_up(symbol, book),
                    f"stop not sent for {symbol}, with nothing in its way",
                )
                self.stops["named"] += 1

    def _judge_cover(self, book, named, *, is_clean):
        for symbol in self.referee.bought if self.profile.exit.broker_stop else ():
            waiting = book.proposals.get(symbol)
            if (
                is_clean
                and not self._is_held_up(symbol, book)
                and not (waiting and waiting.intent.purpose == "stopOut")
            ):
                require(self.referee.is_covered(symbol), f"no stop rests for {symbol}")
                self.referee.check_stop_level(symbol)

    # The run.

    def night(self):
        exchange = self.exchange
        exchange.frozen_positions, self.lies.__dict__ = None, vars(Lies())
        self.clock.moment = self.profile.calendar.next_open(self.clock.moment) + timedelta(minutes=5)
        exchange.end_day()
        self.referee.begin_day()
        outside.companies_act(self)

    def step(self):
        outside.move_market(self)
        outside.owner_trades(self)
        self.faults_at_start, self.raced = self.faults.total(), set()
        self._lose_state()
        self.owner.act()
        if self.is_halted and self.rng.random() < 0.5:
            self.is_halted = False
            self.command(halts.resume)
        if self.rng.random() < self.signal_chance:
            symbol = self.rng.choice(self.symbols)
            about = str(len(self.signals)), "feed", symbol, Direction.BULLISH, self.clock.moment
            self.signals.append(Signal(*about, fields=self._order_fields(symbol)))
            if self._has_a_second_home():
                self.beside_a_second_home(self._intake, self.run_intake)
            self.run_intake()
        if self.profile.execution == "confirm":
            self.run_confirm()
        if self._has_a_second_home():
            self.beside_a_second_home(manage, self.run_manage)
        self.checked_manage()

    def _order_fields(self, symbol):
        if self.feature != "order fields":
            return {}
        limit = round(float(self.exchange.prices[symbol]) * self.rng.choice([0.98, 1]), 2)
        return {"shares": self.rng.choice([7, 9]), "limitPrice": limit}

    def _has_a_second_home(self):
        return self.fault("second home", 0.03) and self.book().marks.listed_at

    def _lose_state(self):
        """Restore a backup, or remove the state, after which the owner adopts what is held."""
        exchange, platter = self.exchange, self.platter
        if not self.is_honest() or self.lies.split_lag or exchange.adjusted_closes:
            return
        is_all_ours = {key: each.shares for key, each in self.referee.bought.items()} == {
            key: each[0] for key, each in exchange.holdings.items()
        }
        is_quiet = all(each.stop_price for each in exchange.open_orders()) and not self.announced
        if self.backup is None and self.rng.random() < 0.1:
            self.backup = {name: list(inode) for name, inode in platter.files.items()}
        elif self.backup and not any(each.by_hand for each in exchange.orders) and self.fault("restored backup", 0.06):
            self._put_back(self.backup)
        elif is_all_ours and is_quiet and self.fault("removed state", 0.004):
            self._put_back({})
            self.faulty = False
            self.command(lambda engine: corrections.adopt(engine, None))
            self.faulty = True

    def _put_back(self, files):
        self.platter.files, self.platter.unsynced, self.backup, self.rebuilt_to = files, [], None, None
        self.is_halted = self.remembers_all = False
        self._free_signals(self.exchange.orders)
        self.referee.forget_what_cortex_saw()
        self.owner.look_again()

    def _free_signals(self, forgotten):
        """A forgotten buy that has ended bought nothing if it has no fill, so its signal may try again."""
        buys = {each.symbol: each for each in self.exchange.orders if each.side == "buy" and not each.by_hand}
        for symbol, last in buys.items():
            if last in forgotten and not last.filled and last.status != "open":
                self.spent.pop(symbol, None)

    def run(self):
        for _ in range(DAYS):
            for _ in range(STEPS_A_DAY):
                self.step()
            self.night()
        self.settle()
        return self.faults

    def resolve_unknown_orders(self):
        """As a person would, after looking in the broker's app."""
        placed, nothing = {order.client_id for order in self.exchange.orders}, OrderReport(OrderStatus.CANCELLED)
        orders = self.book().orders.values()
        lost = [each for each in orders if each.status is OrderStatus.UNKNOWN and each.client_id not in placed]
        for order in lost:
            with suppress(CortexError):
                self.command(lambda engine, id=order.id: corrections.resolve(engine, id, nothing))
        return lost

    def _wait_for_agreement(self):
        for _ in range(3):
            self.clock.moment += timedelta(minutes=31)
            self.checked_manage()

    def settle(self):
        """Once faults cease, and a person has answered for orders that never arrived, everything must agree."""
        self.faulty, self.kill_at, self.checks_every_commit, exchange = False, 0, True, self.exchange
        exchange.frozen_positions, self.lies.__dict__ = None, vars(Lies())
        self._wait_for_agreement()
        if self.resolve_unknown_orders():
            self._wait_for_agreement()
        book, bought = self.book(), self.referee.bought
        booked = {symbol: (each.shares, each.total_shares) for symbol, each in book.positions.items()}
        held = {
            symbol: (bought[symbol].shares if symbol in bought else 0, shares)
            for symbol, (shares, _) in exchange.holdings.items()
        }
        require(booked == held, f"book {booked} differs from broker {held}")
        require(abs(book.cash_after_fills - exchange.cash) < _NEAR, "cash differs from the broker's")
        ours = {order.client_id for order in book.orders.values() if order.is_open}
        require(
            ours == {each.client_id for each in exchange.open_orders() if not each.by_hand},
            "open orders differ from the broker's",
        )
        require(
            all(abs(book.positions[key].cost - each.cost) < _NEAR for key, each in bought.items()), "a cost differs"
        )
        trades = (event["data"] for event in self.store().events("trade_closed"))
        result = sum(Decimal(trade["pnl"]) for trade in trades if trade["orderId"])
        require(
            not self.remembers_all or abs(result - self.referee.result) < _NEAR, "results differ from the exchange's"
        )
