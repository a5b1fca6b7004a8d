"""The gate's part in a sale: clear its way, and never sell more than is held."""

from dataclasses import replace
from decimal import Decimal

from cortex_cli.domain import client_ids
from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.intents import MARKET, Action, ExitRule, OrderType, Terms
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import CENT, ZERO, plain, round_shares, round_to_tick
from cortex_cli.domain.orders import IN_DOUBT, Order, OrderStatus, Proposal
from cortex_cli.domain.position import Position
from cortex_cli.engine import approvals, order_list, turns, unexplained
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


def would_skip_a_turn(gate: GatePass, position: Position, open_orders: list[Order]) -> bool:
    """Whether a sell order is unknown, and the holdings do not show it: another home may have its id, or take it."""
    sales = [each for each in open_orders if each.action is Action.SELL]
    in_doubt = [
        each for each in sales if each.status in IN_DOUBT and not approvals.may_be_in_the_app(gate.tx.book, each)
    ]
    if not any(client_ids.is_shared(each.client_id) for each in in_doubt):
        return False
    holding = gate.snapshot.holdings.long.get(position.symbol)
    seen = gate.tx.book.marks.seen_holdings.get(position.symbol)
    is_anothers = any(each.found_its_id_taken for each in in_doubt)
    if holding is None or seen is None or seen.hidden or is_anothers:
        return True
    return position.total_shares - holding.free_shares - seen.offered != held_by(sales)


def _awaits_its_turn(gate: GatePass, sale: Proposal, position: Position, open_orders: list[Order]) -> bool:
    """A sale of everything need not, where the broker's count would refuse one too many."""
    if not (open_orders and would_skip_a_turn(gate, position, open_orders)):
        return False
    return not sale.intent.sells_all_now or turns.has_other_shares(gate.tx.book, gate.snapshot, sale.symbol)


def sellable(gate: GatePass, position: Position, open_orders: list[Order]) -> Decimal:
    """The lesser of what the broker has free and what the book has not already offered."""
    symbol, ours = position.symbol, held_by(open_orders)
    if (holding := gate.snapshot.holdings.long.get(symbol)) is None:
        return ZERO
    unsold = position.shares - ours - _awaiting_approval(gate, open_orders) - _may_be_sold(gate, position, open_orders)
    free = holding.free_shares - _about_to_be_sent(gate, open_orders)
    if holding.free_shares < holding.shares and holding.free_shares < (released := _just_released(gate, symbol)):
        free = max(free, min(free + released, holding.shares - ours - held_elsewhere(gate, symbol)))
    if free != holding.free_shares:
        holding = replace(holding, free_shares=max(ZERO, free))
    return min(free_shares(position, holding) - _sold_elsewhere(gate, position, holding.shares), unsold)


def _awaiting_approval(gate: GatePass, orders: list[Order]) -> Decimal:
    """The shares of stops and limits that wait in the broker's app, where one sale more would find the owner's."""
    waiting = [each for each in orders if each.action is Action.SELL and not each.holds_shares]
    if waiting and turns.has_other_shares(gate.tx.book, gate.snapshot, waiting[0].symbol):
        return sum((each.unfilled for each in waiting), ZERO)
    return ZERO


def _about_to_be_sent(gate: GatePass, orders: list[Order]) -> Decimal:
    """The shares of this pass's own new sales, which the snapshot still shows as free."""
    new = (each for each in orders if each.status is OrderStatus.INTENDED and not each.replaces)
    return held_by([each for each in new if any(each is sent for sent in gate.work.send)]) if orders else ZERO


def _may_be_sold(gate: GatePass, position: Position, open_orders: list[Order]) -> Decimal:
    if gate.abilities.is_private:
        return ZERO
    reserved = held_by([each for each in open_orders if each.status is OrderStatus.WORKING])
    return unexplained.may_be_sold(gate.tx, gate.snapshot, position, reserved)


def _awaits_the_list(gate: GatePass, sale: Proposal, position: Position, open_orders: list[Order]) -> bool:
    """No stop is cancelled for a sale that cannot go. A part waits if any shares are gone: it may have taken them."""
    unsure = _may_be_sold(gate, position, open_orders)
    if sale.intent.is_partial:
        return bool(unsure or unexplained.gone(gate.snapshot, position))
    return unsure >= position.shares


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


def _covers_the_rest(gate: GatePass, order: Order, spare: Decimal) -> bool:
    may_stay = order.status is OrderStatus.AWAITING_APPROVAL or gate.attempts.has(Attempt.SEND, order.client_id)
    return order.protects and order.unfilled <= spare and may_stay


