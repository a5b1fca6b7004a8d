"""Arithmetic that is the same at every live broker."""

from decimal import ROUND_DOWN, Decimal

from cortex_cli.domain.money import CENT, ONE, ZERO, plain

_SUB_DOLLAR_TICK = Decimal("0.0001")


def stop_text(price: Decimal) -> str:
    """Brokers refuse a price finer than their tick instead of rounding it."""
    return plain(price.quantize(CENT if price >= ONE else _SUB_DOLLAR_TICK, ROUND_DOWN))


def spendable(cash: Decimal, *buying_powers: Decimal | None) -> Decimal:
    """Buying power can only lower the figure: above cash it is margin."""
    return max(ZERO, min(limit for limit in (cash, *buying_powers) if limit is not None))
