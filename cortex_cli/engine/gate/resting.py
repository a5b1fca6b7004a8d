"""`exit.brokerStop`: a stop resting at the broker for each position's whole shares, in case this machine dies."""

from decimal import Decimal

from cortex_cli.domain.book import Cooldown
from cortex_cli.domain.intents import Action, Intent, OrderType, Purpose, Terms, TimeInForce
from cortex_cli.domain.money import ONE, SUB_DOLLAR_TICK, ZERO, round_shares, round_to_tick
from cortex_cli.domain.orders import Order, OrderStatus, Proposal, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.engine import proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.gate import sales
from cortex_cli.engine.gate.attempts import Attempt
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.strategy.exits import Level, set_rules

RAISE_STEP = Decimal("0.0025")
"""Each change costs requests, so a stop is not raised by less than this share of its price."""


def keep_stops(gate: GatePass) -> None:
    tx, book = gate.tx, gate.tx.book
    wanting = book.positions if tx.profile.exit.broker_stop else ()
    if not (wanting or any(order.protects for order in book.orders.values())) or why_blocked(tx, Action.SELL):
        return
    open_orders = book.open_orders()
    for symbol in dict.fromkeys([*wanting, *open_orders]):
        position, orders = book.positions.get(symbol), open_orders.get(symbol, [])
        stops = [order for order in orders if order.protects]
        level = wanted_level(gate, position)
        resting = [each for each in stops if each.status is OrderStatus.WORKING]
        for stop in (each for each in stops if each.can_be_cancelled):
            is_spare = resting and stop is not resting[-1] and not _is_being_replaced(gate, stop, stops)
            if level is None or is_spare or sales.is_void(position, stop):
                gate.cancel(stop)
        if position and level and _may_place(gate, position, orders):
            if not stops:
                _place(gate, position, level, sales.sellable(gate, position, orders))
            elif len(stops) == 1 and resting and not gate.attempts.has(Attempt.CANCEL, stops[0].client_id):
                _move(gate, position, stops[0], level, orders)
    for order in gate.work.send:
        if not order.protects:  # Whatever becomes of it, its shares may need another stop in this command.
            gate.attempts.forget(Attempt.PROTECT, order.symbol)


def cover_the_rest(gate: GatePass, sale: Proposal, orders: list[Order]) -> bool:
    """Place the stop for what a part sale leaves, ahead of that sale, and return whether it went.

    No stop follows an order that is in doubt, so after a sale that got no answer those shares would be uncovered.
    """
    position = gate.tx.book.positions[sale.symbol]
    if not (sale.intent.is_partial and (level := wanted_level(gate, position))) or sales.must_wait(gate, sale):
        return False
    is_clear = all(order.is_limit_sale for order in orders) and _has_its_turn(gate, position, orders)
    if gate.abilities.is_private or not is_clear:
        return False
    return _place(gate, position, level, sales.sellable(gate, position, orders) - sale.shares)


def _is_being_replaced(gate: GatePass, stop: Order, stops: list[Order]) -> bool:
    return any(each.replaces == stop.broker_id and gate.attempts.has(Attempt.SEND, each.client_id) for each in stops)


def wanted_level(gate: GatePass, position: Position | None) -> Level | None:
    if not (gate.tx.profile.exit.broker_stop and position and position.shares >= 1):
        return None
    level = gate.tx.exits_of(position).highest_stop(position)
    return level and Level(level.rule, max(SUB_DOLLAR_TICK, round_to_tick(level.price)))


def _may_place(gate: GatePass, position: Position, orders: list[Order]) -> bool:
    """Not beside an open buy, which a stop could meet, nor ahead of an order that is about to go."""
    waiting = gate.tx.book.proposals.get(position.symbol)
    if waiting and waiting.status is ProposalStatus.APPROVED and _is_about_to_go(gate, waiting):
        return False
    return all(order.action is Action.SELL for order in orders) and _has_its_turn(gate, position, orders)


def _has_its_turn(gate: GatePass, position: Position, orders: list[Order]) -> bool:
    symbol = position.symbol
    has_had_its_try = gate.attempts.has(Attempt.PROTECT, symbol) or gate.tx.cooldown_end(Cooldown.BROKER_STOP, symbol)
    return not (has_had_its_try or sales.would_skip_a_turn(gate, position, orders))


def _is_about_to_go(gate: GatePass, approved: Proposal) -> bool:
    if approved.action is Action.SELL:
        return not sales.must_wait(gate, approved)
    price = gate.price(approved.symbol)
    is_due = not approved.is_held or bool(price and approved.intent.terms.are_met(Action.BUY, price))
    return is_due and not gate.snapshot.why_no_buys()


def _price_above(gate: GatePass, position: Position, level: Level) -> Decimal | None:
    """This tick's price, if it is above the level.

    A stop at or above the market would sell at once, which is for the exit rules and `execution` to decide.
    """
    price = gate.price(position.symbol)
    return price if price and price > level.price else None


def _level_has_moved(gate: GatePass, position: Position, stop: Order, level: Level) -> bool:
    """A level that is lower only because the ATR is not read yet has not moved. The owner's own is followed exactly."""
    assert stop.terms.price is not None
    if level.rule in set_rules(position.set_levels):
        return level.price != stop.terms.price
    if level.price < stop.terms.price:
        return gate.tx.exits_of(position).rules.atr_stop_multiplier is None or position.atr is not None
    return level.price >= stop.terms.price * (ONE + RAISE_STEP)


def _move(gate: GatePass, position: Position, stop: Order, level: Level, orders: list[Order]) -> None:
    """Replace an outdated stop in place where the broker can. Otherwise cancel it, and the next pass places another."""
    more = max(ZERO, sales.sellable(gate, position, orders))
    is_outdated = more >= 1 or _level_has_moved(gate, position, stop, level)
    if not is_outdated or stop.filled_shares or not _price_above(gate, position, level):
        return
    is_shown = position.symbol in gate.snapshot.holdings.long and not position.disputed_since
    if not (is_shown and gate.snapshot.has_read(stop)):
        return
    if stop.approval_id if gate.snapshot.needs_approval is None else gate.snapshot.needs_approval:
        return  # The next one would wait for the owner, with the shares uncovered meanwhile.
    if not gate.abilities.replaces_orders:
        gate.cancel(stop)
    elif not gate.tx.cooldown_end(Cooldown.RAISE, position.symbol):
        _place(gate, position, level, stop.unfilled + more, stop.broker_id)


def _place(gate: GatePass, position: Position, level: Level, shares: Decimal, replaces: str | None = None) -> bool:
    """Returns whether a stop is to be sent."""
    tx, symbol = gate.tx, position.symbol
    shares, price = round_shares(shares, fractional=False), _price_above(gate, position, level)
    if shares < 1 or not price:
        return False
    gate.attempts.first(Attempt.PROTECT, symbol)
    lasts = TimeInForce.DAY if symbol in tx.book.marks.day_only else TimeInForce.GTC
    terms = Terms(OrderType.STOP, level.price, lasts)
    intent = Intent(symbol, Purpose.PROTECT, level.rule, "", terms=terms, strategy=position.strategy)
    stop = gate.intend(proposals.draft(tx, intent, shares, price), shares, intent.terms, replaces=replaces)
    return stop.status is OrderStatus.INTENDED