def _can_make_way(gate: GatePass, order: Order) -> bool:
    is_lesser_request = approvals.is_seen_waiting(gate.snapshot, order) and not order.proposal.intent.sells_all_now
    return order.status is OrderStatus.WORKING or is_lesser_request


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
    if _awaits_the_list(gate, sale, position, open_orders):
        cause = gate.snapshot.failure(Part.ORDER_LIST) or "the broker's order list does not explain its count"
        tx.alert(AlertKind.SALE_WAITING, symbol, f"{symbol} may have been sold or offered already, and {cause}")
        return
    if _awaits_its_turn(gate, sale, position, open_orders):
        unknown = next(each for each in open_orders if each.status in IN_DOUBT)
        tx.alert(
            AlertKind.SALE_WAITING, symbol, f"the sale of {symbol} waits until order {unknown.id} is found or lost"
        )
        return
    spare = position.shares - sum(order.unfilled for order in open_orders if order.is_limit_sale) - wanted
    standing = [order for order in open_orders if _can_make_way(gate, order)]
    others = [order for order in standing if not (order.is_limit_sale or _covers_the_rest(gate, order, spare))]
    in_the_way = others if spare >= 0 else standing
    # A stop is not taken away for shares that the broker does not show, since no sale could follow.
    is_shown = symbol in gate.snapshot.holdings.long or any(order.action is Action.BUY for order in standing)
    if is_shown and not all(gate.attempts.has(Attempt.CANCEL, order.client_id) for order in in_the_way):
        for order in in_the_way:
            gate.cancel(order)
        return
    # A limit sale or a request that is slow to be cancelled holds up only its own shares.
    is_held_up = any(order.status is OrderStatus.WORKING for order in others)
    shares = ZERO if is_held_up else min(wanted, sellable(gate, position, open_orders))
    terms = sale_terms(gate, sale)
    if terms.price and not gate.abilities.fractional_limits and shares >= 1:
        shares = round_shares(shares, fractional=False)
    if shares <= 0 or (shares < wanted and sale.intent.sells_all_now):
        cause = _why_held_up(gate, open_orders) if open_orders and is_shown else "the broker shows no more as free"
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


def _why_held_up(gate: GatePass, open_orders: list[Order]) -> str:
    for order in open_orders:
        if approvals.may_be_in_the_app(gate.tx.book, order):
            way_out = f"approve it there; if it is declined or not there, run `cortex orders resolve {order.id}`"
            return f"order {order.id} for the same shares may await you in the broker's app: {way_out}"
    return f"order {open_orders[0].id} has not ended"


def sale_terms(gate: GatePass, sale: Proposal) -> Terms:
    """A market sale that could meet the owner's own buy goes as a limit: under the price, and above that buy.

    Beside the owner's shares the refusal is not waited for, since a client id that it used up would hold the sale.
    """
    symbol, price = sale.symbol, gate.price(sale.symbol)
    if sale.intent.terms != MARKET or price is None:
        return sale.intent.terms
    buys = order_list.open_elsewhere(gate.tx.book, gate.snapshot, symbol, Action.BUY)
    floors = [each.terms.limit_price + CENT for each in buys if each.terms.limit_price]
    would_be_refused = any(each.bars_market_orders for each in buys) and floors and max(floors) <= price
    goes_at_once = would_be_refused and turns.has_other_shares(gate.tx.book, gate.snapshot, symbol)
    if not (goes_at_once or symbol in gate.attempts.needs_limit):
        return MARKET
    return Terms(OrderType.LIMIT, round_to_tick(max([price * _LIMIT_BELOW_PRICE, *floors])))


def is_void(position: Position | None, resting: Order) -> bool:
    """Whether it is for too many shares, or from before a corporate action, which brokers adjust it for or do not."""
    return position is None or resting.unfilled > position.shares or position.was_adjusted_after(resting.created_at)


def chase(gate: GatePass, order: Order) -> None:
    """Cancel a limit that stood in for a market sale once the price has fallen past it. The rest is proposed again.

    The owner's own limit, and any sale that awaits their approval, is cancelled once it is void.
    """
    price = gate.price(order.symbol)
    is_stand_in = order.terms != order.proposal.intent.terms and not gate.attempts.has(Attempt.SEND, order.client_id)
    is_passed = is_stand_in and price and not order.terms.are_met(Action.SELL, price)
    is_waiting = order.is_limit_sale or order.status is OrderStatus.AWAITING_APPROVAL
    is_outdated = is_waiting and is_void(gate.tx.book.positions.get(order.symbol), order)
    if (is_passed or is_outdated) and may_sell(gate):
        gate.cancel(order)
