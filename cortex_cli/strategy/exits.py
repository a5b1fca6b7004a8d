"""The exit rules: pure functions of price, time and the position."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.intents import STOPS, ExitRule, Intent, OwnLevels, Purpose, Size, Unit
from cortex_cli.domain.money import HUNDRED, ONE, ZERO, dollars, percent_change, plain, round_shares
from cortex_cli.domain.position import Position
from cortex_cli.domain.times import duration

_NO_CEILING = Decimal("Infinity")
_MINUTES_MAX = Decimal(50_000_000)
_JUST_UNDER = Decimal("0.000001")


class Level(NamedTuple):
    """A stop fires at or below its price, a target at or above."""

    rule: ExitRule
    price: Decimal

    @property
    def is_stop(self) -> bool:
        return self.rule in STOPS


class TimeExit(NamedTuple):
    """It fires from `at` on: whatever the price, or only while that is `under` a level."""

    rule: ExitRule
    at: datetime
    under: Decimal | None = None


class ExitRules(NamedTuple):
    """A strategy's exit settings, under the names that a profile's `exit` gives them."""

    stop_loss_pct: Decimal | None
    trailing_stop_pct: Decimal | None
    trail_activation_pct: Decimal | None
    take_profit_pct: Decimal | None
    max_hold_days: Decimal | None
    atr_stop_multiplier: Decimal | None
    atr_period: int
    breakeven_days: Decimal | None
    breakeven_min_move_pct: Decimal | None
    partial_tp_pct: Decimal | None
    partial_close_fraction: Decimal
    follow_source_exits: bool


class NoExitRange(NamedTuple):
    """No exit fires, and no stop moves, while the price is strictly between `floor` and `ceiling`, before `until`."""

    floor: Decimal
    target: Decimal
    ceiling: Decimal
    until: datetime | None


def _between(own: OwnLevels, levels: list[Level]) -> list[Level]:
    stop = [Level(ExitRule.STOP_LOSS, own.stop_price)] if own.stop_price else []
    return stop + levels + ([Level(ExitRule.TAKE_PROFIT, own.target_price)] if own.target_price else [])


def set_rules(levels: OwnLevels | None) -> set[ExitRule]:
    """The rules that the owner's levels take the place of."""
    return {each.rule for each in _between(levels, [])} if levels else set()


def _factor(percent: Decimal | None, sign: int) -> Decimal | None:
    return None if percent is None else ONE + sign * percent / HUNDRED


def _span(days: Decimal | None) -> timedelta | None:
    return None if days is None else timedelta(days=float(days))


