"""Outside the lock: send what was claimed, and read back what became of it."""

from collections.abc import Callable
from dataclasses import replace

from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import MARKET
from cortex_cli.domain.orders import Order, OrderStatus
from cortex_cli.engine import orders
from cortex_cli.engine.context import Engine
from cortex_cli.engine.gate.gate_pass import GatePass, Tried, Work
from cortex_cli.engine.gate.resting import keep_stops
from cortex_cli.engine.reconcile import absorb
from cortex_cli.engine.snapshot import Snapshot, observe

Plan = Callable[[GatePass], None]

ROUNDS_MAX = 4
"""Cancel, sell, protect what is left and read back: each step needs the broker's answer to the one before."""
POLL_PAUSES_SECONDS = (0.0, 0.25, 0.5, 1.0, 2.0)


def trade(engine: Engine, snapshot: Snapshot, plan: Plan | None = None) -> None:
    """Absorb the snapshot, let `plan` propose, and claim what is approved, all in one commit. Then carry it out."""
    tried: Tried = set()
    for round_number in range(ROUNDS_MAX + 1):
        if engine.posture_now:
            engine.posture = engine.posture_now()
        try:
            with engine.transaction() as tx:
                gate = GatePass(tx, snapshot, absorb(tx, snapshot), tried)
                if plan and round_number == 0:
                    plan(gate)
                if round_number < ROUNDS_MAX:
                    gate.claim_approved()
                    keep_stops(gate)
            if engine.dry_run or not (gate.work.send or gate.work.cancel or gate.work.read_again):
                return
            awaited = _carry_out(engine, gate.work)
        finally:
            engine.store.release_sender()
        _wait_for_end(engine, awaited)
        try:
            snapshot = observe(engine, quotes=snapshot.quotes)
        except ServiceError as error:
            engine.degrade(f"the account could not be read back: {error.message}")
            return


def _carry_out(engine: Engine, work: Work) -> list[Order]:
    """Returns the orders that should end within moments."""
    for unwanted in work.cancel:
        try:
            engine.broker.cancel(unwanted)
        except ServiceError as error:
            engine.degrade(f"order {unwanted.id} could not be cancelled: {error.message}")
    if not work.send:
        return work.cancel
    reports = engine.broker.submit(work.send)
    awaited = list(work.cancel)
    with engine.transaction() as tx:
        for sent, report in zip(work.send, reports, strict=True):
            order = tx.book.orders.get(sent.client_id)
            tx.book.marks.senders.pop(sent.client_id, None)
            if order is None:
                continue
            if report.status is OrderStatus.REJECTED and order.attempts > 1 and report.broker_id is None:
                # The first attempt may exist, and may be the very reason for this refusal.
                report = replace(report, status=OrderStatus.UNKNOWN)
            orders.apply_report(tx, order, report)
            if order.status in (OrderStatus.UNKNOWN, OrderStatus.REJECTED):
                engine.degrade(orders.trouble(order))
            elif order.status is OrderStatus.WORKING and order.proposal.intent.terms == MARKET:
                awaited.append(order)
    return awaited


def _wait_for_end(engine: Engine, awaited: list[Order]) -> None:
    """A short wait lets most fills be reported by the command that caused them. Later ticks settle the rest."""
    for pause in POLL_PAUSES_SECONDS if awaited else ():
        engine.clock.sleep(pause)
        try:
            reports = engine.broker.lookup(awaited)
        except ServiceError:
            return  # The read-back that follows reports the failure.
        ended = {client_id for client_id, report in reports.items() if report.status is not OrderStatus.WORKING}
        awaited = [order for order in awaited if order.client_id not in ended]
        if not awaited:
            return
