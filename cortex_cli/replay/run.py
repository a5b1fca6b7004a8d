"""One replay. Every decision is the engine's; this only moves the clock and the prices, and picks the ticks to run."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from itertools import zip_longest
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.adapters.paper.broker import PaperBroker
from cortex_cli.domain.calendar import DAY, Session, trading_date
from cortex_cli.domain.errors import Refused
from cortex_cli.domain.events import Event, Record
from cortex_cli.domain.position import Position
from cortex_cli.engine.admission import fresh_since
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import INTAKE
from cortex_cli.engine.focus import Focus
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.intake import buy_by_rules, intake, receive
from cortex_cli.engine.manage import manage, sell_by_rules, send_exits
from cortex_cli.engine.reading import observe
from cortex_cli.engine.requests import buying
from cortex_cli.engine.rules import RulesDecider
from cortex_cli.profile.schema import Profile
from cortex_cli.replay.bar_path import (
    CLOSE,
    HIGH,
    LOW,
    OPEN,
    WITHIN_THE_DAY,
    after_a_limit_fill,
    close_of,
    level_on_the_way,
    time_of,
)
from cortex_cli.replay.figures import Point
from cortex_cli.replay.inputs import ReplayInput
from cortex_cli.replay.ports import BarPrices, ReplayFields, ReplaySources
from cortex_cli.replay.timeline import Timeline, timeline_of
from cortex_cli.replay.watch import Watch
from cortex_cli.store.memory import MemoryStore
from cortex_cli.strategy.exits import NoExitRange

if TYPE_CHECKING:
    from cortex_cli.replay.agenda import Agenda

_TICKS_AT_ONE_POINT_MAX = 6
_TRADED, _PASSED_OVER = {Event.TRADE_CLOSED, Event.ORDER_FILLED}, {Event.ENTRY_SKIPPED, Event.ORDER_REFUSED}


class Days(NamedTuple):
    first: date
    last: date


@dataclass
class ReplayOutcome:
    curve: list[Point] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    """Closed trades and fills."""
    skips: Counter[str] = field(default_factory=Counter)
    passed_over: list[Record] = field(default_factory=list)
    """The skips and refusals behind those counts."""
    problems: dict[str, None] = field(default_factory=dict)
    held: list[tuple[Position, Decimal]] = field(default_factory=list)
    """The positions at the end, each with its last close."""


def as_replayed(profile: Profile) -> Profile:
    """On paper, from cash alone, with every proposal approved."""
    data: dict[str, Any] = profile.as_data()
    data |= {"mode": "paper", "execution": "auto", "marketHoursOnly": True}
    data["exit"] |= {"execution": None, "brokerStop": False}
    data["paper"] |= {"seedPositions": []}
    for strategy in data["strategies"]:
        strategy |= {"execution": None, "buyBetween": None}
    return Profile.model_validate(data)


def sessions_between(profile: Profile, first: date, last: date) -> dict[date, Session]:
    days = (first + DAY * offset for offset in range((last - first).days + 1))
    return {day: session for day in days if (session := profile.calendar.session(day))}


def _agenda_of(engine: Engine, timeline: Timeline) -> "Agenda | None":
    if not engine.has_strategies:
        return None
    from cortex_cli.replay.agenda import Agenda

    return Agenda(engine, timeline)


def _buys_need_equity(engine: Engine) -> bool:
    """Whether a buy's size, or its passing the caps, can depend on what the other holdings are worth."""
    profile, strategies = engine.profile, engine.strategies
    is_sized_by_it = any(each.sizer.needs_equity() for each in (strategies.default, *strategies.named))
    may_be_signalled = any(source.order_fields for source in profile.sources)
    return is_sized_by_it or may_be_signalled or profile.caps.max_total_exposure is not None


