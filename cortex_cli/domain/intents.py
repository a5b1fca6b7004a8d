"""A request to trade. Rules, signals, models, plugins, theses and people all make one, and only the gate acts on it."""

from decimal import Decimal
from enum import StrEnum

from cortex_cli.domain.money import dollars
from cortex_cli.domain.structs import frozen

DEFAULT_STRATEGY = "default"


def is_named(strategy: str | None) -> bool:
    """Whether it is one of a profile's `strategies`. Text names only those, since other homes have just the one."""
    return strategy not in (None, DEFAULT_STRATEGY)


class Action(StrEnum):
    BUY = "buy"
    SELL = "sell"


class ExitRule(StrEnum):
    STOP_LOSS = "stop-loss"
    ATR_STOP = "atr-stop"
    TRAILING_STOP = "trailing-stop"
    PARTIAL_TAKE_PROFIT = "partial-take-profit"
    TAKE_PROFIT = "take-profit"
    BREAKEVEN = "breakeven"
    MAX_HOLD = "max-hold"
    SELL_WHEN = "sell-when"
    ROTATE = "rotate"
    SOURCE_EXIT = "source-exit"
    AI_EXIT = "ai-exit"
    MANUAL = "manual"


STOPS = frozenset({ExitRule.STOP_LOSS, ExitRule.ATR_STOP, ExitRule.TRAILING_STOP})


class Purpose(StrEnum):
    ENTER = "enter"
    EXIT = "exit"
    STOP_OUT = "stopOut"
    """A sale because the price has reached a stop."""
    PROTECT = "protect"
    """A stop that rests at the broker until the price reaches it."""

    def __init__(self, value: str) -> None:
        self.action = Action.BUY if value == "enter" else Action.SELL


class OrderType(StrEnum):
    MARKET = "market"
    LIMIT = "limit"
    STOP = "stop"


class TimeInForce(StrEnum):
    DAY = "day"
    GTC = "gtc"


@frozen
class Terms:
    """How an order is to be filled. `price` is its limit or its stop."""

    type: OrderType = OrderType.MARKET
    price: Decimal | None = None
    time_in_force: TimeInForce = TimeInForce.DAY

    @property
    def stop_price(self) -> Decimal | None:
        return self.price if self.type is OrderType.STOP else None

    @property
    def limit_price(self) -> Decimal | None:
        return self.price if self.type is OrderType.LIMIT else None

    def are_like(self, other: "Terms") -> bool:
        """Whether they differ at most in how long they last."""
        return (self.type, self.price) == (other.type, other.price)

    def are_met(self, action: Action, price: Decimal) -> bool:
        """Whether an order on these terms would fill at this price."""
        if self.price is None:
            return True
        fills_below = (action is Action.BUY) == (self.type is OrderType.LIMIT)
        return price <= self.price if fills_below else price >= self.price


MARKET = Terms()


class Unit(StrEnum):
    SHARES = "shares"
    DOLLARS = "dollars"
    PERCENT_OF_EQUITY = "percentOfEquity"
    RISK_PERCENT = "riskPercent"
    """What would be lost at the stop, as a share of equity."""


@frozen
class Size:
    unit: Unit
    value: Decimal


@frozen
class OwnLevels:
    """Exits that belong to one position."""

    stop_price: Decimal | None = None
    target_price: Decimal | None = None
    hold_minutes: Decimal | None = None

    def why_passed(self, price: Decimal) -> str | None:
        """Which level would fire at once at this price, if one would."""
        if self.stop_price and price <= self.stop_price:
            return f"the stop of {dollars(self.stop_price)} is not below the price of {dollars(price)}"
        if self.target_price and price >= self.target_price:
            return f"the target of {dollars(self.target_price)} is not above the price of {dollars(price)}"
        return None

    def over(self, earlier: "OwnLevels | None") -> "OwnLevels":
        """This stop and this target, with the earlier one for either that is not given."""
        kept = earlier or self
        return OwnLevels(self.stop_price or kept.stop_price, self.target_price or kept.target_price, kept.hold_minutes)


@frozen
class LevelFormulas:
    """A stop and a target in terms of `cost`, to be worked out at the fill."""

    stop: str | None = None
    target: str | None = None


@frozen
class Intent:
    symbol: str
    purpose: Purpose
    rule: str
    """The card's label for a buy, and the exit rule for a sale."""
    reason: str
    size: Size | None = None
    """Without one, a buy has its strategy's size, and a sale is for all that is held when it is sent."""
    terms: Terms = MARKET
    strategy: str | None = DEFAULT_STRATEGY
    own_levels: OwnLevels | None = None
    sources: tuple[str, ...] = ()
    strength: float = 0.5
    """Stronger buys get the free slots first."""
    formulas: LevelFormulas | None = None
    set_levels: OwnLevels | None = None
    """Those of the position that a buy leads to, as `own_levels` are."""

    @property
    def is_partial(self) -> bool:
        return self.purpose is not Purpose.ENTER and self.size is not None

    @property
    def sells_all_now(self) -> bool:
        return self.purpose is not Purpose.ENTER and self.size is None and self.terms == MARKET

    @property
    def is_partial_profit(self) -> bool:
        """Whether it uses up `partialTpPct`. A part that the owner sells does not: the rest keeps all its exits."""
        return self.is_partial and self.rule != ExitRule.MANUAL
