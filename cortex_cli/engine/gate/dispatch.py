"""The gate's loop: commit what is to be done, do it, read back what became of it, and repeat while there is more."""

from collections.abc import Callable
from functools import partial

from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Action
from cortex_cli.domain.orders import CANCELLABLE, ENDED, Order, OrderReport, ProposalStatus
from cortex_cli.engine import approvals, proposals
from cortex_cli.engine.calls import Deadline
from cortex_cli.engine.context import Engine
from cortex_cli.engine.gate import additions, buys, sales, unlisted
from cortex_cli.engine.gate.attempts import Attempt, Attempts
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.gate.resting import cover_the_rest, keep_stops
from cortex_cli.engine.gate.sending import REPLY_SECONDS, Sending
from cortex_cli.engine.reading import observe_again
from cortex_cli.engine.reconcile import absorb
from cortex_cli.engine.snapshot import Part, Snapshot

Plan = Callable[[GatePass], None]

ROUNDS_MAX = 10
"""Cancel, sell, try again, protect what is left and read back: each step needs the answer to the one before."""
POLL_PAUSES_SECONDS = (0.0, 0.25, 0.5, 1.0, 2.0)


def trade(engine: Engine, snapshot: Snapshot, plan: Plan | None = None, attempts: Attempts | None = None) -> Snapshot:
    """Absorb the snapshot, let `plan` propose, and claim what is approved, in one commit; then carry it out.

    Returns the last snapshot.
    """
    attempts = attempts or Attempts()
    sending, is_read_back = Sending(engine, attempts), True
    try:
        for round_number in range(ROUNDS_MAX + 1):
            engine.refresh_posture()
            with engine.transaction() as tx:
                gate = GatePass(tx, snapshot, absorb(tx, snapshot), attempts)
                if plan and round_number == 0:
                    plan(gate)
                if round_number < ROUNDS_MAX:
                    _review_open_orders(gate)
                    _claim_approved(gate)
                    keep_stops(gate)
                if gate.abilities.has_approvals:
                    approvals.tell_of_other_requests(tx, snapshot)
            has_work = bool(gate.work.send or gate.work.cancel)
            if engine.dry_run or (is_read_back and not (has_work or sending.awaits_answers)):
                break
            if has_work:
                ended = _wait_for_end(engine, sending.carry_out(gate.work), attempts)
            else:
                ended = _wait_for_end(engine, sending.finish(), attempts) if is_read_back else {}
            if engine.focus and not (engine.focus.reads_back or engine.peek().orders or engine.peek().proposals):
                break
            is_read_back = not _has_only_freed_shares(gate, ended)
            snapshot = (
                observe_again(engine, snapshot) if is_read_back else snapshot.after_cancels(gate.work.cancel, ended)
            )
    finally:
        engine.store.release_sender()
    for part in snapshot.failures if snapshot.is_patient else ():
        engine.degrade(str(snapshot.failure(part)))
    return snapshot


def _review_open_orders(gate: GatePass) -> None:
    for orders in gate.tx.book.open_orders().values():
        for order in orders:
            unlisted.settle(gate, order, [each for each in orders if each is not order and each.is_open])
            if order.can_be_cancelled and order.action is Action.BUY:
                buys.cancel_if_late(gate, order)
            elif approvals.is_being_declined(gate.tx.book, order) and sales.may_sell(gate):
                gate.cancel(order)
            elif order.can_be_cancelled and not order.protects:
                sales.chase(gate, order)


def _claim_approved(gate: GatePass) -> None:
    """Sales first, then buys in the order of their proposing."""
    book = gate.tx.book
    approved = [proposal for proposal in book.proposals.values() if proposal.status is ProposalStatus.APPROVED]
    open_orders = book.open_orders() if approved else {}
    for proposal in sorted(approved, key=lambda proposal: proposal.action is Action.BUY):
        if proposals.approval_has_lapsed(gate.tx, proposal):
            proposals.end(gate.tx, proposal, ProposalWithdrawn, "it may no longer be sent unasked")
        elif proposal.action is Action.SELL and sales.is_spent(gate, proposal):
            proposals.end(gate.tx, proposal, ProposalWithdrawn, "another order has sold that part")
        elif proposal.action is Action.SELL:
            if not cover_the_rest(gate, proposal, orders := open_orders.get(proposal.symbol, [])):
                sales.claim_sale(gate, proposal, orders)
        elif proposal.is_held and additions.is_void(gate, proposal):
            proposals.end(gate.tx, proposal, ProposalWithdrawn, "the position that it was to add to has changed")
        elif not gate.snapshot.why_no_buys():
            buys.claim_or_refuse(gate, proposal)


def _has_only_freed_shares(gate: GatePass, ended: dict[str, OrderReport]) -> bool:
    """Whether resting stops have just been cancelled, and nothing was bought.

    Their shares are uncovered, and the holdings would tell nothing new, so the next step goes before the read-back.
    """
    work = gate.work
    if gate.abilities.lists_at_once or any(order.action is Action.BUY for order in (*work.send, *work.cancel)):
        return False
    if any(sales.is_void(gate.tx.book.positions.get(order.symbol), order) for order in work.cancel):
        return False  # The broker may have adjusted it, so the book does not know how many shares it held.
    if Part.ORDER_LIST in gate.snapshot.failures and not all(map(gate.snapshot.has_found, work.cancel)):
        return False  # It may have ended long ago, and another home's stop may hold its shares.
    return all(order.protects for order in work.cancel) and any(order.client_id in ended for order in work.cancel)


def _wait_for_end(engine: Engine, awaited: list[Order], attempts: Attempts) -> dict[str, OrderReport]:
    """Wait a little, so that most fills are reported by the command that caused them. Later ticks settle the rest.

    Returns the reports of those that have ended. A cancel that has ended has left shares uncovered, so from then on
    the others are not waited for.
    """
    ended: dict[str, OrderReport] = {}
    if not awaited:
        return ended
    cancels = {order.client_id for order in awaited if attempts.has(Attempt.CANCEL, order.client_id)}
    for pause in POLL_PAUSES_SECONDS:
        engine.clock.sleep(pause)
        reports = Deadline(REPLY_SECONDS).wait(engine.start(partial(engine.broker.lookup, awaited)))
        if isinstance(reports, ServiceError):
            break  # The read-back that follows reports the failure.
        ended |= {client_id: report for client_id, report in reports.items() if report.status in ENDED}
        working = {client_id for client_id, report in reports.items() if report.status in CANCELLABLE}
        awaited = [order for order in awaited if order.client_id in working or order.client_id not in reports]
        if not awaited or (pause and cancels & ended.keys()):
            break
    return ended
