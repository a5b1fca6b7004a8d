"""`exit.brokerStop`: a stop resting at the broker for each position's whole shares, in case this machine dies."""

from decimal import Decimal

from cortex_cli.domain.book import Position
from cortex_cli.domain.market import Quote
from cortex_cli.domain.money import ONE, SUB_DOLLAR_TICK, dollars, round_shares, round_to_tick
from cortex_cli.domain.orders import AUTO, Action, Order, OrderStatus, ProposalStatus
from cortex_cli.engine import proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.marks import usable_quote
from cortex_cli.strategy.exits import Level

RAISE_STEP = Decimal("0.0025")
"""Replacing a stop leaves a moment uncovered, so it is not done for a rise smaller than this share of its price."""


def keep_stops(gate: GatePass) -> None:
    tx, book = gate.tx, gate.tx.book
    if tx.engine.broker.simulated or why_blocked(tx, Action.SELL):
        return
    open_orders = book.open_orders()
    for symbol in dict.fromkeys([*book.positions, *open_orders]):
        position, orders = book.positions.get(symbol), open_orders.get(symbol, [])
        level = _wanted_level(gate, position)
        for stop in orders:
            is_resting = stop.stop_price and stop.status is OrderStatus.WORKING
            if is_resting and (position is None or level is None or _is_outdated(gate, position, stop, level)):
                gate.cancel(stop)
        if position and level and not orders:
            _place(gate, position, level)


def _wanted_level(gate: GatePass, position: Position | None) -> Level | None:
    """None while the broker lags a split, since neither its count nor the stop's price can be trusted then."""
    if not (gate.tx.profile.exit.broker_stop and position and position.shares >= 1) or position.split_lag:
        return None
    level = gate.tx.engine.exits.highest_stop(position)
    return level and Level(level.rule, max(SUB_DOLLAR_TICK, round_to_tick(level.price)))


def _market_price(gate: GatePass, position: Position) -> Decimal | None:
    """The price that this tick read. An older one may be above a level that the market has since fallen through."""
    quote = usable_quote(gate.tx, gate.snapshot.quotes, position.symbol)
    return quote.price if isinstance(quote, Quote) else None


def _is_outdated(gate: GatePass, position: Position, stop: Order, level: Level) -> bool:
    assert stop.stop_price is not None
    tx = gate.tx
    if stop.unfilled > position.shares:
        return True
    price = _market_price(gate, position)
    can_replace = price is not None and price > level.price
    if stop.filled_shares or not can_replace or ("stop", position.symbol) in gate.tried:
        return False
    awaits_atr = tx.profile.exit.atr_stop_multiplier is not None and position.atr is None
    return (
        level.price >= stop.stop_price * (ONE + RAISE_STEP)
        or (level.price < stop.stop_price and not awaits_atr)
        or gate.sellable(position, [stop]) >= 1
    )


def _place(gate: GatePass, position: Position, level: Level) -> None:
    tx, symbol = gate.tx, position.symbol
    waiting = tx.book.proposals.get(symbol)
    if (waiting and waiting.status is ProposalStatus.APPROVED) or tx.cooldown_end("broker_stop", symbol):
        return
    shares = round_shares(gate.sellable(position, []), fractional=False)
    price = _market_price(gate, position)
    # A stop at or above the price would sell at once, which is for the exit rules and your `execution` to decide.
    if shares >= 1 and price and price > level.price and gate.first_try("stop", symbol):
        rationale = f"the broker's {level.rule} at {dollars(level.price)}"
        proposal = proposals.draft(tx, symbol, Action.SELL, shares, price, level.rule, rationale)
        proposal.stop_price, proposal.approved_by, proposal.expires_at = level.price, AUTO, None
        gate.intend(proposal, shares, price)
