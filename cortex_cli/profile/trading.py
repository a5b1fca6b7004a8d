"""The keys that say what to trade, how much of it and when to leave: `sizing`, `exit` and `strategies`."""

from datetime import time
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cortex_cli.domain.symbols import Symbol
from cortex_cli.profile.section import (
    Count,
    Days,
    Minutes,
    Name,
    NonNegative,
    Number,
    Positive,
    ProperFraction,
    Section,
    StopPercent,
    Text,
)

Execution = Literal["off", "confirm", "auto"]
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"


class Sizing(Section):
    mode: Literal["fixedDollar", "fixedShares", "percentOfEquity", "riskPercent"] = "fixedDollar"
    value: Positive = Decimal(25)
    allow_fractional_shares: bool = True


class _ExitRules(Section):
    stop_loss_pct: StopPercent | None = None
    trailing_stop_pct: StopPercent | None = None
    trail_activation_pct: NonNegative | None = None
    take_profit_pct: Positive | None = None
    max_hold_days: Days | None = None
    atr_stop_multiplier: Positive | None = None
    atr_period: Annotated[Count, Field(ge=2, le=60)] = 14
    breakeven_days: Days | None = None
    breakeven_min_move_pct: Number | None = None
    partial_tp_pct: Positive | None = None
    partial_close_fraction: ProperFraction = Decimal("0.5")
    follow_source_exits: bool = False

    @property
    def has_stop(self) -> bool:
        return self.stop_loss_pct is not None or self.trailing_stop_pct is not None

    @property
    def has_any_stop(self) -> bool:
        return self.has_stop or self.atr_stop_multiplier is not None


class Exit(_ExitRules):
    """The profile's own exit rules, and how every strategy's sales are sent."""

    stop_loss_pct: StopPercent | None = Decimal(5)
    trailing_stop_pct: StopPercent | None = Decimal(7)
    take_profit_pct: Positive | None = Decimal(15)
    max_hold_days: Days | None = Decimal(3)
    rejection_cooldown_minutes: Minutes | None = None
    execution: Execution | None = None
    broker_stop: bool = False
    adopt_external: bool = False


class StrategyExit(_ExitRules):
    """It has only the rules that it names."""

    stop_at: Text | None = None
    target_at: Text | None = None

    @property
    def has_stop(self) -> bool:
        return super().has_stop or self.stop_at is not None


class StrategySection(Section):
    name: Name
    universe: list[Symbol] | Text | None = None
    source: Text | None = None
    params: dict[str, Number] = {}
    buy_when: Text | None = None
    sell_when: Text | None = None
    rank_by: Text | None = None
    every: Literal["day", "week", "month"] = "day"
    rotate: bool = False
    max_positions: Count | None = None
    max_per_sector: Count | None = None
    max_buys: Annotated[Count, Field(ge=1)] = 1
    budget: NonNegative | None = None
    buy_between: Annotated[str, Field(pattern=f"^{_CLOCK}-{_CLOCK}$")] | None = None
    buy_limit: Text | None = None
    execution: Execution | None = None
    sizing: Sizing | None = None
    exit: StrategyExit | None = None

    @model_validator(mode="after")
    def _has_candidates(self) -> Self:
        if (self.universe is None) == (self.source is None):
            raise ValueError("needs either `universe` or `source`, and not both")
        return self

    @property
    def has_own_exits(self) -> bool:
        return self.exit is not None or self.sell_when is not None or self.rotate

    @property
    def buy_hours(self) -> tuple[time, time] | None:
        start, _, end = (self.buy_between or "").partition("-")
        return (time.fromisoformat(start), time.fromisoformat(end)) if end else None

    def exit_rules(self, profiles: Exit) -> Exit | StrategyExit:
        return (self.exit or StrategyExit()) if self.has_own_exits else profiles
