"""Putting shares under the exit rules, and closing trades."""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.book_events.positions import PositionAdopted, TradeClosed
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import tidy
from cortex_cli.domain.orders import Order
from cortex_cli.domain.position import Position
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction

EXTERNAL = "external"
_ALERTS_OF_A_POSITION = (
    *(AlertKind.UNPROTECTED, AlertKind.NO_ATR, AlertKind.BROKER_STOP),
    *(AlertKind.SALE_WAITING, AlertKind.SALE_FAILED),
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
    tx: BookTransaction, position: Position, shares: Decimal, price: Decimal | None, fees: Decimal, order: Order | None
) -> None:
    """Book the sale of managed shares. Without an order they were sold elsewhere."""
    symbol, fees = position.symbol, fees + position.after_selling(shares)[1]
    tx.apply(
        TradeClosed(
            symbol=symbol,
            shares=shares,
            entry_at=position.opened_at,
            entry_price=position.cost,
            exit_at=tx.now,
            exit_price=price,
            rule=order.proposal.rule if order else EXTERNAL,
            entry_rule=position.entry_rule,
            pnl=tidy(shares * (price - position.cost) - fees) if price and position.cost else None,
            fees=fees,
            order_id=order.id if order else None,
            last_price=None if price else tx.book.marks.price(symbol),
        )
    )
    if position.lots:
        return
    waiting = tx.book.proposals.get(symbol)
    if waiting and waiting.action is Action.SELL:
        proposals.end(tx, waiting, ProposalWithdrawn, "the position is closed")
    for kind in _ALERTS_OF_A_POSITION:
        tx.clear_alert(kind, symbol)
    tx.book.marks.faults.pop(symbol, None)
    tx.start_cooldown(Cooldown.REENTRY, symbol, tx.profile.entry.reentry_cooldown_minutes)
