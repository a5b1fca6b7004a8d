"""Prices into the book: which quotes count, each position's peak, and the day's gain or loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal

from cortex_cli.domain.book import Book, Day
from cortex_cli.domain.book_events.account import DayBasesSet, DayOpened, Halted, Resumed
from cortex_cli.domain.book_events.positions import PeakRaised
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.marks import Mark
from cortex_cli.domain.money import ZERO, dollars
from cortex_cli.domain.times import duration, wall_clock
from cortex_cli.engine.brakes import carry_drawdown
from cortex_cli.engine.context import BookTransaction, Engine

_COUNT_KEPT = timedelta(hours=1)
"""After a position has gone, so that the sale that ended it is not taken for one of the next."""
_CANCEL_LANDS_WITHIN = timedelta(minutes=2)
_PAST_ORDERS_KEPT = timedelta(days=2)


def usable_quote(engine: Engine, now: datetime, quotes: Quotes, symbol: str) -> Quote | NoQuote:
    """The symbol's quote if it is fresh and from the session, or else why it cannot be used."""
    quote = quotes.get(symbol) or NoQuote("no quote")
    if isinstance(quote, NoQuote):
        return quote
    age, age_max = now - quote.as_of, engine.profile.quote_age_max
    if age > age_max:
        return NoQuote(
            f"the quote is stale: {duration(age)} old ({age.total_seconds():.0f} s, from {wall_clock(quote.as_of)}), "
            f"and maxQuoteAgeSeconds is {age_max.total_seconds():.0f}"
        )
    if -age > age_max:
        return NoQuote(f"the quote is dated {duration(age)} in the future; check the clock and the time zone")
    if not engine.in_hours(quote.as_of):
        return NoQuote(f"the last price is from outside the session ({wall_clock(quote.as_of)})")
    return quote


def today(tx: BookTransaction) -> Day:
    """The current day's record, closing the last one if the date has moved on."""
    book = tx.book
    if book.day_at(tx.now) is book.day:
        return book.day
    day = trading_date(tx.now)
    has_prices = not tx.engine.focus  # With one, most of them are old.
    if has_prices and day > book.day.date and book.day.date.year > 1 and tx.profile.calendar.session(book.day.date):
        tx.record(
            Event.DAY_CLOSED, date=book.day.date, equity=book.equity, cash=book.cash_after_fills, pnl=book.day_pnl
        )
    bases, listed_at = _last_closes(tx, day) if _counts_the_day(tx.engine) else {}, book.marks.listed_at
    pnl, ended = book.day_pnl if book.brakes.drawdown else ZERO, book.day
    tx.apply(DayOpened(date=day, bases=bases, past_since=listed_at and listed_at - _PAST_ORDERS_KEPT))
    carry_drawdown(tx, pnl, ended.bases)
    return book.day


def _counts_the_day(engine: Engine) -> bool:
    """A replay needs the day's result only for a loss cap or a payout."""
    return engine.focus is None or engine.focus.reads_back or engine.actions is not None


def _last_closes(tx: BookTransaction, day: date) -> dict[str, Decimal]:
    eve, prices, held = tx.profile.calendar.previous_trading_day(day), tx.book.marks.prices, tx.engine.priced(tx.book)
    return {symbol: mark.price for symbol in held if (mark := prices.get(symbol)) and trading_date(mark.at) >= eve}


def _drop_outdated(book: Book, now: datetime) -> None:
    """The marks of positions and orders that have gone."""
    marks, orders = book.marks, book.orders
    marks.keep_only(book.positions)
    if counted := marks.counted_at.items():
        marks.counted_at = {key: at for key, at in counted if key in book.positions or now - at < _COUNT_KEPT}
    if any(
        (marks.senders, marks.resent_at, marks.withdrawn, marks.repeated, marks.unseen_requests, marks.cancels_asked)
    ):
        marks.resent_at = {client_id: at for client_id, at in marks.resent_at.items() if client_id in orders}
        marks.senders = {client_id: sender for client_id, sender in marks.senders.items() if client_id in orders}
        marks.withdrawn = [client_id for client_id in marks.withdrawn if client_id in orders]
        marks.unseen_requests = [client_id for client_id in marks.unseen_requests if client_id in orders]
        marks.repeated = [order.id for order in orders.values() if order.id in marks.repeated]
        asked = marks.cancels_asked.items()
        marks.cancels_asked = {key: at for key, at in asked if key in orders and now - at < _CANCEL_LANDS_WITHIN}


def mark(tx: BookTransaction, quotes: Quotes) -> None:
    """Take each position's price from `quotes`, which holds only usable ones, and raise its peak."""
    book, marks = tx.book, tx.book.marks
    _drop_outdated(book, tx.now)
    bases: dict[str, Decimal] = {}
    counts_the_day = _counts_the_day(tx.engine)
    for symbol, quote in quotes.items():
        if isinstance(quote, Quote) and (position := book.positions.get(symbol)):
            marks.prices[symbol] = Mark(quote.price, quote.as_of)
            if counts_the_day and symbol not in book.day.bases:
                bases[symbol] = quote.price
            if position.lots and (position.peak is None or quote.price > position.peak):
                tx.apply(PeakRaised(symbol=symbol, peak=quote.price))
    if bases:
        tx.apply(DayBasesSet(bases=bases))


@contextmanager
def correcting_the_day(tx: BookTransaction) -> Iterator[None]:
    """Around the booking of a corporate action: lift a daily-loss halt that only its false fall had caused."""
    halting_loss, limit, before = tx.book.day.halting_loss, tx.profile.caps.max_daily_loss, tx.book.day_pnl
    yield
    explained = tx.book.day_pnl - before
    if halting_loss and limit and explained > 0 and max(halting_loss, -before) - explained < limit:
        tx.apply(Resumed(scope="day", reason="a corporate action explains the daily loss"))


def check_daily_loss(tx: BookTransaction) -> None:
    limit = tx.profile.caps.max_daily_loss
    if limit is not None and today(tx).halting_loss is None and (loss := -tx.book.day_pnl) >= limit:
        reason = f"the daily loss of {dollars(loss)} reached maxDailyLoss of {dollars(limit)}"
        tx.apply(Halted(scope="day", reason=reason, limit=limit, actual=loss))
