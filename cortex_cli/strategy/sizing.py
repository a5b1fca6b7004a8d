"""How many shares a buy is for."""

from decimal import Decimal

from cortex_cli.domain.money import HUNDRED, MINIMUM_BUY, SHARE_STEP, round_shares
from cortex_cli.profile.schema import Sizing


def size_buy(sizing: Sizing, price: Decimal, equity: Decimal) -> Decimal:
    """Rounded down, so the result may be zero."""
    if sizing.mode == "fixedShares":
        wanted = sizing.value
    elif sizing.mode == "fixedDollar":
        wanted = sizing.value / price
    else:
        wanted = equity * sizing.value / HUNDRED / price
    return round_shares(wanted, fractional=sizing.allow_fractional_shares)


def meets_minimum(shares: Decimal, price: Decimal) -> bool:
    """A $1 buy passes although rounding the shares down leaves it a hair short."""
    return shares > 0 and (shares + SHARE_STEP) * price > MINIMUM_BUY
