"""Trades as CSV."""

import csv
import io
from collections.abc import Iterable

from cortex_cli.capabilities.views.records import TradeView
from cortex_cli.domain.money import cents

_COLUMNS = ("symbol", "shares", "entryAt", "entryPrice", "exitAt", "exitPrice", "rule", "pnl", "fees", "entryRule")
_TOTALS = ("cost", "proceeds")
_TEXT_COLUMNS = ("rule", "entryRule")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = "".join(letter if letter.isprintable() else " " for letter in cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def trades_csv(trades: Iterable[TradeView]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS + _TOTALS)
    for trade in trades:
        row = trade.model_dump(mode="json")
        cells = [_as_text(row[name] or "") if name in _TEXT_COLUMNS else row[name] for name in _COLUMNS]
        writer.writerow(
            cells + [price and cents(trade.shares * price) for price in (trade.entry_price, trade.exit_price)]
        )
    return text.getvalue()
