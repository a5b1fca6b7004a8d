"""Events of the account brakes."""

from copy import deepcopy
from datetime import datetime

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.brakes import Drawdown
from cortex_cli.domain.events import Event


class DrawdownSet(BookEvent, event=Event.DRAWDOWN_SET):
    """The measure starts, passes to a new day, follows a deposit or a withdrawal, or ends with its cap."""

    drawdown: Drawdown | None

    def apply_to(self, book: Book, at: datetime) -> None:
        book.brakes.drawdown = deepcopy(self.drawdown)


class StopCounted(BookEvent, event=Event.STOP_COUNTED):
    """A position's first sale at a stop. Stop-outs from before `since` no longer count."""

    symbol: str
    sold_at: datetime
    since: datetime

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].stop_counted = True
        book.brakes.stop_outs = sorted(each for each in (*book.brakes.stop_outs, self.sold_at) if each >= self.since)
