"""The life of a proposal until the gate takes it: one for each symbol, approved by the profile or by the owner."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import cycle, islice
from zlib import crc32

from cortex_cli.domain.book import AlertKind, Book, Cooldown
from cortex_cli.domain.book_events.account import CooldownStarted
from cortex_cli.domain.book_events.proposals import (
    ID_LETTERS,
    ProposalApproved,
    ProposalCreated,
    ProposalEnded,
    ProposalExpired,
    ProposalRejected,
    ProposalSuperseded,
    ProposalWithdrawn,
)
from cortex_cli.domain.intents import MARKET, Action, ExitRule, Intent, Purpose
from cortex_cli.domain.orders import AUTO, PRESUMED, Order, OrderStatus, Proposal, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.context import BookTransaction, minutes
from cortex_cli.engine.risk import risk_of

_LETTER_OF_BYTE = bytes(islice(cycle(b"abcdefghjkmnpqrstuvwxyz"), 256))

_PAUSE_AFTER_DECLINE_MINUTES = Decimal(15)
_PAUSES = {Purpose.STOP_OUT: Cooldown.STOP, Purpose.PROTECT: Cooldown.BROKER_STOP}


def draft(tx: BookTransaction, intent: Intent, shares: Decimal, price: Decimal) -> Proposal:
    """A proposal that is not in the book yet, under the next id.

    The number makes an id unique. The letters keep a mistyped or outdated id from naming another proposal.
    """
    number = tx.book.issued + 1
    digest = crc32(f"{tx.book.salt}{number} {hash(tx.now)}".encode()).to_bytes(4)
    letters = digest[:ID_LETTERS].translate(_LETTER_OF_BYTE).decode()
    expires_at = tx.now + minutes(tx.profile.execution_behavior.proposal_ttl_minutes)
    return Proposal(f"{letters}{number}", intent, shares, price, tx.now, expires_at)


def is_automatic(tx: BookTransaction, intent: Intent) -> bool:
    if intent.purpose is Purpose.ENTER:
        return tx.profile.execution == "auto" and tx.strategy(intent.strategy).execution in (None, "auto")
    return tx.profile.exit_execution == "auto" and why_blocked(tx, Action.SELL) is None


def approval_has_lapsed(tx: BookTransaction, proposal: Proposal) -> bool:
    """Whether the profile approved it, and would not now."""
    return proposal.approved_by == AUTO and not is_automatic(tx, proposal.intent)


def propose(tx: BookTransaction, drafted: Proposal, approved_by: str | None = None) -> Proposal:
    """Open a draft, as approved if `execution` or `approved_by` says so."""
    if drafted.symbol in tx.book.planned:
        from cortex_cli.engine.evening import take_the_place_of

        if take_the_place_of(tx, drafted, by_hand=approved_by is not None):
            return tx.book.proposals[drafted.symbol]
    if approver := approved_by or _approver(tx, drafted):
        drafted.status, drafted.approved_by = ProposalStatus.APPROVED, approver
        drafted.expires_at = None if drafted.action is Action.SELL else drafted.expires_at
    return open_draft(tx, drafted)


def open_draft(tx: BookTransaction, drafted: Proposal, event: type[ProposalCreated] = ProposalCreated) -> Proposal:
    """Put it in place of any unsent proposal for its symbol, and return it as the book has it."""
    if earlier := tx.book.proposals.get(drafted.symbol):
        end(tx, earlier, ProposalSuperseded, f"replaced by {drafted.rule} {drafted.id}")
    if drafted.action is Action.BUY and not tx.engine.focus:  # In a replay nobody is there to weigh it.
        drafted.risk = risk_of(tx, drafted, drafted.reference_price)
    tx.apply(event.of(drafted))
    return tx.book.proposals[drafted.symbol]


def _approver(tx: BookTransaction, drafted: Proposal) -> str | None:
    if is_automatic(tx, drafted.intent):
        return AUTO
    return PRESUMED if tx.engine.is_rehearsal and not why_blocked(tx, drafted.action) else None


def approve(tx: BookTransaction, proposal: Proposal, approver: str, buy_price: Decimal | None = None) -> None:
    risk = risk_of(tx, proposal, buy_price) if buy_price else None
    tx.apply(ProposalApproved.about(proposal, by=approver, risk=risk))


def end(tx: BookTransaction, proposal: Proposal, ending: type[ProposalEnded], reason: str) -> None:
    if not tx.book.is_planned(proposal.symbol, proposal.id):
        tx.clear_alert(AlertKind.SALE_WAITING, proposal.symbol)
    tx.apply(ending.about(proposal, reason=reason))


def reject(tx: BookTransaction, proposal: Proposal) -> None:
    end(tx, proposal, ProposalRejected, f"rejected by {tx.engine.actor}")
    _pause(tx, proposal, None if proposal.intent.is_partial else tx.profile.exit.rejection_cooldown_minutes)


def heed_decline(tx: BookTransaction, order: Order) -> None:
    """A no in the broker's app is a rejection. An exit always pauses, since each request rings a phone.

    The no may be another agent's, so the pause of a stop is a fault.
    """
    asked, position = order.proposal, tx.book.positions.get(order.symbol)
    if asked.intent.is_partial_profit and position and position.lots and order.symbol not in tx.book.proposals:
        again = open_draft(tx, draft_sale(tx, position, asked.intent, asked.reference_price))
        end(tx, again, ProposalRejected, "declined in the broker's app")
    else:
        _pause(tx, asked, tx.profile.exit.rejection_cooldown_minutes or _PAUSE_AFTER_DECLINE_MINUTES)
    if order.purpose is Purpose.STOP_OUT and position and position.lots:
        message = f"order {order.id} to sell {order.symbol} was declined in the broker's app, so its stop is paused"
        tx.alert(AlertKind.SALE_FAILED, order.symbol, f"{message}; `cortex close {order.symbol}` asks again now")


def _pause(tx: BookTransaction, turned_down: Proposal, exit_minutes: Decimal | None) -> None:
    """Turning down anything else must never silence a stop."""
    symbol = turned_down.symbol
    tx.clear_alert(AlertKind.SALE_FAILED, symbol)
    if turned_down.action is Action.BUY:
        tx.start_cooldown(Cooldown.REJECTION, symbol, tx.profile.entry.rejection_cooldown_minutes)
    elif turned_down.rule != ExitRule.MANUAL:
        tx.start_cooldown(_PAUSES.get(turned_down.intent.purpose, Cooldown.EXIT), symbol, exit_minutes)


def expire(tx: BookTransaction) -> None:
    for proposal in tx.book.open_proposals():
        if proposal.expires_at and proposal.expires_at <= tx.now:
            was_not_due = proposal.is_held or (
                proposal.approved_by and tx.book.is_planned(proposal.symbol, proposal.id)
            )
            reason = "its session ended without it" if was_not_due else "not answered in time"
            end(tx, proposal, ProposalExpired, reason)


def sale_under_way(orders: list[Order], intent: Intent) -> Order | None:
    """An open order that already does what this sale would. A resting limit does not stand in for a stop."""
    for order in orders:
        if _covers(order.proposal.intent, intent):
            return order
    return None


def was_turned_down(book: Book, sale: Intent, now: datetime) -> bool:
    """Only a no to a stop quiets a stop."""
    if sale.symbol not in book.cooldowns:
        return False
    kinds = [Cooldown.STOP]
    if sale.purpose is not Purpose.STOP_OUT:
        kinds += [Cooldown.EXIT] if sale.rule == ExitRule.TAKE_PROFIT else [Cooldown.EXIT, Cooldown.KEPT]
    return any(book.cooldown_end(kind, sale.symbol, now) for kind in kinds)


def draft_sale(tx: BookTransaction, position: Position, intent: Intent, price: Decimal) -> Proposal:
    return draft(tx, intent, min(intent.size.value, position.shares) if intent.size else position.shares, price)


def offer_sale(tx: BookTransaction, position: Position, intent: Intent, price: Decimal, orders: list[Order]) -> None:
    """Propose a sale, unless it is already in hand or the owner has just turned it down."""
    symbol, is_stop = position.symbol, intent.purpose is Purpose.STOP_OUT
    is_in_hand = sale_under_way(orders, intent) and not (is_stop and _leaves_shares_unasked(position, orders))
    if is_in_hand or was_turned_down(tx.book, intent, tx.now):
        return
    waiting = tx.book.proposals.get(symbol)
    if waiting and not is_stop and waiting.action is Action.SELL and waiting.approved_by not in (None, AUTO):
        return  # Only a stop takes the place of a sale that the owner has asked for. The others follow it.
    if waiting and _covers(waiting.intent, intent):
        if waiting.status is ProposalStatus.APPROVED:
            return
        if not is_automatic(tx, intent) and (waiting.intent.purpose is Purpose.STOP_OUT or not is_stop):
            return
    if is_stop:
        end_retry_pause(tx, symbol)
    propose(tx, draft_sale(tx, position, intent, price))


def _leaves_shares_unasked(position: Position, orders: list[Order]) -> bool:
    """An order for fewer than all soon ends, and the rest follows it. A request in the broker's app can last."""
    sales = [each for each in orders if each.action is Action.SELL and not each.is_resting_sale]
    is_asked = any(each.status is OrderStatus.AWAITING_APPROVAL for each in sales)
    return is_asked and sum(each.unfilled for each in sales) < position.shares


