"""The only code that adds shares to a position or takes them away."""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import Position
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import Action, Order, ProposalStatus
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import today

EXTERNAL = "external"


def position_in(tx: BookTransaction, symbol: str) -> Position:
    if symbol not in tx.book.positions:
        tx.book.positions[symbol] = Position(symbol, tx.now, tx.now)
    return tx.book.positions[symbol]


def _blend(shares: Decimal, price: Decimal | None, more_shares: Decimal, more_price: Decimal) -> Decimal:
    if not shares or price is None:
        return more_price
    return tidy((shares * price + more_shares * more_price) / (shares + more_shares))


def add_bought(tx: BookTransaction, order: Order, shares: Decimal, price: Decimal, fees: Decimal) -> None:
    position, proposal = position_in(tx, order.symbol), order.proposal
    position.booked_at = min(position.booked_at, order.created_at)
    if not position.shares:
        position.opened_at, position.entry_rule, position.sources = tx.now, proposal.rule, proposal.sources
        position.plan = proposal.plan
        # Nothing held is ever bought, so shares that were taken for yours are this fill, reported late.
        position.external_shares = max(ZERO, position.external_shares - shares)
    position.day_base = _blend(position.total_shares, position.day_base, shares, price)
    position.cost = _blend(position.shares, position.cost, shares, price)
    position.peak = max(position.peak or ZERO, position.cost)
    position.shares += shares
    position.unbooked_fees += fees
    if position.price is None:
        position.price, position.priced_at = price, tx.now
    today(tx).realized -= fees


def adopt(tx: BookTransaction, position: Position, since: datetime) -> None:
    """Put the external shares under the exit rules."""
    adopted = position.external_shares
    position.shares, position.external_shares = position.total_shares, ZERO
    position.cost = position.broker_cost or position.cost
    if position.shares == adopted:
        position.opened_at, position.peak = since, position.cost
    tx.book.revision += 1
    tx.record(
        Event.POSITION_ADOPTED,
        symbol=position.symbol,
        shares=adopted,
        position_shares=position.shares,
        cost=position.cost,
        peak=position.peak,
        opened_at=position.opened_at,
    )


def set_external(tx: BookTransaction, position: Position, shares: Decimal) -> None:
    """Your own trades happen at prices that are not known here, so they leave the day's result as it is."""
    change = shares - position.external_shares
    if position.price is not None and position.day_base is not None:
        today(tx).realized -= change * (position.price - position.day_base)
    position.external_shares = shares
    if not position.total_shares:
        del tx.book.positions[position.symbol]


def remove_sold(
    tx: BookTransaction, position: Position, shares: Decimal, price: Decimal | None, fees: Decimal, order: Order | None
) -> None:
    """Without an order the shares were sold elsewhere, at a price that stays unknown."""
    entry_fees = tidy(position.unbooked_fees * shares / position.shares) if position.unbooked_fees else ZERO
    position.unbooked_fees -= entry_fees
    position.shares -= shares
    last = price or position.price
    gain_today = shares * (last - position.day_base) if last and position.day_base else ZERO
    today(tx).realized += gain_today - fees
    tx.record(
        Event.TRADE_CLOSED,
        symbol=position.symbol,
        shares=shares,
        entry_at=position.opened_at,
        entry_price=position.cost,
        exit_at=tx.now,
        exit_price=price,
        rule=order.proposal.rule if order else EXTERNAL,
        entry_rule=position.entry_rule,
        pnl=tidy(shares * (price - position.cost) - fees - entry_fees) if price and position.cost else None,
        fees=fees + entry_fees,
        order_id=order.id if order else None,
    )
    if not position.shares:
        _close(tx, position)


def _close(tx: BookTransaction, position: Position) -> None:
    book, symbol = tx.book, position.symbol
    del book.positions[symbol]
    if position.external_shares:
        yours = position_in(tx, symbol)
        yours.external_shares, yours.broker_cost = position.external_shares, position.broker_cost
        yours.price, yours.priced_at, yours.day_base = position.price, position.priced_at, position.day_base
    waiting = book.proposals.get(symbol)
    if waiting and waiting.action is Action.SELL:
        proposals.end(tx, waiting, ProposalStatus.WITHDRAWN, "the position is closed")
    for kind in ("unprotected", "no_atr", "sale_waiting", "sale_failed", "broker_stop"):
        tx.clear_alert(kind, symbol)
    for kind in ("stop", "exit", "broker_stop"):
        book.cooldowns.pop(f"{kind}:{symbol}", None)
    tx.start_cooldown("reentry", symbol, tx.profile.entry.reentry_cooldown_minutes)
