"""The real book's closed trades, and its summary figures."""

from pydantic import Field

from cortex_cli.app.home import Home
from cortex_cli.app.settings import active_profile
from cortex_cli.capabilities.views.paging import Page, PageInput
from cortex_cli.capabilities.views.performance import Performance, book_curve, performance
from cortex_cli.capabilities.views.records import TradeView, book_events, trades_in
from cortex_cli.capabilities.views.trades_csv import trades_csv
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.engine.documents import book_document


class TradesInput(PageInput):
    year: int | None = Field(None, description="Only the trades and days of this year, by New York dates.")
    csv: bool = Field(False, description="Print the trades as CSV.")


class Trades(Page):
    trades: list[TradeView]
    summary: Performance
    csv: str | None = None


def trades(home: Home, args: TradesInput) -> Trades:
    """List closed trades, oldest first, with the same summary figures as a replay."""
    name = active_profile(home).book
    events = book_events(home, name, Event.TRADE_CLOSED, Event.DAY_CLOSED)
    closed = [each for each in trades_in(events) if args.year in (None, trading_date(each.exit_at).year)]
    start, curve = book_curve(events, home.store.read(book_document(name)))
    if args.year:
        start = next((point.equity for point in reversed(curve) if point.day.year < args.year), start)
        curve = [point for point in curve if point.day.year == args.year]
    return Trades(
        trades=args.cut(closed),
        total=len(closed),
        next_offset=args.next_offset(len(closed)),
        summary=performance(start, curve, closed),
        csv=trades_csv(args.cut(closed)) if args.csv else None,
    )
