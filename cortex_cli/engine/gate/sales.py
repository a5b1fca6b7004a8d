"""The gate's part in a sale: clear its way, and never sell more than is held."""

from dataclasses import replace
from decimal import Decimal

from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.intents import MARKET, Action, ExitRule, OrderType, Terms
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import CENT, ZERO, plain, round_shares, round_to_tick
from cortex_cli.domain.orders import IN_DOUBT, Order, OrderStatus, Proposal, offered_at_limits
from cortex_cli.domain.position import Position
from cortex_cli.engine import order_list, turns
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.gate.attempts import Attempt
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.reconcile import SETTLING_MAX
from cortex_cli.engine.snapshot import Part
from cortex_cli.engine.splits import free_shares

_LIMIT_BELOW_PRICE = Decimal("0.98")


def may_sell(gate: GatePass) -> bool:
    return why_blocked(gate.tx, Action.SELL) is None and gate.tx.engine.in_hours(gate.tx.now)


def held_by(orders: list[Order]) -> Decimal:
    """The shares that these orders may sell."""
    return sum((each.unfilled for each in orders if each.holds_shares), ZERO)


def held_elsewhere(gate: GatePass, symbol: str) -> Decimal:
    return order_list.unfilled(order_list.open_elsewhere(gate.tx.book, gate.snapshot, symbol, Action.SELL))


def awaits_its_turn(gate: GatePass, symbol: str, open_orders: list[Order]) -> bool:
    """Whether an order is in doubt where one too many would sell the owner's shares: another home may have its id."""
    is_in_doubt = any(each.action is Action.SELL and each.status in IN_DOUBT for each in open_orders)
    return is_in_doubt and turns.may_race(gate.tx, gate.snapshot, symbol)


def sellable(gate: GatePass, position: Position, open_orders: list[Order]) -> Decimal:
    """The lesser of what the broker has free and what the book has not already offered."""
    symbol, ours = position.symbol, held_by(open_orders)
    if (holding := gate.snapshot.holdings.long.get(symbol)) is None or awaits_its_turn(gate, symbol, open_orders):
        return ZERO
    free = holding.free_shares - _about_to_be_sent(gate, open_orders)
    if holding.free_shares < holding.shares and holding.free_shares < (released := _just_released(gate, symbol)):
        free = max(free, min(free + released, holding.shares - ours - held_elsewhere(gate, symbol)))
    if free != holding.free_shares:
        holding = replace(holding, free_shares=max(ZERO, free))
    free = free_shares(position, holding) - _sold_elsewhere(gate, position, holding.shares)
    unsold = position.shares - ours
    if Part.ORDER_LIST in gate.snapshot.failures and turns.has_other_shares(gate.tx.book, gate.snapshot, symbol):
        unsold -= _gone_unexplained(gate, position) + _offered_unexplained(gate, symbol, ours)
    return min(free, unsold)


def _about_to_be_sent(gate: GatePass, orders: list[Order]) -> Decimal:
    """The shares of this pass's own new sales, which the snapshot still shows as free."""
    new = (each for each in orders if each.status is OrderStatus.INTENDED and not each.replaces)
    return held_by([each for each in new if any(each is sent for sent in gate.work.send)]) if orders else ZERO


def _gone_unexplained(gate: GatePass, position: Position) -> Decimal:
    """The shares that have gone, with no order list to say whether by an order of Cortex's."""
    holding = gate.snapshot.holdings.long.get(position.symbol)
    if Part.ORDER_LIST not in gate.snapshot.failures or position.split_lag or holding is None:
        return ZERO
    return max(ZERO, position.total_shares - holding.shares)


def _offered_unexplained(gate: GatePass, symbol: str, ours: Decimal) -> Decimal:
    """The shares that another home may have offered since the order list could last be read."""
    holding = gate.snapshot.holdings.long.get(symbol)
    if not (Part.ORDER_LIST in gate.snapshot.failures and holding and turns.may_race(gate.tx, gate.snapshot, symbol)):
        return ZERO
    explained = ours + _just_released(gate, symbol) + gate.tx.book.marks.owners_offers.get(symbol, ZERO)
    return max(ZERO, holding.shares - holding.free_shares - explained)


def _may_be_made_already(gate: GatePass, sale: Proposal, open_orders: list[Order]) -> bool:
    """Whether the sale must wait for the order list. A part would be sold twice, and a stop cancelled for nothing."""
    if Part.ORDER_LIST not in gate.snapshot.failures:
        return False
    is_gone = sale.intent.is_partial and _gone_unexplained(gate, gate.tx.book.positions[sale.symbol])
    return bool(is_gone or _offered_unexplained(gate, sale.symbol, held_by(open_orders)))


def _just_released(gate: GatePass, symbol: str) -> Decimal:
    """The shares of orders that this command has seen cancelled, which the broker may be slow to show as free."""
    ended = (each for each in gate.tx.book.orders.values() if each.status is OrderStatus.CANCELLED)
    return held_by(
        [each for each in ended if each.symbol == symbol and gate.attempts.has(Attempt.CANCEL, each.client_id)]
    )


def _sold_elsewhere(gate: GatePass, position: Position, shown: Decimal) -> Decimal:
    """The shares that the holdings still show although the order list says that the owner has just sold them."""
    trades = order_list.uncounted_trades(gate.tx.book, gate.snapshot, position.symbol)
    if not trades or gate.tx.now - max(map(order_list.filled_at, trades)) > SETTLING_MAX:
        return ZERO
    net = order_list.net_shares(trades)
    return max(ZERO, shown - position.total_shares - net) if net < 0 else ZERO


