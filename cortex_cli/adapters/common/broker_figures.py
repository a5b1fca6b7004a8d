"""Arithmetic that is the same at every live broker."""

from decimal import Decimal

from cortex_cli.domain.money import ZERO, plain, round_to_tick


def price_text(price: Decimal) -> str:
    """The price rounded down to a whole tick, because brokers refuse a finer one."""
    return plain(round_to_tick(price))


def spendable(cash: Decimal, *buying_powers: Decimal | None) -> Decimal:
    """The least of cash and the buying powers, so that Cortex never buys on margin."""
    return max(ZERO, min(limit for limit in (cash, *buying_powers) if limit is not None))
