"""Arithmetic that is the same at every live broker."""

from decimal import Decimal

from cortex_cli.domain.money import ZERO, plain, round_to_tick


def stop_text(price: Decimal) -> str:
    """Brokers refuse a price finer than their tick instead of rounding it."""
    return plain(round_to_tick(price))


def spendable(cash: Decimal, *buying_powers: Decimal | None) -> Decimal:
    """Buying power can only lower the figure: above cash it is margin."""
    return max(ZERO, min(limit for limit in (cash, *buying_powers) if limit is not None))
