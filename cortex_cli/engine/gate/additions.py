"""Buys of shares that `exit.brokerStop` covers. No stop can rest beside an open buy, so none is left resting."""

from datetime import timedelta

from cortex_cli.domain.book_events.proposals import ProposalHeld
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import MARKET
from cortex_cli.domain.orders import Order, OrderStatus, Proposal
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.gate.resting import wanted_level

_MARKET_BUY_FILLS_WITHIN = timedelta(minutes=1)


def _is_covered(gate: GatePass, symbol: str) -> bool:
    return wanted_level(gate, gate.tx.book.positions.get(symbol)) is not None


def awaits_its_limit(gate: GatePass, buy: Proposal) -> bool:
    terms, price = buy.intent.terms, gate.price(buy.symbol)
    return terms != MARKET and _is_covered(gate, buy.symbol) and not (price and terms.are_met(buy.action, price))


def hold(gate: GatePass, buy: Proposal) -> None:
    """Keep it in the book for as long as the day order would have rested."""
    tx = gate.tx
    session = tx.profile.calendar.session(trading_date(tx.now))
    until = session.closes if session and tx.now < session.closes else buy.expires_at
    tx.apply(ProposalHeld.about(buy, limit_price=buy.intent.terms.limit_price, expires_at=until))
    gate.commitments.reserve(buy, buy.intent.terms.price or buy.reference_price)


def is_void(gate: GatePass, buy: Proposal) -> bool:
    """Whether a held buy's position has closed, or a corporate action has outdated its limit."""
    position = gate.tx.book.positions.get(buy.symbol)
    return not (position and position.lots) or position.was_adjusted_after(buy.created_at)


def keeps_a_stop_away(gate: GatePass, buy: Order) -> bool:
    """Whether this working buy has had its time to fill, while shares go uncovered for it.

    A first buy at the market has until it expires: it took no stop away, and cutting it short would change its size.
    """
    if buy.status is not OrderStatus.WORKING or not _is_covered(gate, buy.symbol):
        return False
    is_addition = gate.tx.book.positions[buy.symbol].shares > buy.filled_shares
    has_stalled = gate.tx.now - buy.created_at >= _MARKET_BUY_FILLS_WITHIN
    return buy.proposal.intent.terms != MARKET or (is_addition and has_stalled)