def end_retry_pause(tx: BookTransaction, symbol: str) -> None:
    """Neither a stop that has just fired nor the owner's own request waits out the refusal of an earlier sale."""
    if tx.cooldown_end(Cooldown.RETRY, symbol):
        tx.apply(CooldownStarted(kind=Cooldown.RETRY, symbol=symbol, until=tx.now))


def _covers(earlier: Intent, intent: Intent) -> bool:
    """Whether the earlier intent sells at once all that this one would."""
    is_market_sale = earlier.purpose is not Purpose.ENTER and earlier.terms == MARKET
    return is_market_sale and (intent.is_partial or not earlier.is_partial)


def carry_on_selling(tx: BookTransaction, order: Order) -> None:
    """Propose again what a sale that has ended left unsold, since a proposal has only one order."""
    ended, position = order.proposal, tx.book.positions.get(order.symbol)
    intent = replace(ended.intent, purpose=Purpose.STOP_OUT, terms=MARKET) if order.protects else ended.intent
    if position is None or not position.lots or intent.terms != MARKET:
        return
    if (intent.is_partial and order.filled_shares) or (order.protects and not order.filled_shares):
        return
    was_only_asked_for = order.approval_id and not order.broker_id
    is_owners_wish = intent.rule == ExitRule.MANUAL and intent.sells_all_now
    if (order.protects or (was_only_asked_for and not is_owners_wish)) and position.was_adjusted_after(
        order.created_at
    ):
        return  # The corporate action itself may have fired it, so the exit rules judge the rest.
    waiting = tx.book.proposals.get(order.symbol)
    if waiting and (
        intent.is_partial or (waiting.status is ProposalStatus.APPROVED and _covers(waiting.intent, intent))
    ):
        return
    rest = draft_sale(tx, position, intent, tx.book.marks.price(order.symbol) or ended.reference_price)
    if order.id in tx.book.marks.repeated:
        reason = "the broker lists a later sale, which a lost state or another home made in its place"
        end(tx, open_draft(tx, rest), ProposalWithdrawn, reason)
    else:
        propose(tx, rest, None if ended.approved_by == AUTO else ended.approved_by)
