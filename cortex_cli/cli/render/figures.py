"""Summary figures and the equity curve in a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from cortex_cli.cli.output import Block, TextTable
from cortex_cli.cli.render.shared import money

if TYPE_CHECKING:
    from cortex_cli.capabilities.views.performance import Performance


_CHART_WIDTH, _CHART_HEIGHT = 64, 8
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def number(value: Decimal | None, unit: str = "") -> str:
    """The value to two decimal places, or to four if it is under 0.1."""
    if value is None:
        return "-"
    return f"{value:.4f}{unit}" if 0 < abs(value) < Decimal("0.1") else f"{value:.2f}{unit}"


def figure_rows(figures: Performance) -> dict[str, str]:
    return {
        "Return": number(figures.return_pct, "%"),
        "Annual return": number(figures.annual_return_pct, "%"),
        "Maximum drawdown": number(figures.max_drawdown_pct, "%"),
        "Sharpe": number(figures.sharpe),
        "Exposure": number(figures.exposure_pct, "%"),
        "Closed trades": str(figures.trades),
        "Win rate": number(figures.win_rate_pct, "%"),
        "Profit factor": number(figures.profit_factor),
        "Closed P&L": money(figures.pnl),
    }


def side_by_side(columns: Mapping[str, Mapping[str, str]]) -> TextTable:
    names = next(iter(columns.values()))
    return TextTable(
        ("", *(f">{heading}" for heading in columns)),
        [(name, *(each[name] for each in columns.values())) for name in names],
    )


def tallies(figures: Performance) -> Iterator[Block]:
    for heading, groups in (("Entry card", figures.by_entry_card), ("Exit rule", figures.by_exit_rule)):
        if groups:
            rows = [(name, str(each.trades), str(each.wins), money(each.pnl)) for name, each in groups.items()]
            yield from ("", TextTable((heading, ">Trades", ">Wins", ">P&L"), rows))


def chart(values: Sequence[Decimal]) -> Iterator[str]:
    width = min(_CHART_WIDTH, len(values))
    columns = [values[(len(values) - 1) * step // max(1, width - 1)] for step in range(width)]
    low, high = min(columns), max(columns)
    heights = [1 + int((value - low) / (high - low or 1) * (_CHART_HEIGHT * 8 - 1)) for value in columns]
    labels = {0: money(low), _CHART_HEIGHT - 1: money(high)}
    for row in reversed(range(_CHART_HEIGHT)):
        line = "".join(_EIGHTHS[max(0, min(8, height - row * 8))] for height in heights)
        yield f"{labels.get(row, ''):>{len(money(high))}} |{line}".rstrip()