class Replay:
    """A tick is left out when it can change nothing, and one that runs is told which symbols can matter to it.

    Every signal of the days `counted` is accounted for, even one that no open of `sessions` finds fresh.
    """

    def __init__(
        self,
        profile: Profile,
        inputs: ReplayInput,
        sessions: dict[date, Session],
        counted: Days,
        *,
        every_tick: bool = False,
    ) -> None:
        self.profile, self.sessions, self.every_tick = as_replayed(profile), sessions, every_tick
        self.clock, self.store = SetClock(next(iter(sessions.values())).opens), MemoryStore()
        timeline = self._timeline = timeline_of(inputs.charts, self.profile.calendar, tuple(sessions))
        self.prices = BarPrices(timeline, self.clock)
        broker = PaperBroker(self.store, self.clock, self.profile.paper)
        self.engine = Engine(self.profile, self.store, self.clock, broker, self.prices, lambda: "replay", inputs.bars)
        since = fresh_since(self.profile, self.clock.moment)
        eve = self.profile.calendar.previous_trading_day(next(iter(sessions)))
        arrivals = [
            each
            for each in inputs.arrivals
            if each.at >= since or trading_date(each.at) >= (eve if each.thesis else counted.first)
        ]
        self.theses = [(each.at, each.thesis) for each in reversed(arrivals) if each.thesis]
        signals = [each for each in arrivals if each.thesis is None]
        self.sources = ReplaySources(self.profile, signals, watching=bool(inputs.watched))
        self.engine.data = ReplayFields(self.profile, inputs, self.prices, self.clock)
        self.engine.actions = self._dividends = inputs.dividends if inputs.pays_dividends else None
        self.decider = RulesDecider(self.profile, self.engine.data)
        self.outcome = ReplayOutcome()
        last_open = sessions[max(sessions)].opens
        late = (each for each in arrivals if each.at > last_open and trading_date(each.at) <= counted.last)
        self.outcome.skips.update("after_the_last_open" for each in late if inputs.can_buy(each))
        self._agenda = _agenda_of(self.engine, timeline)
        self._watch = Watch(self.engine, timeline, [each.closes for each in sessions.values()], self._agenda)
        caps = self.profile.caps
        self._has_loss_caps = caps.max_daily_loss is not None or caps.max_drawdown_pct is not None
        self._buys_need_equity = self._has_loss_caps or bool(self.theses) or _buys_need_equity(self.engine)
        self._ticks_all_day = every_tick or caps.max_drawdown_pct is not None  # Any price may set the peak.
        self._limits: dict[str, Decimal] = {}
        """The price of each buy that rests unfilled."""
        self._cash = float(self.profile.paper.starting_cash)

    def run(self, on_day: Callable[[], None] | None = None) -> ReplayOutcome:
        days, sessions, outcome = list(self.sessions), list(self.sessions.values()), self.outcome
        cash = []
        for index, (session, tomorrow) in enumerate(zip_longest(sessions, sessions[1:])):
            self._run_day(index, session, tomorrow)
            cash.append(self._cash)
            if on_day:
                on_day()
        invested = self._watch.values()
        outcome.curve = list(map(Point, days, map(add, cash, invested), invested))
        held, positions = self._watch.held, self.engine.peek().positions
        outcome.held = [(positions[each], Decimal(repr(held[each].spell.closes[-1]))) for each in sorted(held)]
        for symbol in held:
            if (end := self._timeline.track(symbol).chart.days[-1]) < days[-1]:
                message = f"{symbol} has no bar after {end}, so it stays open at that close and keeps its slot"
                outcome.problems[message] = None
        return outcome

    def _has_signals(self, now: datetime) -> bool:
        return self.every_tick or bool(self.store.read(INTAKE).window) or self.sources.has_news(now)

    def _has_entries(self, index: int, now: datetime) -> bool:
        return (
            self._has_signals(now)
            or self._thesis_is_due(now)
            or bool(self._agenda and self._agenda.screens(index, now))
        )

    def _thesis_is_due(self, now: datetime) -> bool:
        return bool(self.theses) and self.theses[-1][0] <= now

    def _run_day(self, index: int, session: Session, tomorrow: Session | None) -> None:
        prices, watch = self.prices, self._watch
        prices.index, prices.point, prices.narrowed, self.clock.moment = index, OPEN, {}, session.opens
        watch.begin(index)
        self._read_for_dividends(session)
        if self._has_entries(index, session.opens):
            self._enter(index, session.opens)
        forced = {OPEN, LOW, HIGH, CLOSE} if self._ticks_all_day or self._limits else set()
        if self._has_loss_caps and tomorrow and self._has_entries(index + 1, tomorrow.opens):
            forced.add(CLOSE)  # Tomorrow's daily loss is measured from today's last tick.
        for point in (OPEN, LOW, HIGH, CLOSE):
            if not (forced or watch.awake):
                break
            if point != OPEN:
                time_exits = (each.quiet.until for each in watch.awake.values())
                prices.point, self.clock.moment = point, time_of(session, point, self.clock.moment, time_exits)
            self._walk_to(point, forced=point in forced)
        if tomorrow and self._dividends:
            prices.point, self.clock.moment = CLOSE, close_of(session)
            self._read_for_dividends(tomorrow)

    def _read_for_dividends(self, session: Session) -> None:
        """Book the prices, and any payout, of the holdings that go ex-dividend in that session. Nothing is sold.

        It is done at its open, and at the close before, against which the engine measures the payout.
        """
        if self._dividends and (paying := self._dividends.paying(self._watch.held, trading_date(session.opens))):
            self._focus_on(paying)
            trade(self.engine, observe(self.engine))
            self._take_stock()

    def _enter(self, index: int, now: datetime) -> None:
        """The sales that are due at the open, and then its buys."""
        watch, agenda, has_signals = self._watch, self._agenda, self._has_signals(now)
        if has_signals and (watch.held or self._limits):
            # A signal that came while its symbol was held is spent, though the symbol is sold at this open.
            self._focus_on(set(self._limits))
            receive(self.engine, self.sources)
            self._take_stock()
        self._walk_to(OPEN, forced=self.every_tick or bool(self._limits))
        rotated = set(watch.held) if agenda and agenda.rotates(now) else set()
        self._focus_on(rotated, agenda.candidates(index) if agenda else {})
        if has_signals:
            intake(self.engine, self.sources, self.decider)
        else:
            buy_by_rules(self.engine)
        while self._thesis_is_due(now):
            with suppress(Refused):  # It is on record as a skip.
                buying.propose_buy(self.engine, self.theses.pop()[1])
        self._take_stock()
        watch.update(rotated)

    def _focus_on(self, holdings: set[str], candidates: dict[str, list[str]] | None = None) -> None:
        """`candidates` are given for a tick that may buy."""
        if not self.every_tick:
            needs_equity = self._has_loss_caps if candidates is None else self._buys_need_equity
            self.engine.focus = Focus(holdings, candidates or {}, needs_equity, reads_back=self._has_loss_caps)

    def _walk_to(self, point: int, *, forced: bool) -> None:
        """Tick at each level on the way and at the point itself, and again after a part of a holding is sold there."""
        prices, watch = self.prices, self._watch
        reached: dict[str, Decimal] = {}
        for _ in range(_TICKS_AT_ONE_POINT_MAX):
            stirred = [symbol for symbol in watch.awake if self._is_stirred(symbol, point)]
            due, ruled = [*stirred, *watch.due_at(point)], watch.take_rule_sales() if point == OPEN else set()
            if not (due or ruled or forced):
                return
            shares, limits = {symbol: watch.held[symbol].shares for symbol in due}, self._limits
            self._focus_on({*due, *ruled, *limits})
            if point in WITHIN_THE_DAY:
                prices.levels = self._levels_on_the_way([*stirred, *limits], point, reached)
                send_exits(self.engine)
            elif due or forced:
                manage(self.engine)
            else:
                sell_by_rules(self.engine)
            self._take_stock()
            met, prices.levels = prices.levels, {}
            reached |= met
            for symbol in met.keys() & (limits.keys() - self._limits.keys()):
                if path := prices.path(symbol):
                    prices.narrowed[symbol] = after_a_limit_fill(path)
            if not (met or any(watch.held[each].shares < shares[each] for each in shares.keys() & watch.held)):
                return

    def _is_stirred(self, symbol: str, point: int) -> bool:
        watched, path = self._watch.held[symbol], self.prices.path(symbol)
        return path is not None and (self._is_over(watched.quiet) or not watched.floor < path[point] < watched.ceiling)

    def _levels_on_the_way(self, symbols: list[str], point: int, reached: dict[str, Decimal]) -> dict[str, Decimal]:
        """`reached` has the last level of each symbol that has stopped at one since the point before."""
        levels = {}
        for symbol in symbols:
            if path := self.prices.path(symbol):
                start, end = reached.get(symbol) or Decimal(repr(path[point - 1])), Decimal(repr(path[point]))
                quiet = self._watch.held[symbol].quiet if symbol in self._watch.held else None
                if level := level_on_the_way(start, end, quiet, self._limits.get(symbol)):
                    levels[symbol] = level
        return levels

    def _take_stock(self) -> None:
        book, outcome = self.engine.peek(), self.outcome
        changed: dict[str, None] = {}
        for record in self.engine.records:
            if "symbol" not in record.data:
                continue
            changed[record.data["symbol"]] = None
            if record.event in _TRADED:
                outcome.records.append(record)
            elif record.event in _PASSED_OVER:
                outcome.skips[record.data["reason"]] += 1
                outcome.passed_over.append(record)
            elif record.event == Event.SIGNAL_EXPIRED and record.data.get("direction") == "bullish":
                outcome.skips["expired_before_the_open"] += 1
        for problem in self.engine.problems:
            if "there is no bar" not in problem:
                outcome.problems[problem] = None
        for symbol, each in self._watch.awake.items():
            if self._is_over(each.quiet):
                changed[symbol] = None
        self._watch.update(changed)
        self.engine.records.clear()
        self.engine.problems.clear()
        self._limits = {
            each.symbol: limit for each in book.orders.values() if each.is_open and (limit := each.terms.limit_price)
        }
        self._cash = float(book.cash_after_fills) if book.marks.synced_at else self._cash

    def _is_over(self, quiet: NoExitRange) -> bool:
        return quiet.until is not None and quiet.until <= self.clock.moment
