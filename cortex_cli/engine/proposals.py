"""The life of a proposal until the gate gate it: one for each symbol, approved by the profile or by you."""

from decimal import Decimal
from hashlib import sha256
from typing import Any

from cortex_cli.domain.book import Position
from cortex_cli.domain.events import Event
from cortex_cli.domain.orders import AUTO, STOPS, Action, ExitRule, Order, Proposal, ProposalStatus
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.context import BookTransaction, minutes
from cortex_cli.strategy.exits import Exit

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ENDINGS = {
    ProposalStatus.REJECTED: Event.PROPOSAL_REJECTED,
    ProposalStatus.EXPIRED: Event.PROPOSAL_EXPIRED,
    ProposalStatus.SUPERSEDED: Event.PROPOSAL_SUPERSEDED,
    ProposalStatus.WITHDRAWN: Event.PROPOSAL_WITHDRAWN,
}


def event_fields(proposal: Proposal) -> dict[str, Any]:
    """What every event about a proposal says of it."""
    return {"symbol": proposal.symbol, "proposal_id": proposal.id, "action": proposal.action, "rule": proposal.rule}


def draft(
    tx: BookTransaction, symbol: str, action: Action, shares: Decimal, price: Decimal, rule: str, rationale: str
) -> Proposal:
    """The count makes an id unique. The letters keep a mistyped or outdated id from naming another proposal."""
    book = tx.book
    book.issued += 1
    digest = sha256(f"{book.salt}{book.issued}{tx.now}".encode()).digest()
    letters = "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in digest[:3])
    expires_at = tx.now + minutes(tx.profile.execution_behavior.proposal_ttl_minutes)
    return Proposal(f"{letters}{book.issued}", symbol, action, shares, price, rule, rationale, tx.now, expires_at)


def is_automatic(tx: BookTransaction, action: Action) -> bool:
    if action is Action.BUY:
        return tx.profile.execution == "auto"
    return tx.profile.exit_execution == "auto" and why_blocked(tx, action) is None


def approval_has_lapsed(tx: BookTransaction, proposal: Proposal) -> bool:
    """The profile approved it, and would not now."""
    return proposal.approved_by == AUTO and not is_automatic(tx, proposal.action)


def propose(tx: BookTransaction, proposal: Proposal, approved_by: str | None = None) -> None:
    """Open a proposal, in place of any unsent one for its symbol."""
    if earlier := tx.book.proposals.get(proposal.symbol):
        end(tx, earlier, ProposalStatus.SUPERSEDED, f"replaced by {proposal.rule} {proposal.id}")
    if approved_by is None and is_automatic(tx, proposal.action):
        approved_by = AUTO
    if approved_by:
        _mark_approved(proposal, approved_by)
    tx.book.proposals[proposal.symbol] = proposal
    tx.record(
        Event.PROPOSAL_CREATED,
        **event_fields(proposal),
        shares=proposal.shares,
        reference_price=proposal.reference_price,
        status=proposal.status,
        approved_by=proposal.approved_by,
        rationale=proposal.rationale,
        sources=proposal.sources,
        plan=proposal.plan and proposal.plan.as_data(),
        expires_at=proposal.expires_at,
    )


def _mark_approved(proposal: Proposal, approver: str) -> None:
    proposal.status, proposal.approved_by = ProposalStatus.APPROVED, approver
    if proposal.action is Action.SELL:
        proposal.expires_at = None


def approve(tx: BookTransaction, proposal: Proposal, approver: str) -> None:
    _mark_approved(proposal, approver)
    tx.record(Event.PROPOSAL_APPROVED, **event_fields(proposal), by=approver)


def end(tx: BookTransaction, proposal: Proposal, status: ProposalStatus, reason: str) -> None:
    del tx.book.proposals[proposal.symbol]
    proposal.status = status
    tx.clear_alert("sale_waiting", proposal.symbol)
    tx.record(_ENDINGS[status], **event_fields(proposal), reason=reason)


def reject(tx: BookTransaction, proposal: Proposal) -> None:
    end(tx, proposal, ProposalStatus.REJECTED, f"rejected by {tx.engine.actor}")
    tx.clear_alert("sale_failed", proposal.symbol)
    if proposal.action is Action.BUY:
        tx.start_cooldown("rejection", proposal.symbol, tx.profile.entry.rejection_cooldown_minutes)
    elif proposal.is_partial:
        tx.book.positions[proposal.symbol].partial_taken = True
    else:
        # Turning down a profit must never silence a stop.
        kind = "stop" if proposal.rule in STOPS else "exit"
        tx.start_cooldown(kind, proposal.symbol, tx.profile.exit.rejection_cooldown_minutes)


def expire(tx: BookTransaction) -> None:
    book, now = tx.book, tx.now
    for proposal in [each for each in book.proposals.values() if each.expires_at and each.expires_at <= now]:
        end(tx, proposal, ProposalStatus.EXPIRED, "not answered in time")
    if book.cooldowns:
        book.cooldowns = {key: until for key, until in book.cooldowns.items() if until > now}


def sale_under_way(orders: list[Order], *, whole: bool) -> Order | None:
    """An open order that already does what a new sale would."""
    sales = (order for order in orders if order.action is Action.SELL and order.stop_price is None)
    return next((order for order in sales if not (whole and order.proposal.is_partial)), None)


def offer_exit(tx: BookTransaction, position: Position, due: Exit, price: Decimal, orders: list[Order]) -> None:
    """Propose an exit that has fired, unless it is already in hand or you have just turned it down."""
    symbol, is_stop, whole = position.symbol, due.rule in STOPS, due.rule != ExitRule.PARTIAL_TAKE_PROFIT
    if sale_under_way(orders, whole=whole):
        return
    if tx.cooldown_end("stop", symbol) or (not is_stop and tx.cooldown_end("exit", symbol)):
        return
    waiting = tx.book.proposals.get(symbol)
    if waiting and waiting.action is Action.SELL and not (waiting.is_partial and whole):
        if waiting.status is ProposalStatus.APPROVED:
            return
        if not is_automatic(tx, Action.SELL) and (waiting.rule in STOPS or not is_stop):
            return
    propose(tx, draft(tx, symbol, Action.SELL, due.shares, price, due.rule, due.reason))


def carry_on_selling(tx: BookTransaction, order: Order) -> None:
    """A sale ended with shares unsold. A proposal has one order, so the rest gets a proposal of its own."""
    ended, position = order.proposal, tx.book.positions.get(order.symbol)
    if position is None or not position.shares:
        return
    if (ended.is_partial and order.filled_shares) or (ended.stop_price and not order.filled_shares):
        return
    waiting = tx.book.proposals.get(order.symbol)
    if waiting and (ended.is_partial or (waiting.status is ProposalStatus.APPROVED and not waiting.is_partial)):
        return
    shares = ended.shares if ended.is_partial else position.shares
    price = position.price or ended.reference_price
    rest = draft(tx, order.symbol, Action.SELL, shares, price, ended.rule, ended.rationale)
    propose(tx, rest, None if ended.approved_by == AUTO else ended.approved_by)
