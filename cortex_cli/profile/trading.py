"""The keys that say what to trade, how much of it and when to leave: `sizing`, `exit` and `strategies`."""

import re
from datetime import time
from decimal import Decimal
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from cortex_cli.domain.fields import DAYS_TO_EARNINGS, SECTOR
from cortex_cli.domain.symbols import Symbol, symbol_or_none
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

STRATEGIES_MAX = 20
UNIVERSE_MAX = 5000

Execution = Literal["off", "confirm", "auto"]
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
_HOURS = f"^{_CLOCK}-{_CLOCK}$"
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_OF = r"""\bof\s*\([\s(]*["']([^"']*)"""
BAR_NAMES = frozenset(
    "open high low close volume sma ema rsi roc stdev highest lowest atr adx macd".split()  # noqa: SIM905
)
"""The words of an expression that read daily bars. Repeated here, so that a profile loads no parser."""


def strictest(*executions: Execution) -> Execution:
    return min(executions, key=get_args(Execution).index)


def names_in(text: str | None) -> set[str]:
    return set(_NAME.findall(text or ""))


def _hours(value: object) -> str:
    if not (isinstance(value, str) and re.fullmatch(_HOURS, value)):
        raise ValueError('must be two New York times on the 24-hour clock, such as "09:45-15:30"')
    start, end = value.split("-")
    if start >= end:
        raise ValueError("must start before it ends, on the 24-hour clock")
    if start < "09:30" or end > "16:00":
        raise ValueError("must be within the market's hours, 09:30-16:00 in New York")
    return value


def _expression_text(value: object) -> str:
    """YAML reads `stopAt: 95` as a number, and `rankBy: [x]` as a list."""
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise ValueError("must be an expression, such as `close > sma(200)`")
    return str(value)


def _distinct_symbols(symbols: list[str]) -> list[str]:
    if not symbols:
        raise ValueError("is empty; list at least one ticker, such as [AAPL, MSFT]")
    if len(symbols) > UNIVERSE_MAX:
        raise ValueError(f"lists {len(symbols):,} tickers, and the limit is {UNIVERSE_MAX:,}")
    return list(dict.fromkeys(symbols))


def _universe_kind(value: object) -> str | None:
    return "list" if isinstance(value, list) else "file" if isinstance(value, str) and value.strip() else None


Hours = Annotated[str, BeforeValidator(_hours), Field(json_schema_extra={"pattern": _HOURS})]
ExpressionText = Annotated[Text, BeforeValidator(_expression_text, json_schema_input_type=str | float)]
Universe = Annotated[
    Annotated[list[Symbol], AfterValidator(_distinct_symbols), Tag("list")] | Annotated[Text, Tag("file")],
    Discriminator(
        _universe_kind,
        custom_error_type="universe",
        custom_error_message="must be a list of tickers, such as [AAPL, MSFT], or the name of a file of them",
    ),
]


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

    @property
    def has_stop_at_entry(self) -> bool:
        """Whether one has a level before the buy. An ATR stop has none yet, nor has a trail that awaits activation."""
        trails = self.trailing_stop_pct is not None and not self.trail_activation_pct
        return trails or self.stop_loss_pct is not None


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

    stop_at: ExpressionText | None = None
    target_at: ExpressionText | None = None

    @property
    def has_stop(self) -> bool:
        return super().has_stop or self.stop_at is not None

    @property
    def has_stop_at_entry(self) -> bool:
        return super().has_stop_at_entry or self.stop_at is not None


class StrategySection(Section):
    name: Name
    universe: Universe | None = None
    source: Text | None = None
    params: dict[str, Number] = {}
    buy_when: ExpressionText | None = None
    sell_when: ExpressionText | None = None
    rank_by: ExpressionText | None = None
    every: Literal["day", "week", "month"] = "day"
    rotate: bool = False
    max_positions: Count | None = None
    max_per_sector: Count | None = None
    max_buys: Annotated[Count, Field(ge=1)] = 1
    budget: NonNegative | None = None
    buy_between: Hours | None = None
    buy_limit: ExpressionText | None = None
    execution: Execution | None = None
    sizing: Sizing | None = None
    exit: StrategyExit | None = None

    @property
    def has_own_exits(self) -> bool:
        return self.exit is not None or self.sell_when is not None or self.rotate

    @property
    def _texts(self) -> str:
        levels = (self.exit.stop_at, self.exit.target_at) if self.exit else ()
        return " ".join(filter(None, (self.buy_when, self.sell_when, self.rank_by, self.buy_limit, *levels)))

    @property
    def names_used(self) -> set[str]:
        """Each name in its expressions, found without the parser so that an invalid one counts too."""
        return names_in(self._texts)

    @property
    def other_symbols(self) -> list[str]:
        """Those named by `of`."""
        return list(filter(None, map(symbol_or_none, re.findall(_OF, self._texts))))

    @property
    def company_fields(self) -> set[str]:
        wanted = self.names_used & {SECTOR, DAYS_TO_EARNINGS}
        return wanted if self.max_per_sector is None else wanted | {SECTOR}

    @property
    def buy_hours(self) -> tuple[time, time] | None:
        start, _, end = (self.buy_between or "").partition("-")
        return (time.fromisoformat(start), time.fromisoformat(end)) if end else None

    def exit_rules(self, profiles: Exit) -> Exit | StrategyExit:
        return (self.exit or StrategyExit()) if self.has_own_exits else profiles
