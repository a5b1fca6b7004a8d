"""The real book's closed trades, and its summary figures."""

from cortex_cli.capabilities.base import Input, Output
from cortex_cli.capabilities.home import Home
from cortex_cli.capabilities.performance import Performance, book_curve, performance
from cortex_cli.capabilities.settings import in_force
from cortex_cli.capabilities.views import TradeView, book_events, trades_in
from cortex_cli.domain.events import Event
from cortex_cli.engine.documents import book_document


class Trades(Output):
    trades: list[TradeView]
    summary: Performance


def trades(home: Home, args: Input) -> Trades:
    """List closed trades, oldest first, with the same summary figures as a replay."""
    name = in_force(home).book
    events = book_events(home, name, Event.TRADE_CLOSED, Event.DAY_CLOSED)
    closed = trades_in(events)
    return Trades(trades=closed, summary=performance(*book_curve(events, home.store.read(book_document(name))), closed))
