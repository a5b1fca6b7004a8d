"""What a person, or an agent, asks for between ticks."""

from collections.abc import Collection
from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.account import Halted, Resumed
from cortex_cli.domain.brakes import Brake
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.errors import BadInput, Refused, ServiceError
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Action, ExitRule, Intent
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import OrderReport, OrderStatus, Proposal, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine import corporate_actions, orders, positions, proposals
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.brakes import restart_peak
from cortex_cli.engine.context import Engine, Refusal
from cortex_cli.engine.entries import draft_buy, obstacle
from cortex_cli.engine.gate.buys import check_buy, claim_buy
from cortex_cli.engine.gate.dispatch import Plan, trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.ports import Skip
from cortex_cli.engine.reading import observe
from cortex_cli.strategy.exits import sale_of


def find_open(book: Book, proposal_id: str, now: datetime) -> Proposal:
    proposal = next((each for each in book.proposals.values() if each.id == proposal_id), None)
    if proposal is None:
        raise Refused(f"no open proposal is called {proposal_id}", code="not_open")
    if proposal.expires_at and proposal.expires_at <= now:
        raise Refused(f"proposal {proposal_id} expired at {wall_clock(proposal.expires_at)}", code="expired")
    return proposal


def managed(book: Book, symbol: str) -> Position:
    position = book.positions.get(symbol)
    if position is None:
        raise Refused(f"{symbol} is not held", code="not_held")
    if not position.shares:
        raise Refused(f"{symbol} is held outside Cortex; `cortex adopt {symbol}` takes it over", code="not_managed")
    return position


def request(engine: Engine, plan: Plan, to_buy: Collection[str] = ()) -> None:
    """Like `trade`, but a refusal is raised only after the commit, so that it and the broker's news are on record."""
    refusals: list[Refused] = []

    def guarded(gate: GatePass) -> None:
        try:
            plan(gate)
        except Refused as refusal:
            refusals.append(refusal)

    trade(engine, observe(engine, to_buy), guarded)
    if refusals:
        raise refusals[0]


def _refuse(gate: GatePass, proposal: Proposal, refusal: Refusal | None, status: ProposalStatus) -> None:
    if refusal:
        gate.record_refusal(proposal, refusal, status)
        raise Refused(f"{proposal.action} {proposal.symbol} refused: {refusal.message}", code=refusal.code)


def propose_buy(engine: Engine, intent: Intent) -> None:
    """Propose a buy that would pass the gate now, or raise Refused. It passes the gate again when it is sent."""

    def plan(gate: GatePass) -> None:
        tx, symbol = gate.tx, intent.symbol
        closed = None if engine.in_hours(tx.now) else Skip(symbol, "market_closed", "the market is closed")
        drafted = obstacle(tx, symbol) or closed or draft_buy(gate, intent, tx.book.equity)
        if isinstance(drafted, Skip):
            refusal = Refusal(drafted.reason, drafted.message)
        elif checked := check_buy(gate, drafted, gate.commitments):
            refusal = checked
        else:
            proposals.propose(tx, drafted)
            return
        numbers = {"limit": refusal.limit, "actual": refusal.actual}
        tx.record(Event.ENTRY_SKIPPED, symbol=symbol, reason=refusal.code, message=refusal.message, **numbers)
        raise Refused(refusal.message, code=refusal.code)

    request(engine, plan, [intent.symbol])


def confirm(engine: Engine, proposal_id: str, *, requote: bool = False) -> None:
    """A refused proposal stays open, so that it can be confirmed again once the cause is gone."""

    def plan(gate: GatePass) -> None:
        tx = gate.tx
        proposal = find_open(tx.book, proposal_id, tx.now)
        if proposal.action is Action.BUY:
            _refuse(gate, proposal, claim_buy(gate, proposal, approver=engine.actor, requote=requote), proposal.status)
        else:
            _refuse(gate, proposal, why_blocked(tx, Action.SELL), proposal.status)
            proposals.approve(tx, proposal, engine.actor)

    asked = find_open(engine.peek(), proposal_id, engine.clock.now())
    request(engine, plan, [asked.symbol] if asked.action is Action.BUY else ())


def reject(engine: Engine, proposal_id: str) -> None:
    with engine.transaction() as tx:
        proposals.reject(tx, find_open(tx.book, proposal_id, tx.now))


def close(engine: Engine, symbol: str | None) -> None:
    """Sell one managed position, or all of them. Asking is the confirmation."""

    def plan(gate: GatePass) -> None:
        tx, book = gate.tx, gate.tx.book
        chosen = [managed(book, symbol)] if symbol else [each for each in book.positions.values() if each.shares]
        open_orders = book.open_orders()
        for position in chosen:
            intent = sale_of(position, ExitRule.MANUAL, f"closed by {engine.actor}")
            if order := proposals.sale_under_way(open_orders.get(position.symbol, []), intent):
                if symbol:
                    raise Refused(f"{symbol} is already being sold by order {order.id}", code="already_selling")
                continue
            sale = proposals.draft_sale(
                tx, position, intent, book.marks.price(position.symbol) or position.cost or ZERO
            )
            _refuse(gate, sale, why_blocked(tx, Action.SELL), ProposalStatus.REFUSED)
            proposals.propose(tx, sale, engine.actor)

    request(engine, plan)


def halt(engine: Engine, reason: str, *, all_orders: bool) -> None:
    """Halt, and cancel the working buys. A plain halt never narrows a halt of all orders: only `resume` does."""
    with engine.transaction() as tx:
        all_orders |= tx.book.halt is not None and tx.book.halt.all_orders
        tx.apply(Halted(scope="all" if all_orders else "entries", reason=reason))
    if any(order.is_open and order.action is Action.BUY for order in tx.book.orders.values()):
        try:
            trade(engine, observe(engine, prices=False))
        except ServiceError as error:
            engine.degrade(f"the working buys are not cancelled yet; the next tick tries again: {error.message}")


def resume(engine: Engine) -> None:
    """Lift your own halt and those of the brakes. The daily-loss halt lasts out its day."""
    with engine.transaction() as tx:
        if Brake.DRAWDOWN in tx.book.brakes.halts:
            restart_peak(tx)
        if tx.book.halt or tx.book.brakes.halt_at(tx.now):
            tx.apply(Resumed())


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
    orders_then = engine.peek().orders.values()
    asked = next((each for each in orders_then if order_id in (each.id, each.proposal.id, each.client_id)), None)
    not_unknown = Refused(
        f"no unknown order is called {order_id}; `cortex orders --open` lists them", code="not_unknown"
    )
    if asked is None or not asked.is_open:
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
        orders.apply_report(gate.tx, order, report)

    request(engine, plan)
