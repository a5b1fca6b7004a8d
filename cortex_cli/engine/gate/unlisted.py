"""Orders that the broker does not list: send one again under the same client id, or give it up as lost."""

from dataclasses import replace
from datetime import timedelta

from cortex_cli.domain.book_events.orders import OrderResent
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import IN_DOUBT, Order, OrderReport, OrderStatus, ProposalStatus
from cortex_cli.engine import approvals, orders, proposals, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.gate import sales
from cortex_cli.engine.gate.attempts import Attempt
from cortex_cli.engine.gate.buys import check_buy
from cortex_cli.engine.gate.commitments import Commitments
from cortex_cli.engine.gate.gate_pass import GatePass

_STOP_LOST_AFTER = timedelta(seconds=20)
_SALE_LOST_AFTER = timedelta(minutes=5)
_SENDS_MAX = 4


def settle(gate: GatePass, order: Order, others: list[Order]) -> None:
    """`others` are the symbol's other open orders."""
    if gate.attempts.has(Attempt.SEND, order.client_id) and not (order.protects and _must_make_way(gate, order)):
        return
    if approvals.must_stand(gate.tx, gate.snapshot, order):
        return
    is_unlisted = gate.snapshot.is_unlisted(order)
    if is_unlisted and _should_resend(gate, order, others):
        _resend(gate, order)
    elif is_unlisted and gate.abilities.lists_at_once:
        orders.apply_report(gate.tx, order, OrderReport(OrderStatus.CANCELLED, note="it was never sent"))
    elif (is_unlisted or _cannot_wait_to_be_read(gate, order)) and _is_lost(gate, order, others):
        _give_up(gate.tx, order)


def _give_up(tx: BookTransaction, order: Order) -> None:
    note = "the broker does not list it, and holds no shares for it"
    lost = OrderReport(OrderStatus.LOST, order.filled_shares, order.fill_price, note=note)
    orders.apply_report(tx, order, lost)
    turns.give_back(tx, order, lost)
    if turns.may_be_used_up(tx.book, order) and tx.now - order.created_at >= _SALE_LOST_AFTER:
        tx.book.marks.keeps_refused_ids = True


def _should_resend(gate: GatePass, order: Order, others: list[Order]) -> bool:
    may_go_again = order.status in IN_DOUBT and not (order.exists or gate.attempts.has(Attempt.SEND, order.client_id))
    if not (may_go_again and _is_wanted(gate, order, others)):
        return False
    has_an_old_id = not gate.tx.is_today(order.created_at)  # No other home would send that now.
    if has_an_old_id and turns.has_other_shares(gate.tx.book, gate.snapshot, order.symbol):
        return False
    is_better_given_up = order.attempts >= _SENDS_MAX or has_an_old_id or _must_make_way(gate, order)
    return not (is_better_given_up and _is_lost(gate, order, others))


def _resend(gate: GatePass, order: Order) -> None:
    is_sale = order.action is Action.SELL and not order.protects
    terms = sales.sale_terms(gate, order.proposal) if is_sale else order.terms
    gate.tx.apply(OrderResent.of(replace(order, terms=terms), price=gate.price(order.symbol) or order.price))
    gate.tx.book.marks.resent_at[order.client_id] = gate.tx.now
    gate.send(order)


def _must_make_way(gate: GatePass, order: Order) -> bool:
    """Whether a sale waits behind this unknown order, and can safely go under its id.

    A resting stop makes way for any sale, and a part or a limit for a sale of everything.
    """
    sale = gate.tx.book.proposals.get(order.symbol)
    if not (sale and sale.action is Action.SELL and sale.status is ProposalStatus.APPROVED):
        return False
    gives_way = order.protects or (sale.intent.sells_all_now and not order.proposal.intent.sells_all_now)
    is_in_the_way = gives_way and order.status is OrderStatus.UNKNOWN and not sales.must_wait(gate, sale)
    return is_in_the_way and turns.would_pass_on(gate.tx, order)


def _cannot_wait_to_be_read(gate: GatePass, order: Order) -> bool:
    is_being_cancelled = order.is_resting_sale and gate.attempts.has(Attempt.CANCEL, order.client_id)
    return (is_being_cancelled or _must_make_way(gate, order)) and not gate.snapshot.has_read(order)


def _is_wanted(gate: GatePass, order: Order, others: list[Order]) -> bool:
    tx, price = gate.tx, gate.price(order.symbol)
    if order.action is Action.BUY:
        if proposals.approval_has_lapsed(tx, order.proposal):
            return False
        return check_buy(gate, order.proposal, Commitments(tx, gate.snapshot, without=order)) is None
    position, waiting = tx.book.positions.get(order.symbol), tx.book.proposals.get(order.symbol)
    if position is None or not sales.may_sell(gate) or not (price or gate.abilities.has_own_prices):
        return False
    if order.is_resting_sale:
        is_in_the_way = waiting is not None and waiting.status is ProposalStatus.APPROVED
        is_outdated = order.replaces or order.attempts > 1 or position.was_adjusted_after(order.created_at)
        would_fire = order.protects and (price is None or order.terms.are_met(order.action, price))
        if is_in_the_way or is_outdated or would_fire:
            return False
    return order.shares <= sales.sellable(gate, position, others)


def _lost_after(gate: GatePass, sale: Order) -> timedelta:
    """Longest where a second sale would find the owner's shares."""
    tx = gate.tx
    has_other_shares = turns.has_other_shares(tx.book, gate.snapshot, sale.symbol)
    is_surely_used_up = tx.book.marks.keeps_refused_ids and sale.client_id in tx.book.marks.freed_ids
    if turns.may_be_used_up(tx.book, sale) and (is_surely_used_up or not has_other_shares):
        return timedelta()
    if _must_make_way(gate, sale):  # A broker may free the id of a sale that has filled, so that gets time to show.
        return timedelta() if sale.is_resting_sale else _STOP_LOST_AFTER
    if has_other_shares and not (sale.is_resting_sale and turns.would_pass_on(tx, sale)):
        return _SALE_LOST_AFTER
    is_id_used_up = sale.found_its_id_taken and gate.abilities.never_shorts
    return _STOP_LOST_AFTER if sale.is_resting_sale or is_id_used_up else _SALE_LOST_AFTER


def _unlisted_for(tx: BookTransaction, order: Order) -> timedelta:
    """One that the broker has may date from its last attempt, and its id does not go to the next order."""
    resent_at = tx.book.marks.resent_at.get(order.client_id) if order.broker_id or order.exists else None
    return tx.now - max(order.created_at, resent_at or order.created_at)


def _is_lost(gate: GatePass, order: Order, others: list[Order]) -> bool:
    """Whether the holdings too say that this sale neither rests nor has filled.

    Were they wrong as well, the broker would refuse the next sale, unless the owner has shares for it to take.
    """
    position, holding = gate.tx.book.positions.get(order.symbol), gate.snapshot.holdings.long.get(order.symbol)
    if order.action is Action.BUY or _unlisted_for(gate.tx, order) < _lost_after(gate, order):
        return False
    if not (position and position.lots):
        return True
    if holding is None or gate.snapshot.revision is None:
        return False
    seen = gate.tx.book.marks.seen_holdings.get(order.symbol)
    if (holding.shares < position.total_shares and not position.split_lag) or (seen and seen.hidden):
        return False
    working = [each for each in others if each.status is OrderStatus.WORKING]
    elsewhere = max(sales.held_elsewhere(gate, order.symbol), seen.offered if seen else ZERO)
    return holding.shares - holding.free_shares <= sales.held_by(working) + elsewhere
