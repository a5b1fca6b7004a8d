"""The results of closed trades, in a replay or the real book: summary figures, the equity curve and CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import Annotated

from pydantic import BeforeValidator

from cortex_cli.app.home import Home
from cortex_cli.capabilities.base import Data
from cortex_cli.capabilities.views.records import TradeView, book_events, trades_in
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import ZERO, Amount, cents
from cortex_cli.engine.documents import book_document
from cortex_cli.replay.figures import Point, curve_figures

Figure = Annotated[Amount | None, BeforeValidator(lambda value: f"{value:.4f}" if isinstance(value, float) else value)]
Dollars = Annotated[Amount, BeforeValidator(lambda value: cents(Decimal(str(value))))]
_COLUMNS = ("symbol", "shares", "entryAt", "entryPrice", "exitAt", "exitPrice", "rule", "pnl", "fees", "entryRule")
_TEXT_COLUMNS = ("rule", "entryRule")


class TallyView(Data):
    trades: int
    wins: int
    pnl: Dollars


class Performance(Data):
    return_pct: Figure
    annual_return_pct: Figure
    max_drawdown_pct: Figure
    sharpe: Figure
    exposure_pct: Figure
    trades: int
    win_rate_pct: Figure
    profit_factor: Figure
    pnl: Dollars
    by_entry_card: dict[str, TallyView]
    by_exit_rule: dict[str, TallyView]


def _tallies(results: list[tuple[str, Decimal]]) -> dict[str, TallyView]:
    groups = {name: [pnl for _, pnl in group] for name, group in groupby(sorted(results), itemgetter(0))}
    return {
        name: TallyView(trades=len(pnls), wins=sum(pnl > 0 for pnl in pnls), pnl=sum(pnls, ZERO))
        for name, pnls in groups.items()
    }


def performance(start: float, curve: Sequence[Point], trades: Iterable[TradeView]) -> Performance:
    """Trades with no known result are left out."""
    closed = [(each, each.pnl) for each in trades if each.pnl is not None]
    won, lost = sum((pnl for _, pnl in closed if pnl > 0), ZERO), sum((pnl for _, pnl in closed if pnl < 0), ZERO)
    return Performance.of(
        **curve_figures(start, curve),
        trades=len(closed),
        win_rate_pct=sum(pnl > 0 for _, pnl in closed) / len(closed) * 100 if closed else None,
        profit_factor=float(won / -lost) if lost else None,
        pnl=won + lost,
        by_entry_card=_tallies([(each.entry_rule or "(adopted)", pnl) for each, pnl in closed]),
        by_exit_rule=_tallies([(each.rule, pnl) for each, pnl in closed]),
    )


def book_results(home: Home, name: str) -> tuple[list[TradeView], float, list[Point]]:
    """The trades, starting equity and each day's end. Days compound their own results, so deposits do not count."""
    events, book = book_events(home, name, Event.TRADE_CLOSED, Event.DAY_CLOSED), home.store.read(book_document(name))
    closes = (event["data"] for event in events if event["event"] == Event.DAY_CLOSED)
    days = [
        (date.fromisoformat(each["date"]), float(each["equity"]), float(each["cash"]), float(each["pnl"]))
        for each in closes
    ]
    if book.marks.synced_at:
        days.append((book.day.date, float(book.equity), float(book.cash_after_fills), float(book.day_pnl)))
    days = [(day, equity, cash, pnl) for day, equity, cash, pnl in days if equity > max(pnl, 0)]
    start = value = days[0][1] - days[0][3] if days else 0.0
    curve = []
    for day, equity, cash, pnl in days:
        value *= equity / (equity - pnl)
        curve.append(Point(day, value, value * (1 - cash / equity)))
    return trades_in(events), start, curve


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    cell = "".join(letter if letter.isprintable() else " " for letter in cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def trades_csv(trades: Iterable[TradeView]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_COLUMNS, "cost", "proceeds"])
    for trade in trades:
        row = trade.model_dump(mode="json")
        cells = [_as_text(row[name] or "") if name in _TEXT_COLUMNS else row[name] for name in _COLUMNS]
        totals = [price and cents(trade.shares * price) for price in (trade.entry_price, trade.exit_price)]
        writer.writerow(cells + totals)
    return text.getvalue()