class Exits:
    """A strategy's exit rules, with their arithmetic done once."""

    def __init__(self, rules: ExitRules, *, fractional: bool) -> None:
        self.rules, self._fractional = rules, fractional
        self._stop = _factor(rules.stop_loss_pct, -1)
        self._trail = _factor(rules.trailing_stop_pct, -1)
        self._activation = _factor(rules.trail_activation_pct, +1)
        self._partial = _factor(rules.partial_tp_pct, +1)
        self._target = _factor(rules.take_profit_pct, +1)
        self._breakeven_after = _span(rules.breakeven_days)
        self._max_hold = _span(rules.max_hold_days)

    def levels(self, position: Position) -> list[Level]:
        """The price rules in force, in order of precedence. Those that need an unknown cost or ATR are left out."""
        levels = self._strategy_levels(position) if position.strategy else []
        if position.own_levels:
            levels = _between(position.own_levels, levels)
        if position.set_levels:
            replaced = set_rules(position.set_levels)
            levels = _between(position.set_levels, [each for each in levels if each.rule not in replaced])
        return levels

    def time_exits(self, position: Position) -> list[TimeExit]:
        """The earliest first."""
        (breakeven_after, max_hold), found = self._time_limits(position), []
        if breakeven_after and position.basis:
            least = position.basis * (ONE + (self.rules.breakeven_min_move_pct or ZERO) / HUNDRED)
            found.append(TimeExit(ExitRule.BREAKEVEN, position.opened_at + breakeven_after, least))
        if max_hold:
            found.append(TimeExit(ExitRule.MAX_HOLD, position.opened_at + max_hold))
        return sorted(found, key=lambda each: each.at)

    def _time_limits(self, position: Position) -> tuple[timedelta | None, timedelta | None]:
        """When breakeven begins to apply, and the longest hold."""
        minutes = position.own_levels.hold_minutes if position.own_levels else None
        own = timedelta(minutes=float(min(minutes, _MINUTES_MAX))) if minutes else None
        if position.strategy is None:
            return None, own
        return self._breakeven_after, min(filter(None, (own, self._max_hold)), default=None)

    def _strategy_levels(self, position: Position) -> list[Level]:
        cost, peak = position.basis, position.peak or position.basis
        levels = []
        if self._stop and cost:
            levels.append(Level(ExitRule.STOP_LOSS, cost * self._stop))
        if position.atr and self.rules.atr_stop_multiplier and peak:
            levels.append(Level(ExitRule.ATR_STOP, position.atr.stop(peak, self.rules.atr_stop_multiplier)))
        if self._trail and peak and (self._activation is None or (cost and peak >= cost * self._activation)):
            levels.append(Level(ExitRule.TRAILING_STOP, peak * self._trail))
        if self._partial and cost and not position.partial_taken and self._partial_shares(position):
            levels.append(Level(ExitRule.PARTIAL_TAKE_PROFIT, cost * self._partial))
        if self._target and cost:
            levels.append(Level(ExitRule.TAKE_PROFIT, cost * self._target))
        return levels

    def stop_for_a_buy(self, price: Decimal, buy: Intent) -> Decimal | None:
        """The highest stop that shares bought at `price` would start with. An ATR stop has no level until later."""
        trail = self._trail if not self.rules.trail_activation_pct else None
        chosen, own = (levels and levels.stop_price for levels in (buy.set_levels, buy.own_levels))
        fixed = [chosen] if chosen else [own, self._stop and price * self._stop]
        return max(filter(None, [*fixed, trail and price * trail]), default=None)

    def short_of_reward(
        self, ratio: Decimal, price: Decimal = ONE, own: OwnLevels | None = None, chosen: OwnLevels | None = None
    ) -> str | None:
        """Why a buy at `price` would not stand to gain `ratio` times what it risks, if so."""
        own = own or OwnLevels()
        stop = max(filter(None, (self._stop and price * self._stop, own.stop_price)), default=None)
        target = min(filter(None, (self._target and price * self._target, own.target_price)), default=None)
        if chosen:
            stop, target = chosen.stop_price or stop, chosen.target_price or target
        if stop is None or target is None:
            return "minRewardRiskRatio needs both a stop-loss and a take-profit"
        if stop < price and (actual := (target - price) / (price - stop)) < ratio:
            return f"the reward is {actual:.2f} times the risk, under minRewardRiskRatio of {plain(ratio)}"
        return None

    def in_whole_shares(self) -> "Exits":
        return Exits(self.rules, fractional=False)

    def wants_a_stop(self, position: Position) -> bool:
        """Whether its owner has given it any stop, whether or not that has a level yet."""
        shared = position.strategy and (self._stop or self._trail or self.rules.atr_stop_multiplier)
        return bool(shared) or any(each and each.stop_price for each in (position.own_levels, position.set_levels))

    def highest_stop(self, position: Position) -> Level | None:
        stops = [level for level in self.levels(position) if level.is_stop and level.price > 0]
        return max(stops, key=lambda level: level.price, default=None)

    def no_exit_range(self, position: Position, now: datetime) -> NoExitRange:
        levels, rules = self.levels(position), self.rules
        stops: list[Decimal] = []
        targets = [_NO_CEILING]
        for level in levels:
            (stops if level.is_stop else targets).append(level.price)
        floor, target = max(stops) if stops else ZERO, min(targets)
        follows_peak = self._trail or rules.atr_stop_multiplier
        times = []
        for timed in self.time_exits(position):
            if timed.under is None or now < timed.at:
                times.append(timed.at)
            else:
                floor = max(floor, timed.under - _JUST_UNDER)
        times += [now] if position.source_turned and rules.follow_source_exits else []
        return NoExitRange(
            floor, target, min(target, position.peak or ZERO) if follows_peak else target, min(times, default=None)
        )

    def first_to_fire(self, position: Position, price: Decimal, now: datetime) -> Intent | None:
        """The sale that is due, if any: price rules first, then time, then the source."""
        for level in self.levels(position):
            if price <= level.price if level.is_stop else price >= level.price:
                is_partial = level.rule is ExitRule.PARTIAL_TAKE_PROFIT
                size = Size(Unit.SHARES, self._partial_shares(position)) if is_partial else None
                return sale_of(position, level.rule, _price_reason(position, price, level), size)
        held, (breakeven_after, max_hold) = now - position.opened_at, self._time_limits(position)
        if breakeven_after and held >= breakeven_after and position.basis:
            gain, wanted = percent_change(position.basis, price), self.rules.breakeven_min_move_pct or ZERO
            if gain < wanted:
                reason = f"{gain:+.2f}% after {duration(held)}, short of {plain(wanted)}%"
                return sale_of(position, ExitRule.BREAKEVEN, reason)
        if max_hold and held >= max_hold:
            return sale_of(position, ExitRule.MAX_HOLD, f"held {duration(held)}; the limit is {duration(max_hold)}")
        if position.source_turned and self.rules.follow_source_exits:
            return sale_of(position, ExitRule.SOURCE_EXIT, f"{' or '.join(position.sources)} turned bearish")
        return None

    def _partial_shares(self, position: Position) -> Decimal:
        return round_shares(position.shares * self.rules.partial_close_fraction, fractional=self._fractional)


def sale_of(position: Position, rule: str, reason: str, size: Size | None = None) -> Intent:
    purpose = Purpose.STOP_OUT if rule in STOPS else Purpose.EXIT
    return Intent(position.symbol, purpose, rule, reason, size, strategy=position.strategy)


def _price_reason(position: Position, price: Decimal, level: Level) -> str:
    if level.rule in set_rules(position.set_levels):
        return f"{dollars(price)} is at or past the {level.rule} level of {dollars(level.price)} that you set"
    from_peak = level.rule in (ExitRule.ATR_STOP, ExitRule.TRAILING_STOP)
    name, anchor = ("peak", position.peak or position.basis) if from_peak else ("cost", position.basis)
    assert anchor is not None
    return (
        f"{dollars(price)} is {percent_change(anchor, price):+.2f}% from the {name} of {dollars(anchor)}, "
        f"at or past the {level.rule} level of {dollars(level.price)}"
    )
