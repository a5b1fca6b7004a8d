"""An outside agent's thesis as an intent to buy."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from cortex_cli.domain.intents import DEFAULT_STRATEGY, Intent, OwnLevels, Purpose, Size, Unit
from cortex_cli.domain.money import to_decimal


def thesis_intent(archived: Mapping[str, Any]) -> Intent:
    """From the `replay` data of a `thesis_submitted` event, so that a replay asks for just what the desk did."""
    plan, shares = archived["plan"], archived["shares"]
    size = Size(Unit.SHARES, Decimal(shares)) if shares else Size(Unit.DOLLARS, Decimal(archived["dollars"]))
    levels = OwnLevels(*(to_decimal(plan[key]) for key in ("stopPrice", "targetPrice", "holdMinutes")))
    strategy = DEFAULT_STRATEGY if plan["withProfile"] else None
    symbol, reason = archived["symbol"], archived["rationale"]
    return Intent(symbol, Purpose.ENTER, "agent thesis", reason, size, strategy=strategy, own_levels=levels)
