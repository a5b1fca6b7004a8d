"""Prices into the book: which quotes count, each position's peak, and the day's gain or loss."""

from cortex_cli.domain.book import Day
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.money import dollars
from cortex_cli.domain.times import duration, wall_clock
from cortex_cli.engine.context import BookTransaction


def usable_quote(tx: BookTransaction, quotes: Quotes, symbol: str) -> Quote | NoQuote:
    quote = quotes.get(symbol) or NoQuote("no quote")
    if isinstance(quote, NoQuote):
        return quote
    age, age_max = tx.now - quote.as_of, tx.profile.quote_age_max
    if age > age_max:
        return NoQuote(
            f"the quote is stale: {duration(age)} old ({age.total_seconds():.0f} s, from {wall_clock(quote.as_of)}), "
            f"and maxQuoteAgeSeconds is {age_max.total_seconds():.0f}"
        )
    if -age > age_max:
        return NoQuote(f"the quote is dated {duration(age)} in the future; check the clock and the time zone")
    if not tx.engine.in_hours(quote.as_of):
        return NoQuote(f"the last price is from outside the session ({wall_clock(quote.as_of)})")
    return quote


def today(tx: BookTransaction) -> Day:
    """The current day's record, closing the last one if the date has moved on."""
    book, date, calendar = tx.book, trading_date(tx.now), tx.profile.calendar
    if book.day and book.day.date == date:
        return book.day
    if book.day and calendar.session(book.day.date):
        tx.record(
            Event.DAY_CLOSED, date=book.day.date, equity=book.equity, cash=book.cash_after_fills, pnl=book.day_pnl
        )
    eve = calendar.previous_trading_day(date)
    for position in book.positions.values():
        is_recent = position.priced_at is not None and trading_date(position.priced_at) >= eve
        position.day_base = position.price if is_recent else None
        position.atr = None
    book.day = Day(date)
    return book.day


def mark(tx: BookTransaction, quotes: Quotes) -> None:
    if not tx.engine.in_hours(tx.now):
        return
    for symbol, position in tx.book.positions.items():
        quote = usable_quote(tx, quotes, symbol)
        if isinstance(quote, NoQuote):
            continue
        position.price, position.priced_at = quote
        if position.day_base is None:
            position.day_base = quote.price
        if position.shares and (position.peak is None or quote.price > position.peak):
            position.peak = quote.price
            tx.record(Event.PEAK_RAISED, symbol=symbol, peak=quote.price)


def check_daily_loss(tx: BookTransaction) -> None:
    limit, day = tx.profile.caps.max_daily_loss, today(tx)
    if limit is None or day.halting_loss is not None:
        return
    loss = -tx.book.day_pnl
    if loss >= limit:
        day.halting_loss = loss
        reason = f"the daily loss of {dollars(loss)} reached maxDailyLoss of {dollars(limit)}"
        tx.record(Event.HALTED, scope="day", reason=reason, limit=limit, actual=loss)
