"""The exit rules: pure functions of price, time and the position."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.book import Position
from cortex_cli.domain.money import HUNDRED, ONE, ZERO, dollars, percent_change, plain, round_shares
from cortex_cli.domain.orders import STOPS, ExitRule
from cortex_cli.domain.times import duration
from cortex_cli.profile.schema import Profile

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


class Exit(NamedTuple):
    rule: str
    shares: Decimal
    reason: str


class NoExitRange(NamedTuple):
    """No exit fires, and no stop moves, while the price is strictly between `floor` and `ceiling`, before `until`."""

    floor: Decimal
    target: Decimal
    ceiling: Decimal
    until: datetime | None

    def level_met(self, start: Decimal, end: Decimal) -> Decimal | None:
        """The level at which a price that moves steadily from `start` to `end` would fire an exit."""
        if end <= self.floor < start:
            return self.floor
        return self.target if start < self.target <= end else None


def _factor(percent: Decimal | None, sign: int) -> Decimal | None:
    return None if percent is None else ONE + sign * percent / HUNDRED


def _span(days: Decimal | None) -> timedelta | None:
    return None if days is None else timedelta(days=float(days))


class Exits:
    """A profile's exit rules, with their arithmetic done once."""

    def __init__(self, profile: Profile) -> None:
        rules = self._rules = profile.exit
        self._fractional = profile.sizing.allow_fractional_shares
        self._stop = _factor(rules.stop_loss_pct, -1)
        self._trail = _factor(rules.trailing_stop_pct, -1)
        self._activation = _factor(rules.trail_activation_pct, +1)
        self._partial = _factor(rules.partial_tp_pct, +1)
        self._target = _factor(rules.take_profit_pct, +1)
        self._breakeven_after = _span(rules.breakeven_days)
        self._max_hold = _span(rules.max_hold_days)

    def levels(self, position: Position) -> list[Level]:
        """The price rules in force, in order of precedence. Those that need an unknown cost or ATR are left out."""
        plan = position.plan
        if plan is None:
            return self._profile_levels(position)
        stop = [Level(ExitRule.STOP_LOSS, plan.stop_price)] if plan.stop_price else []
        target = [Level(ExitRule.TAKE_PROFIT, plan.target_price)] if plan.target_price else []
        return stop + (self._profile_levels(position) if plan.with_profile else []) + target

    def _time_limits(self, position: Position) -> tuple[timedelta | None, timedelta | None]:
        """When breakeven begins to apply, and the longest hold."""
        plan = position.plan
        if plan is None:
            return self._breakeven_after, self._max_hold
        own = timedelta(minutes=float(min(plan.hold_minutes, _MINUTES_MAX))) if plan.hold_minutes else None
        if not plan.with_profile:
            return None, own
        return self._breakeven_after, min(filter(None, (own, self._max_hold)), default=None)

    def _profile_levels(self, position: Position) -> list[Level]:
        cost, peak = position.cost, position.peak or position.cost
        levels = []
        if self._stop and cost:
            levels.append(Level(ExitRule.STOP_LOSS, cost * self._stop))
        if position.atr and self._rules.atr_stop_multiplier and peak:
            levels.append(Level(ExitRule.ATR_STOP, peak - self._rules.atr_stop_multiplier * position.atr))
        if self._trail and peak and (self._activation is None or (cost and peak >= cost * self._activation)):
            levels.append(Level(ExitRule.TRAILING_STOP, peak * self._trail))
        if self._partial and cost and not position.partial_taken and self._partial_shares(position):
            levels.append(Level(ExitRule.PARTIAL_TAKE_PROFIT, cost * self._partial))
        if self._target and cost:
            levels.append(Level(ExitRule.TAKE_PROFIT, cost * self._target))
        return levels

    def highest_stop(self, position: Position) -> Level | None:
        stops = [level for level in self.levels(position) if level.is_stop and level.price > 0]
        return max(stops, key=lambda level: level.price, default=None)

    def no_exit_range(self, position: Position, now: datetime) -> NoExitRange:
        levels, rules = self.levels(position), self._rules
        floor = max((level.price for level in levels if level.is_stop), default=ZERO)
        target = min((level.price for level in levels if not level.is_stop), default=_NO_CEILING)
        follows_peak = self._trail or rules.atr_stop_multiplier
        breakeven_after, max_hold = self._time_limits(position)
        times = [position.opened_at + max_hold] if max_hold else []
        if breakeven_after and position.cost:
            if now < position.opened_at + breakeven_after:
                times.append(position.opened_at + breakeven_after)
            else:
                floor = max(
                    floor, position.cost * (ONE + (rules.breakeven_min_move_pct or ZERO) / HUNDRED) - _JUST_UNDER
                )
        times += [now] if position.source_turned and rules.follow_source_exits else []
        return NoExitRange(
            floor, target, min(target, position.peak or ZERO) if follows_peak else target, min(times, default=None)
        )

    def first_to_fire(self, position: Position, price: Decimal, now: datetime) -> Exit | None:
        for level in self.levels(position):
            if price <= level.price if level.rule in STOPS else price >= level.price:
                partial = level.rule is ExitRule.PARTIAL_TAKE_PROFIT
                shares = self._partial_shares(position) if partial else position.shares
                return Exit(level.rule, shares, _price_reason(position, price, level))
        held, (breakeven_after, max_hold) = now - position.opened_at, self._time_limits(position)
        if breakeven_after and held >= breakeven_after and position.cost:
            gain, wanted = percent_change(position.cost, price), self._rules.breakeven_min_move_pct or ZERO
            if gain < wanted:
                reason = f"{gain:+.2f}% after {duration(held)}, short of {plain(wanted)}%"
                return Exit(ExitRule.BREAKEVEN, position.shares, reason)
        if max_hold and held >= max_hold:
            reason = f"held {duration(held)}; the limit is {duration(max_hold)}"
            return Exit(ExitRule.MAX_HOLD, position.shares, reason)
        if position.source_turned and self._rules.follow_source_exits:
            return Exit(ExitRule.SOURCE_EXIT, position.shares, f"{' or '.join(position.sources)} turned bearish")
        return None

    def _partial_shares(self, position: Position) -> Decimal:
        return round_shares(position.shares * self._rules.partial_close_fraction, fractional=self._fractional)


def _price_reason(position: Position, price: Decimal, level: Level) -> str:
    from_peak = level.rule in (ExitRule.ATR_STOP, ExitRule.TRAILING_STOP)
    name, anchor = ("peak", position.peak or position.cost) if from_peak else ("cost", position.cost)
    assert anchor is not None
    return (
        f"{dollars(price)} is {percent_change(anchor, price):+.2f}% from the {name} of {dollars(anchor)}, "
        f"at or past the {level.rule} level of {dollars(level.price)}"
    )
