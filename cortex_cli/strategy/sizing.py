"""How many shares a buy is for."""

from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.intents import Size, Unit
from cortex_cli.domain.money import HUNDRED, MINIMUM_BUY, SHARE_STEP, round_shares


class Sizer(NamedTuple):
    usual: Size
    fractional: bool

    def shares(self, size: Size | None, price: Decimal, equity: Decimal) -> Decimal:
        """The shares that a size, or else the usual one, comes to. Rounded down, so the result may be zero."""
        size = size or self.usual
        if size.unit is Unit.SHARES:
            wanted = size.value
        elif size.unit is Unit.DOLLARS:
            wanted = size.value / price
        else:
            wanted = equity * size.value / HUNDRED / price
        return round_shares(wanted, fractional=self.fractional)


def meets_minimum(shares: Decimal, price: Decimal) -> bool:
    """Whether a buy is worth $1, allowing for its shares having been rounded down."""
    return shares > 0 and (shares + SHARE_STEP) * price > MINIMUM_BUY
