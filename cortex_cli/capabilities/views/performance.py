"""The public shape of summary figures, and those of the real book."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

from cortex_cli.capabilities.base import Data
from cortex_cli.capabilities.views.records import Logged, TradeView
from cortex_cli.domain.book import Book
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import Amount, cents
from cortex_cli.replay.figures import Closed, Point, figures

Figure = Annotated[Amount | None, BeforeValidator(lambda value: f"{value:.4f}" if isinstance(value, float) else value)]
Dollars = Annotated[Amount, BeforeValidator(lambda value: cents(Decimal(str(value))))]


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


def performance(start: float, curve: Sequence[Point], trades: Iterable[TradeView]) -> Performance:
    """Trades with no known result are left out."""
    closed = [Closed(each.entry_rule or "(adopted)", each.rule, each.pnl) for each in trades if each.pnl is not None]
    return Performance.model_validate(asdict(figures(start, curve, closed)))


def book_curve(events: Iterable[Logged], book: Book) -> tuple[float, list[Point]]:
    """The starting equity and each day's end. Days are compounded from their own results, so deposits do not count."""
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
    return start, curve
