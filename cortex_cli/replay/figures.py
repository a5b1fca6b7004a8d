"""Summary figures of an equity curve, for a replay or the real book. See docs/guide/replay.md."""

from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

_TRADING_DAYS_A_YEAR = 252
_ANNUALIZE_FROM_DAYS = 30


class Point(NamedTuple):
    day: date
    equity: float
    invested: float


def drawdowns(equities: Sequence[float]) -> list[float]:
    """For each value, the percentage by which it is below the highest value up to then."""
    return [
        (1 - each / peak) * 100 if peak > 0 else 0.0
        for each, peak in zip(equities, accumulate(equities, max), strict=True)
    ]


def _sharpe(equities: Sequence[float]) -> float | None:
    returns = [after / before - 1 for before, after in pairwise(equities) if before > 0]
    deviation = stdev(returns) if len(returns) > 1 else 0.0
    return fmean(returns) / deviation * sqrt(_TRADING_DAYS_A_YEAR) if deviation else None


def curve_figures(start: float, curve: Sequence[Point]) -> dict[str, float | None]:
    """Return and risk, by name. Each is None when there is too little data to work it out."""
    equities = [start, *(point.equity for point in curve)]
    growth = equities[-1] / start if curve and start > 0 else None
    days = (curve[-1].day - curve[0].day).days + 1 if curve else 0
    annual = (growth ** (365.25 / days) - 1) * 100 if growth and growth > 0 and days >= _ANNUALIZE_FROM_DAYS else None
    exposures = [point.invested / point.equity * 100 for point in curve if point.equity > 0]
    return {
        "return_pct": None if growth is None else (growth - 1) * 100,
        "annual_return_pct": annual,
        "max_drawdown_pct": max(drawdowns(equities)) if curve else None,
        "sharpe": _sharpe(equities),
        "exposure_pct": fmean(exposures) if exposures else None,
    }
