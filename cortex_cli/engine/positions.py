"""Putting shares under the exit rules, and closing trades."""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.book_events.positions import PositionAdopted, TradeClosed
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.position import Position
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction

_ALERTS_OF_A_POSITION = (
    *(AlertKind.UNPROTECTED, AlertKind.NO_ATR, AlertKind.BROKER_STOP, AlertKind.SELL_WHEN),
    *(AlertKind.SALE_WAITING, AlertKind.SALE_FAILED, AlertKind.DISPUTED, AlertKind.RESERVED),
)


def adopt(tx: BookTransaction, symbol: str, shares: Decimal, since: datetime) -> None:
    """Put the owner's shares under the exit rules, at the broker's cost."""
    position, cost = tx.book.positions.get(symbol), tx.book.marks.broker_costs.get(symbol)
    total, peak = shares, cost
    if position and position.lots:
        total, cost, peak, since = shares + position.shares, cost or position.cost, position.peak, position.opened_at
    tx.apply(
        PositionAdopted(symbol=symbol, shares=shares, position_shares=total, cost=cost, peak=peak, opened_at=since)
    )


def close_trade(
    tx: BookTransaction,
    position: Position,
    shares: Decimal,
    price: Decimal | None,
    fees: Decimal = ZERO,
    *,
    rule: str = "external",
    order_id: str | None = None,
) -> None:
    """Book the end of managed shares. Without an order they were sold elsewhere, or taken by a corporate action."""
    symbol, fees = position.symbol, fees + position.after_selling(shares)[1]
    tx.apply(
        TradeClosed(
            symbol=symbol,
            shares=shares,
            entry_at=position.opened_at,
            entry_price=position.cost,
            exit_at=tx.now,
            exit_price=price,
            rule=rule,
            entry_rule=position.entry_rule,
            pnl=tidy(shares * (price - position.cost) - fees) if price is not None and position.cost else None,
            fees=fees,
            order_id=order_id,
            strategy=position.strategy,
            last_price=None if price is not None else tx.book.marks.price(symbol),
        )
    )
    if position.lots:
        return
    waiting = tx.book.proposals.get(symbol)
    if waiting and waiting.action is Action.SELL:
        proposals.end(tx, waiting, ProposalWithdrawn, "the position is closed")
    clear_alerts(tx, symbol)
    tx.start_cooldown(Cooldown.REENTRY, symbol, tx.profile.entry.reentry_cooldown_minutes)


def clear_alerts(tx: BookTransaction, symbol: str) -> None:
    for kind in _ALERTS_OF_A_POSITION if tx.book.alerts else ():
        tx.clear_alert(kind, symbol)
    tx.book.marks.faults.pop(symbol, None)
