"""`exit.brokerStop`: a stop resting at the broker for each position's whole shares, in case this machine dies."""

from decimal import Decimal

from cortex_cli.domain.book import Cooldown
from cortex_cli.domain.intents import Action, Intent, OrderType, Purpose, Terms, TimeInForce
from cortex_cli.domain.money import ONE, SUB_DOLLAR_TICK, round_shares, round_to_tick
from cortex_cli.domain.orders import Order, OrderStatus, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.engine import proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.gate.gate_pass import Attempt, GatePass
from cortex_cli.strategy.exits import Level

RAISE_STEP = Decimal("0.0025")
"""Replacing a stop leaves a moment uncovered, so it is not done for a rise smaller than this share of its price."""


def keep_stops(gate: GatePass) -> None:
    tx, book = gate.tx, gate.tx.book
    if why_blocked(tx, Action.SELL):
        return
    open_orders = book.open_orders()
    for symbol in dict.fromkeys([*(book.positions if tx.profile.exit.broker_stop else ()), *open_orders]):
        position, orders = book.positions.get(symbol), open_orders.get(symbol, [])
        level = _wanted_level(gate, position)
        for stop in orders:
            is_resting = stop.protects and stop.status is OrderStatus.WORKING
            if is_resting and (position is None or level is None or _is_outdated(gate, position, stop, level)):
                gate.cancel(stop)
        if position and level and not orders:
            _place(gate, position, level)


def _wanted_level(gate: GatePass, position: Position | None) -> Level | None:
    """None while the broker lags a split, since neither its count nor the stop's price can be trusted then."""
    if not (gate.tx.profile.exit.broker_stop and position and position.shares >= 1) or position.split_lag:
        return None
    level = gate.tx.engine.strategy.exits.highest_stop(position)
    return level and Level(level.rule, max(SUB_DOLLAR_TICK, round_to_tick(level.price)))


def _price_above(gate: GatePass, position: Position, level: Level) -> Decimal | None:
    """This tick's price, if it is above the level.

    A stop at or above the market would sell at once, which is for the exit rules and `execution` to decide.
    """
    price = gate.price(position.symbol)
    return price if price and price > level.price else None


def _is_outdated(gate: GatePass, position: Position, stop: Order, level: Level) -> bool:
    assert stop.terms.price is not None
    if stop.unfilled > position.shares:
        return True
    if stop.filled_shares or not _price_above(gate, position, level) or (Attempt.PROTECT, stop.symbol) in gate.tried:
        return False
    awaits_atr = gate.tx.profile.exit.atr_stop_multiplier is not None and position.atr is None
    return (
        level.price >= stop.terms.price * (ONE + RAISE_STEP)
        or (level.price < stop.terms.price and not awaits_atr)
        or gate.sellable(position, [stop]) >= 1
    )


def _place(gate: GatePass, position: Position, level: Level) -> None:
    tx, symbol = gate.tx, position.symbol
    waiting = tx.book.proposals.get(symbol)
    if (waiting and waiting.status is ProposalStatus.APPROVED) or tx.cooldown_end(Cooldown.BROKER_STOP, symbol):
        return
    shares, price = round_shares(gate.sellable(position, []), fractional=False), _price_above(gate, position, level)
    if shares >= 1 and price and gate.first_try(Attempt.PROTECT, symbol):
        intent = Intent(
            symbol, Purpose.PROTECT, level.rule, "", terms=Terms(OrderType.STOP, level.price, TimeInForce.GTC)
        )
        gate.intend(proposals.draft(tx, intent, shares, price), shares)
