"""What only the owner can tell the book: a corporate action, whose shares are whose, an order's fate."""

from dataclasses import replace
from decimal import Decimal

from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.errors import BadInput, Refused
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import OrderReport, OrderStatus
from cortex_cli.engine import approvals, corporate_actions, orders, positions
from cortex_cli.engine.context import Engine
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.reading import observe
from cortex_cli.engine.requests.base import open_order, request


def record_action(engine: Engine, action: CorporateAction, child_value: Decimal = ZERO) -> None:
    """Book a corporate action on a person's word. Prices are not read, since they would look like a crash."""
    symbol, is_move = action.symbol, corporate_actions.moves_the_holding(action)
    if engine.peek().marks.synced_at is None:
        trade(engine, observe(engine, prices=False))
    position = engine.peek().positions.get(symbol)
    if position is None:
        raise Refused(f"{symbol} is not held", code="not_held")
    if corporate_actions.is_applied(position, action, engine.actor):
        day = position.splits[-1].day if action.split else position.payouts[-1].day
        code = "already_split" if action.split else "already_applied"
        raise Refused(f"a {action.kind} of {symbol} was already applied for {day}", code=code)
    if reason := corporate_actions.why_impossible(engine.peek(), action, child_value):
        raise BadInput(reason)
    if is_move:
        trade(engine, observe(engine, prices=False, recorded={action: engine.actor}))
        if (left := engine.peek().positions.get(symbol)) and left.lots:
            shown = f"does not show {action.into} in place of {symbol} yet" if action.into else f"still shows {symbol}"
            raise Refused(f"the broker {shown}, so nothing was changed", code="still_held")
        return
    engine.broker.follow({}, [action])
    with engine.transaction() as tx:
        position = tx.book.positions.get(symbol)
        if position and not corporate_actions.is_applied(position, action, engine.actor):
            corporate_actions.apply(tx, position, action, engine.actor, child_value)


def adopt(engine: Engine, symbol: str | None) -> None:
    """Adopt one holding, or all of them."""

    def plan(gate: GatePass) -> None:
        tx, book = gate.tx, gate.tx.book
        if symbol and symbol not in book.positions:
            raise Refused(f"the broker shows no {symbol}", code="not_held")
        if symbol and not book.positions[symbol].external_shares:
            raise Refused(f"{symbol} is already managed", code="already_managed")
        for position in [book.positions[symbol]] if symbol else book.positions.values():
            if position.external_shares:
                positions.adopt(tx, position.symbol, position.external_shares, tx.now)

    request(engine, plan)


def resolve(engine: Engine, order_id: str, report: OrderReport) -> None:
    """Take a person's word for an order that the broker does not list. A listing would have the last word."""
    asked = open_order(engine.peek(), order_id)
    not_unknown = Refused(
        f"no unknown order is called {order_id}; `cortex orders --open` lists them", code="not_unknown"
    )
    if asked is None:
        raise not_unknown
    client_id, attempts, was_working = asked.client_id, asked.attempts, asked.status is OrderStatus.WORKING

    def plan(gate: GatePass) -> None:
        order, is_unlisted = gate.tx.book.orders.get(client_id), client_id in gate.snapshot.unlisted
        if was_working and not is_unlisted:
            raise not_unknown
        if order is None or not order.is_open or (order.status is OrderStatus.WORKING and not was_working):
            return
        if order.attempts != attempts or not (is_unlisted or client_id in gate.snapshot.reports):
            raise Refused(f"order {order.id} is being sent or cannot be looked up now; try again", code="in_flight")
        if report.filled_shares > order.shares:
            raise Refused(f"order {order.id} was for only {plain(order.shares)} shares", code="overfilled")
        if report.filled_shares < order.filled_shares:
            filled = plain(order.filled_shares)
            raise Refused(f"order {order.id} has filled {filled} shares; give --filled and --price", code="underfilled")
        # A stop or limit that is approved after all has to count as working again, which a cancelled one cannot.
        may_turn_up = (
            order.is_resting_sale and not report.filled_shares and approvals.may_be_in_the_app(gate.tx.book, order)
        )
        orders.apply_report(gate.tx, order, replace(report, status=OrderStatus.LOST) if may_turn_up else report)

    request(engine, plan)