def must_wait(gate: GatePass, sale: Proposal) -> bool:
    """Whether the sale has had its try for now."""
    is_resting = gate.tx.cooldown_end(Cooldown.RETRY, sale.symbol)
    return gate.attempts.has(Attempt.SELL, sale.symbol) or bool(is_resting) or not may_sell(gate)


def is_spent(gate: GatePass, sale: Proposal) -> bool:
    """Whether it takes a part of the profit that an order found at the broker has taken since."""
    return sale.rule == ExitRule.PARTIAL_TAKE_PROFIT and gate.tx.book.positions[sale.symbol].partial_taken


def claim_sale(gate: GatePass, sale: Proposal, open_orders: list[Order]) -> None:
    tx, symbol = gate.tx, sale.symbol
    if must_wait(gate, sale):
        return
    position, quote = tx.book.positions[symbol], gate.quote(symbol)
    if isinstance(quote, NoQuote) and not gate.abilities.has_own_prices:
        hint = f"if it no longer trades, `cortex close {symbol} --price P` ends it"
        tx.alert(AlertKind.SALE_WAITING, symbol, f"a paper sale needs a price: {quote.reason}; {hint}")
        return
    wanted = min(sale.shares, position.shares) if sale.intent.is_partial else position.shares
    if isinstance(quote, NoQuote) and not sale.intent.sells_all_now:
        # It may be the quote that tells of a split, which would change what the shares and the limit mean.
        tx.alert(AlertKind.SALE_WAITING, symbol, f"a part or limit sale of {symbol} needs a price: {quote.reason}")
        return
    if _may_be_made_already(gate, sale, open_orders):
        cause = gate.snapshot.failure(Part.ORDER_LIST)
        tx.alert(AlertKind.SALE_WAITING, symbol, f"{symbol} may have been sold or offered already, and {cause}")
        return
    working = [order for order in open_orders if order.status is OrderStatus.WORKING]
    others = [order for order in working if not order.is_limit_sale]
    in_the_way = others if wanted <= position.shares - offered_at_limits(open_orders) else working
    # A stop is not taken away for shares that the broker does not show, since no sale could follow.
    is_shown = symbol in gate.snapshot.holdings.long or any(order.action is Action.BUY for order in working)
    if is_shown and not all(gate.attempts.has(Attempt.CANCEL, order.client_id) for order in in_the_way):
        for order in in_the_way:
            gate.cancel(order)
        return
    # A limit sale that is slow to be cancelled holds up only its own shares.
    shares = ZERO if others else min(wanted, sellable(gate, position, open_orders))
    terms = sale_terms(gate, sale)
    if terms.price and not gate.abilities.fractional_limits and shares >= 1:
        shares = round_shares(shares, fractional=False)
    if shares <= 0 or (shares < wanted and sale.intent.sells_all_now):
        is_held_up = open_orders and is_shown
        cause = f"order {open_orders[0].id} has not ended" if is_held_up else "the broker shows no more as free"
        message = f"only {plain(max(shares, ZERO))} of {plain(wanted)} {symbol} can be sold now: {cause}"
        tx.alert(AlertKind.SALE_WAITING, symbol, message)
    else:
        tx.clear_alert(AlertKind.SALE_WAITING, symbol)
    if shares > 0:
        gate.attempts.first(Attempt.SELL, symbol)
        gate.intend(sale, shares, terms)
        if shares < wanted and gate.snapshot.holdings.long[symbol].shares >= position.total_shares:
            # The rest is there but reserved. If it comes free, it is sold in this tick and not given a stop.
            gate.attempts.allow_again(Attempt.SELL, symbol)


def sale_terms(gate: GatePass, sale: Proposal) -> Terms:
    """A market sale that could meet the owner's own buy goes as a limit: under the price, and above that buy."""
    symbol, price = sale.symbol, gate.price(sale.symbol)
    if symbol not in gate.attempts.needs_limit or sale.intent.terms != MARKET or price is None:
        return sale.intent.terms
    buys = order_list.open_elsewhere(gate.tx.book, gate.snapshot, symbol, Action.BUY)
    floors = [each.terms.limit_price + CENT for each in buys if each.terms.limit_price]
    return Terms(OrderType.LIMIT, round_to_tick(max([price * _LIMIT_BELOW_PRICE, *floors])))


def is_void(position: Position | None, resting: Order) -> bool:
    """Whether it is for too many shares, or from before a corporate action, which brokers adjust it for or do not."""
    return position is None or resting.unfilled > position.shares or position.was_adjusted_after(resting.created_at)


def chase(gate: GatePass, order: Order) -> None:
    """Cancel a limit that stood in for a market sale once the price has fallen past it. The rest is proposed again.

    The owner's own limit is cancelled only once it is void.
    """
    price = gate.price(order.symbol)
    is_stand_in = order.terms != order.proposal.intent.terms and not gate.attempts.has(Attempt.SEND, order.client_id)
    is_passed = is_stand_in and price and not order.terms.are_met(Action.SELL, price)
    is_outdated = order.is_limit_sale and is_void(gate.tx.book.positions.get(order.symbol), order)
    if (is_passed or is_outdated) and may_sell(gate):
        gate.cancel(order)
