"""Bullish signals that must buy nothing, and buys that wait on a signal which its source has taken back."""

from collections.abc import Iterator
from datetime import datetime

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.covers import why_only_a_cover
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import Order, Proposal
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine import proposals
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import INTAKE
from cortex_cli.engine.ports import Skip

Turns = dict[tuple[str, str], Signal]
"""The newest bearish signal, by symbol and source."""


def sift(signals: list[Signal]) -> tuple[list[Signal], list[Skip]]:
    """One symbol's signals that stay, and why each other one goes: it is a cover, or older than a bearish one."""
    bearish, kept, skips = Direction.BEARISH, [], []
    turns = _newest([each for each in signals if each.direction is bearish])
    for signal in signals:
        if signal.direction is bearish:
            kept.append(signal)
        elif sign := why_only_a_cover(signal):
            message = f"{sign}, so this buy from {signal.source} only covers a short, or ends or keeps a trade"
            skips.append(Skip(signal.symbol, "not_an_entry", message))
        elif turns and (turn := turns.get((signal.symbol, signal.source))) and turn.timestamp > signal.timestamp:
            skips.append(Skip(signal.symbol, "withdrawn", _why_withdrawn(turn)))
        else:
            kept.append(signal)
    return kept, skips


def _newest(signals: list[Signal]) -> Turns:
    return {(each.symbol, each.source): each for each in sorted(signals, key=lambda each: each.timestamp)}


def _waiting_buys(book: Book) -> Iterator[tuple[Proposal, Order | None]]:
    """Each buy that is proposed or working, with its order if it has one. A planned one needs its signal anyway."""
    yield from ((each, None) for each in book.proposals.values() if each.action is Action.BUY)
    yield from ((each.proposal, each) for each in book.orders.values() if each.is_open and each.action is Action.BUY)


def _why_withdrawn(turn: Signal) -> str:
    return f"{turn.source} turned bearish on it at {wall_clock(turn.timestamp)}"


def withdraw_buys(engine: Engine, bearish: list[Signal]) -> None:
    """End the proposals, and mark the orders for the gate to cancel. Doing it twice changes nothing."""
    turns, spent = _newest(bearish), engine.store.read(INTAKE).spent
    if not any(_turn_against(proposal, turns, spent) for proposal, _ in _waiting_buys(engine.peek())):
        return
    with engine.transaction() as tx:
        for proposal, order in list(_waiting_buys(tx.book)):
            if not (turn := _turn_against(proposal, turns, spent)):
                continue
            if order is None:
                proposals.end(tx, proposal, ProposalWithdrawn, _why_withdrawn(turn))
            elif order.client_id not in tx.book.marks.withdrawn:
                tx.book.marks.withdrawn.append(order.client_id)
                message = f"{_why_withdrawn(turn)}, so what is unfilled of order {order.id} is cancelled"
                tx.record(Event.ENTRY_SKIPPED, symbol=order.symbol, reason="withdrawn", message=message)


def _turn_against(buy: Proposal, turns: Turns, spent: dict[str, dict[str, datetime]]) -> Signal | None:
    """A bearish signal that is strictly newer than one behind the buy. If that one's time is unknown, any counts."""
    for source in buy.intent.sources:
        if turn := turns.get((buy.symbol, source)):
            asked_at = spent.get(buy.symbol, {}).get(source)
            if asked_at is None or turn.timestamp > asked_at:
                return turn
    return None
