"""The geometry of the equity and drawdown charts.

Lines are drawn in a square that the page stretches. Labels are HTML beside it, so they stay readable on a phone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil, floor, log10

from cortex_cli.replay.figures import drawdowns

SIDE = 1000
_DATES_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Plot:
    line: str
    area: str
    grid: list[float]
    labels: list[str]
    """Evenly spaced, from the top down."""


@dataclass(frozen=True, slots=True)
class Chart:
    equity: Plot
    drawdown: Plot
    dates: list[str]


def chart(start: float, curve: Sequence[tuple[date, float]]) -> Chart | None:
    """The equity and drawdown plots, or None if there are fewer than two days."""
    if len(curve) < 2:
        return None
    values = [start, *(equity for _, equity in curve)]
    falls = [-each for each in drawdowns(values)]
    dollars = _levels(min(values), max(*values, min(values) + 1), 4)
    percents = _levels(min(*falls, -0.1), 0, 2)
    places = 2 if dollars[0] - dollars[1] < 1 else 0
    days = (curve[(len(curve) - 1) * step // (_DATES_SHOWN - 1)][0] for step in range(_DATES_SHOWN))
    return Chart(
        equity=_plot(values, dollars, [f"${each:,.{places}f}" for each in dollars], fill_to=SIDE),
        drawdown=_plot(falls, percents, [f"{each:g}%" for each in percents], fill_to=0),
        dates=[day.isoformat() for day in dict.fromkeys(days)],
    )


def _levels(low: float, high: float, steps: int) -> list[float]:
    """Round numbers that span the range, highest first."""
    rough = (high - low) / steps
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
    return [step * each for each in range(ceil(high / step), floor(low / step) - 1, -1)]


def _plot(values: Sequence[float], levels: Sequence[float], labels: list[str], *, fill_to: int) -> Plot:
    def depth(value: float) -> float:
        return round((levels[0] - value) / (levels[0] - levels[-1]) * SIDE, 1)

    line = " ".join(f"{index * SIDE / (len(values) - 1):.1f},{depth(each)}" for index, each in enumerate(values))
    return Plot(line, f"0,{fill_to} {line} {SIDE},{fill_to}", [depth(each) for each in levels], labels)
