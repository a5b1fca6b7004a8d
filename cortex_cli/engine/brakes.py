"""The account brakes: entries halt after a fall from the peak, and pause after a run of stop-outs."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.account import Halted
from cortex_cli.domain.book_events.brakes import DrawdownSet, StopCounted
from cortex_cli.domain.brakes import Brake, Drawdown
from cortex_cli.domain.money import ONE, ZERO, cents, dollars, percent_change, plain, tidy
from cortex_cli.domain.position import Position
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine.context import BookTransaction, minutes

_TRANSFER_MIN = ONE
"""A smaller change in equity that trading does not explain is taken for rounding."""


def equity_peak(book: Book) -> Decimal | None:
    """The peak, while the drawdown is measured. Today's is in the marks, so that a rising price adds no event."""
    drawdown = book.brakes.drawdown
    return max(drawdown.peak, book.marks.equity_peak) if drawdown else None


def drawdown_pct(book: Book) -> Decimal | None:
    drawdown, peak = book.brakes.drawdown, equity_peak(book)
    return max(ZERO, -percent_change(peak, drawdown.capital + book.day_pnl)) if drawdown and peak else None


def _set(tx: BookTransaction, drawdown: Drawdown | None) -> None:
    tx.apply(DrawdownSet(drawdown=drawdown))
    tx.book.marks.equity_peak = ZERO


def _unpriced_today(book: Book, earlier: dict[str, Decimal]) -> dict[str, Decimal]:
    last = earlier | {symbol: mark.price for symbol, mark in book.marks.prices.items()}
    return {symbol: last[symbol] for symbol in book.positions if symbol in last and symbol not in book.day.bases}


def restart_peak(tx: BookTransaction) -> None:
    """Measure from the equity as last seen, or from the next tick's if that is not known."""
    book, equity = tx.book, tidy(tx.book.equity)
    if book.marks.synced_at and equity > 0:
        _set(tx, Drawdown(equity, tidy(equity - book.day_pnl), _unpriced_today(book, {})))
    elif book.brakes.drawdown:
        _set(tx, None)


def carry_drawdown(tx: BookTransaction, pnl: Decimal, bases: dict[str, Decimal]) -> None:
    """Bring the measure into the day that has just opened. `pnl` and `bases` are those of the day before."""
    book = tx.book
    if (drawdown := book.brakes.drawdown) and (peak := equity_peak(book)):
        capital = tidy(drawdown.capital + pnl - book.day_pnl)
        if (carried := Drawdown(peak, capital, _unpriced_today(book, drawdown.last_prices | bases))) != drawdown:
            _set(tx, carried)


def check_drawdown(tx: BookTransaction) -> None:
    book, limit, drawdown = tx.book, tx.profile.caps.max_drawdown_pct, tx.book.brakes.drawdown
    if limit is None:
        if drawdown:
            _set(tx, None)
        return
    if drawdown is None:
        restart_peak(tx)
        return
    pnl, equity = book.day_pnl, book.equity
    traded = tidy(drawdown.capital + pnl)
    peak = book.marks.equity_peak = max(drawdown.peak, book.marks.equity_peak, traded)
    if abs(equity - traded) >= _TRANSFER_MIN and min(equity, traded) > 0:
        # Money or shares came or went. The peak moves in proportion, which leaves the percentage as it was.
        peak = tidy(peak * equity / traded)
        _set(tx, replace(drawdown, peak=peak, capital=tidy(equity - pnl)))
    if (fall := tidy(drawdown_pct(book) or ZERO)) >= limit and Brake.DRAWDOWN not in book.brakes.halts:
        reason = (
            f"equity fell {plain(cents(fall))}% from its peak of {dollars(peak)}, which reached maxDrawdownPct of "
            f"{plain(limit)}; `cortex resume` lifts the halt and restarts the peak"
        )
        tx.apply(Halted(scope="entries", brake=Brake.DRAWDOWN, reason=reason, limit=limit, actual=cents(fall)))


def count_stop_out(tx: BookTransaction, position: Position, sold_at: datetime) -> None:
    """`sold_at` is the broker's time, since a resting stop may have filled long before this tick."""
    cap, brakes = tx.profile.caps.max_stops, tx.book.brakes
    if cap is None or position.stop_counted:
        return
    since = max([sold_at, *brakes.stop_outs]) - minutes(cap.within_minutes)
    tx.apply(StopCounted(symbol=position.symbol, sold_at=sold_at, since=since))
    count, until = len(brakes.stop_outs), brakes.stop_outs[-1] + minutes(cap.pause_minutes)
    earlier = brakes.halts.get(Brake.STOPS)
    if count >= cap.count and until > max(tx.now, (earlier and earlier.until) or tx.now):
        reason = (
            f"{count} stop-out(s) within {plain(cap.within_minutes)} minutes reached maxStops of {cap.count}; "
            f"entries resume at {wall_clock(until)}"
        )
        limit, actual = Decimal(cap.count), Decimal(count)
        tx.apply(Halted(scope="entries", brake=Brake.STOPS, reason=reason, limit=limit, actual=actual, until=until))
