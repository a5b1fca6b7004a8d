"""Summary figures of an equity curve and its trades, for a replay or the real book. See docs/guide/replay.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate, groupby, pairwise
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from cortex_cli.domain.money import ZERO

_TRADING_DAYS_A_YEAR = 252
_ANNUALIZE_FROM_DAYS = 30


class Point(NamedTuple):
    day: date
    equity: float
    invested: float


class Closed(NamedTuple):
    card: str
    rule: str
    pnl: Decimal


@dataclass(frozen=True, slots=True)
class Tally:
    trades: int
    wins: int
    pnl: Decimal


@dataclass(frozen=True, slots=True)
class Figures:
    """Return, risk and trade statistics. Each is None when there is too little data to work it out."""

    return_pct: float | None
    annual_return_pct: float | None
    max_drawdown_pct: float | None
    sharpe: float | None
    exposure_pct: float | None
    trades: int
    win_rate_pct: float | None
    profit_factor: float | None
    pnl: Decimal
    by_entry_card: dict[str, Tally]
    by_exit_rule: dict[str, Tally]


def drawdowns(equities: Sequence[float]) -> list[float]:
    """For each value, the percentage by which it is below the highest value up to then."""
    return [
        (1 - each / peak) * 100 if peak > 0 else 0.0
        for each, peak in zip(equities, accumulate(equities, max), strict=True)
    ]


def _tally(trades: Sequence[Closed], key: Callable[[Closed], str]) -> dict[str, Tally]:
    groups = {name: [each.pnl for each in group] for name, group in groupby(sorted(trades, key=key), key)}
    return {name: Tally(len(pnls), sum(pnl > 0 for pnl in pnls), sum(pnls, ZERO)) for name, pnls in groups.items()}


def _sharpe(equities: Sequence[float]) -> float | None:
    returns = [after / before - 1 for before, after in pairwise(equities) if before > 0]
    deviation = stdev(returns) if len(returns) > 1 else 0.0
    return fmean(returns) / deviation * sqrt(_TRADING_DAYS_A_YEAR) if deviation else None


def figures(start: float, curve: Sequence[Point], trades: Sequence[Closed]) -> Figures:
    equities = [start, *(point.equity for point in curve)]
    growth = equities[-1] / start if curve and start > 0 else None
    days = (curve[-1].day - curve[0].day).days + 1 if curve else 0
    annual = (growth ** (365.25 / days) - 1) * 100 if growth and growth > 0 and days >= _ANNUALIZE_FROM_DAYS else None
    exposures = [point.invested / point.equity * 100 for point in curve if point.equity > 0]
    won = sum((each.pnl for each in trades if each.pnl > 0), ZERO)
    lost = sum((each.pnl for each in trades if each.pnl < 0), ZERO)
    return Figures(
        return_pct=None if growth is None else (growth - 1) * 100,
        annual_return_pct=annual,
        max_drawdown_pct=max(drawdowns(equities)) if curve else None,
        sharpe=_sharpe(equities),
        exposure_pct=fmean(exposures) if exposures else None,
        trades=len(trades),
        win_rate_pct=sum(each.pnl > 0 for each in trades) / len(trades) * 100 if trades else None,
        profit_factor=float(won / -lost) if lost else None,
        pnl=won + lost,
        by_entry_card=_tally(trades, lambda each: each.card),
        by_exit_rule=_tally(trades, lambda each: each.rule),
    )
