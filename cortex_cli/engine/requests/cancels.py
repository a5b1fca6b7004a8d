"""Cancelling an order that rests at the broker."""

from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.errors import Refused, excerpt
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Action, ExitRule
from cortex_cli.domain.orders import Order
from cortex_cli.engine import proposals
from cortex_cli.engine.context import Engine
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.requests.base import open_order, request


def cancel(engine: Engine, order_id: str) -> None:
    """Cancel a buy or a limit sale. The engine is degraded if the broker has not ended it by the time this returns."""
    if _withdraw_unsent(engine, order_id):
        return
    not_open = Refused(
        f"no open order is called {excerpt(order_id)}; `cortex orders --open` lists them", code="not_open"
    )

    def plan(gate: GatePass) -> None:
        if (order := open_order(gate.tx.book, order_id)) is None:
            raise not_open
        _require_cancellable(engine, order)
        gate.tx.record(Event.CANCEL_ASKED, symbol=order.symbol, order_id=order.id)
        gate.cancel(order)

    request(engine, plan)
    if order := open_order(engine.peek(), order_id):
        engine.degrade(f"the broker has not cancelled order {order.id} yet, so it may still fill")


def _withdraw_unsent(engine: Engine, proposal_id: str) -> bool:
    """Whether it was one that Cortex still kept: a sale by hand for the open, or a buy that waits for its limit."""
    with engine.transaction() as tx:
        for each in tx.book.proposals.values():
            if each.id == proposal_id and (each.is_held or each.rule == ExitRule.MANUAL):
                proposals.end(tx, each, ProposalWithdrawn, f"cancelled by {engine.actor}")
                return True
    return False


def _require_cancellable(engine: Engine, order: Order) -> None:
    if engine.posture.on_all:
        raise Refused(engine.posture.on_all.message, code=engine.posture.on_all.code)
    if order.protects:
        message = f"order {order.id} is the stop of `exit.brokerStop`; `cortex set {order.symbol} --stop P` moves it"
        raise Refused(message, code="not_cancellable")
    if order.action is Action.SELL and not order.is_limit_sale:
        message = f"order {order.id} is an exit, and would be sent again; `cortex halt --all` holds sales"
        raise Refused(message, code="not_cancellable")
    if not order.can_be_cancelled:
        raise Refused(f"order {order.id} is {order.status}, so the broker cannot cancel it yet", code="in_flight")
