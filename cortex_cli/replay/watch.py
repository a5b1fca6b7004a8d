"""A replay's holdings, each left alone until the first session in which a tick could do something about it."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise, repeat
from operator import add, mul
from typing import TYPE_CHECKING, NamedTuple

from cortex_cli.domain.position import Position
from cortex_cli.domain.structs import mutable
from cortex_cli.engine.context import Engine
from cortex_cli.replay.bar_path import CLOSE, HIGH, OPEN
from cortex_cli.replay.timeline import Timeline
from cortex_cli.strategy.exits import NoExitRange

if TYPE_CHECKING:
    from cortex_cli.replay.agenda import Agenda

_FLOAT_MARGIN = 1e-9


class Spell(NamedTuple):
    """One position, from its first buy to its last sale."""

    closes: Sequence[float]
    counts: dict[int, float]
    """Its shares from each session's close on."""


@mutable
class Watched:
    """Sessions are by their index."""

    spell: Spell
    shares: float
    quiet: NoExitRange
    floor: float
    ceiling: float
    points: tuple[int, ...]
    """Those at which it needs a tick in every session."""
    sells_from: int
    """The first session whose open may sell it by `sellWhen` or `rotate`."""
    last_bar: int
    """The next session after which a bar is missing. Its close must be marked, since it stands until the next bar."""
    wakes: int


class Watch:
    def __init__(self, engine: Engine, timeline: Timeline, closes: Sequence[datetime], agenda: "Agenda | None") -> None:
        self._engine, self._timeline, self._closes, self._agenda = engine, timeline, closes, agenda
        self.held: dict[str, Watched] = {}
        self.awake: dict[str, Watched] = {}
        """Those that may need a tick in this session."""
        self._waking: dict[int, list[str]] = {}
        """By session. A holding that has changed since it was listed may no longer wake then."""
        self._spells: list[Spell] = []
        self._index = self._rules_from = 0

    def begin(self, index: int) -> None:
        """Move on to the next session."""
        self._index = self._rules_from = index
        self.update(list(self.awake))
        for symbol in self._waking.pop(index, ()):
            if (watched := self.held.get(symbol)) and watched.wakes == index:
                self.awake[symbol] = watched

    def update(self, symbols: Iterable[str]) -> None:
        """A position changes only by an event, so this is needed only for the symbols that events name."""
        positions = self._engine.peek().positions
        for symbol in symbols:
            self.awake.pop(symbol, None)
            if symbol not in positions:
                if sold := self.held.pop(symbol, None):
                    sold.spell.counts[self._index] = 0.0
                continue
            watched = self.held[symbol] = self._watched(positions[symbol], self._spell_of(symbol))
            watched.spell.counts[self._index] = watched.shares
            if watched.wakes <= self._index:
                self.awake[symbol] = watched
            else:
                self._waking.setdefault(watched.wakes, []).append(symbol)

    def take_rule_sales(self) -> set[str]:
        """The holdings that `sellWhen` or `rotate` may sell at this open. They are given once in a session."""
        is_first, self._rules_from = self._rules_from == self._index, self._index + 1
        return {symbol for symbol, each in self.awake.items() if is_first and each.sells_from <= self._index}

    def due_at(self, point: int) -> list[str]:
        """The holdings that need a tick at this point of the session, whatever their price."""
        last_bar = self._index if point == CLOSE else None
        return [symbol for symbol, each in self.awake.items() if point in each.points or each.last_bar == last_bar]

    def values(self) -> list[float]:
        """What the holdings were worth at the close of each session so far."""
        values = [0.0] * (self._index + 1)
        for closes, counts in self._spells:
            for start, end in pairwise([*counts, len(values)]):
                if shares := counts[start]:
                    values[start:end] = map(add, values[start:end], map(mul, repeat(shares), closes[start:end]))
        return values

    def _spell_of(self, symbol: str) -> Spell:
        if symbol in self.held:
            return self.held[symbol].spell
        self._spells.append(spell := Spell(self._timeline.track(symbol).closes, {}))
        return spell

    def _watched(self, position: Position, spell: Spell) -> Watched:
        engine, index, track = self._engine, self._index, self._timeline.track(position.symbol)
        strategy = engine.strategies.get(position.strategy, engine.peek())
        quiet = strategy.exits.no_exit_range(position, engine.clock.now())
        floor, ceiling = float(quiet.floor) + _FLOAT_MARGIN, float(quiet.ceiling) - _FLOAT_MARGIN
        points: tuple[int, ...] = (OPEN,) if strategy.exits.rules.atr_stop_multiplier else ()  # For the day's ATR.
        if strategy.sell_when and strategy.sell_when.is_live:
            points = (OPEN, HIGH, CLOSE)  # The high only raises its peak.
        never, last_bar = len(self._closes), track.next_last_bar(index)
        sells_from = self._agenda.next_sale(strategy, position.symbol, self._rules_from) if self._agenda else never
        times_out = bisect_right(self._closes, quiet.until) if quiet.until else never
        wakes = index if points else track.first_outside(floor, ceiling, index, min(sells_from, last_bar, times_out))
        return Watched(spell, float(position.shares), quiet, floor, ceiling, points, sells_from, last_bar, wakes)
