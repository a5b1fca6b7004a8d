"""The average true range that the ATR stop uses."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

from cortex_cli.domain.market import Bar
from cortex_cli.domain.money import tidy


def average_true_range(bars: Sequence[Bar], period: int) -> Decimal | None:
    """The plain mean of the last `period` true ranges, or of as many as there are. Bars run oldest first."""
    ranges = [max(bar.high, eve.close) - min(bar.low, eve.close) for eve, bar in pairwise(bars[-period - 1 :])]
    return tidy(sum(ranges, Decimal(0)) / len(ranges)) if ranges else None
