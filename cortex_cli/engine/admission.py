"""Polled rows into the signal window: each identity once, and only while it is fresh."""

from datetime import datetime
from typing import Any

from cortex_cli.domain.book import AlertKind
from cortex_cli.domain.book_events.positions import SourceTurned
from cortex_cli.domain.events import Event
from cortex_cli.domain.signals import Direction, Intake, Signal
from cortex_cli.engine.context import BookTransaction, minutes
from cortex_cli.engine.documents import seen_document
from cortex_cli.engine.ports import BadRow, Poll
from cortex_cli.profile.schema import Profile


def age_minutes(profile: Profile, now: datetime, signal: Signal) -> float:
    if profile.signal_ttl_clock == "market":
        return profile.calendar.open_time_between(signal.timestamp, now).total_seconds() / 60
    return (now - signal.timestamp).total_seconds() / 60


def fresh_since(profile: Profile, now: datetime) -> datetime:
    ttl = minutes(profile.signal_ttl_minutes)
    return profile.calendar.rewind(now, ttl) if profile.signal_ttl_clock == "market" else now - ttl


def admit(tx: BookTransaction, intake: Intake, polls: dict[str, Poll]) -> None:
    cutoff = fresh_since(tx.profile, tx.now)
    _age_window(tx, intake, cutoff, polls)
    intake.cursors = {name: poll.cursor for name, poll in polls.items()}
    for name, poll in polls.items():
        for row in _new_rows(tx, name, poll, cutoff) if poll.batches else ():
            if isinstance(row, BadRow):
                tx.record(Event.SIGNAL_INVALID, source=name, message=row.message)
                tx.engine.degrade(row.message)
            elif row.timestamp < cutoff:
                tx.record(Event.SIGNAL_EXPIRED, **_describe(row), on_arrival=True)
                _follow_source(tx, row, is_fresh=False)
            else:
                _receive(tx, intake, row)
        for failure in poll.failures:
            tx.engine.degrade(f"source {name}: {failure}")
        if poll.failures:
            tx.alert(AlertKind.SOURCE, name, f"source {name}: {'; '.join(poll.failures)}")
        else:
            tx.clear_alert(AlertKind.SOURCE, name)
    for alert in list(tx.book.alerts.values()):
        if alert.kind is AlertKind.SOURCE and alert.subject not in polls:
            tx.clear_alert(alert.kind, alert.subject)


def _describe(signal: Signal) -> dict[str, Any]:
    return {
        "symbol": signal.symbol,
        "source": signal.source,
        "signal_id": signal.id,
        "direction": signal.direction,
        "timestamp": signal.timestamp,
        "type": signal.type,
        "strength": signal.strength,
        "confidence": signal.confidence,
        "fields": signal.fields,
    }


def _age_window(tx: BookTransaction, intake: Intake, cutoff: datetime, polls: dict[str, Poll]) -> None:
    """Signals leave when they grow old, and when their source is taken out of the profile."""
    for symbol, signals in list(intake.window.items()):
        fresh = []
        for signal in signals:
            if signal.timestamp >= cutoff and signal.source in polls:
                fresh.append(signal)
            else:
                tx.record(Event.SIGNAL_EXPIRED, symbol=symbol, source=signal.source, signal_id=signal.id)
        keep(intake, symbol, fresh)


def keep(intake: Intake, symbol: str, signals: list[Signal]) -> None:
    if signals:
        intake.window[symbol] = signals
    else:
        intake.window.pop(symbol, None)
        intake.skips.pop(symbol, None)


def _new_rows(tx: BookTransaction, source: str, poll: Poll, cutoff: datetime) -> list[Signal | BadRow]:
    """An identity is remembered while it is listed, and after that for as long as its signal could be fresh."""
    seen, now = tx.documents.edit(seen_document(source)), tx.now
    listed = {identity for batch in seen.present.values() for identity in batch}
    forget_before = min(cutoff, now - minutes(tx.profile.dedupe_window_minutes))
    gone = {identity: since for identity, since in seen.gone.items() if since >= forget_before}
    known, new = listed | gone.keys(), []
    for batch, rows in poll.batches.items():
        due = [row for row in rows or () if isinstance(row, BadRow) or row.timestamp <= now]
        for row in due:
            if row.id not in known:
                known.add(row.id)
                new.append(row)
        seen.present[batch] = [row.id for row in due]
        if not due:
            del seen.present[batch]
    still_listed = {identity for batch in seen.present.values() for identity in batch}
    gone |= dict.fromkeys(sorted(listed - still_listed), now)
    seen.gone = {identity: since for identity, since in gone.items() if identity not in still_listed}
    was_lost, seen.lost = seen.lost, False
    return [] if was_lost else new


def _receive(tx: BookTransaction, intake: Intake, signal: Signal) -> None:
    tx.record(Event.SIGNAL_RECEIVED, **_describe(signal))
    intake.window.setdefault(signal.symbol, []).append(signal)
    intake.skips.pop(signal.symbol, None)
    _follow_source(tx, signal, is_fresh=True)


def _follow_source(tx: BookTransaction, signal: Signal, *, is_fresh: bool) -> None:
    """A turn since the entry counts however old it is, or one made overnight would never be followed."""
    position = tx.book.positions.get(signal.symbol)
    if position and signal.direction is Direction.BEARISH and signal.source in position.sources:
        counts = tx.profile.exit.follow_source_exits and (is_fresh or signal.timestamp >= position.booked_at)
        if counts and not position.source_turned:
            tx.apply(SourceTurned(symbol=signal.symbol, source=signal.source))
