"""The account at a glance, as the last tick left it."""

from datetime import datetime

from pydantic import Field

from cortex_cli.app.home import Home
from cortex_cli.app.last_ticks import TICKS
from cortex_cli.app.settings import ActiveProfile, active_profile, without_key
from cortex_cli.capabilities.base import Data, Input, Output
from cortex_cli.capabilities.views.paging import Page, PageInput
from cortex_cli.capabilities.views.records import ProposalView, open_proposals
from cortex_cli.domain.book import Book, Position
from cortex_cli.domain.money import Amount, cents, percent_change, tidy
from cortex_cli.domain.orders import Order, OrderStatus
from cortex_cli.domain.secrets import mask
from cortex_cli.engine.documents import PAPER, book_document
from cortex_cli.strategy.exits import Exits


class StatusInput(Input):
    refresh: bool = Field(False, description="Read the broker and the quotes now. Nothing is saved.")


class LevelView(Data):
    rule: str
    price: Amount
    distance_pct: Amount | None


class StopView(Data):
    shares: Amount
    price: Amount


class PositionView(Data):
    symbol: str
    shares: Amount
    managed: bool
    managed_shares: Amount
    cost_basis: Amount | None
    price: Amount | None
    priced_at: datetime | None
    high_water_mark: Amount | None
    value: Amount
    unrealized_pnl: Amount | None
    opened_at: datetime
    unprotected: bool
    unprotected_reason: str | None
    levels: list[LevelView]
    nearest_exit: LevelView | None
    broker_stop: StopView | None
    uncovered_shares: Amount
    """Managed shares that no stop at the broker covers."""


class HaltView(Data):
    reason: str
    all_orders: bool


class AlertView(Data):
    kind: str
    symbol: str | None
    message: str
    since: datetime


class TickView(Data):
    at: datetime
    exit_code: int
    problems: list[str]


class Status(Output):
    now: datetime
    as_of: datetime | None
    mode: str
    armed: bool
    account: str | None
    broker_stops: bool
    execution: str
    exit_execution: str
    market_open: bool
    halted: HaltView | None
    cash: Amount
    equity: Amount
    day_pnl: Amount
    positions: list[PositionView]
    proposals: list[ProposalView]
    open_orders: int
    alerts: list[AlertView]
    ticks: dict[str, TickView | None]
    warnings: list[str]


def status(home: Home, args: StatusInput) -> Status:
    """Show equity, cash, the day's result, positions with their exit levels, open proposals and the last ticks."""
    chosen, now = active_profile(home), home.clock.now()
    book, profile = current_book(home, chosen, refresh=args.refresh), chosen.profile
    halt, exits, ticks = book.halted(now), Exits(profile), home.store.read(TICKS).last
    orders = book.open_orders()
    return Status(
        now=now,
        as_of=book.synced_at,
        mode=profile.mode,
        armed=chosen.armed,
        account=mask(book.account_id) if book.account_id and profile.mode == "live" else None,
        broker_stops=profile.exit.broker_stop and profile.mode == "live",
        execution=profile.execution,
        exit_execution=profile.exit_execution,
        market_open=profile.calendar.is_open(now),
        halted=HaltView(reason=halt.reason, all_orders=halt.all_orders) if halt else None,
        cash=cents(book.cash_after_fills),
        equity=cents(book.equity),
        day_pnl=cents(book.day_pnl),
        positions=[
            position_view(book.positions[symbol], exits, orders.get(symbol, [])) for symbol in sorted(book.positions)
        ],
        proposals=open_proposals(home, book),
        open_orders=sum(order.is_open for order in book.orders.values()),
        alerts=[AlertView.model_validate(alert, from_attributes=True) for alert in book.alerts.values()],
        ticks={
            name: TickView.model_validate(ticks[name], from_attributes=True) if name in ticks else None
            for name in ("intake", "manage")
        },
        warnings=[*chosen.warnings, *filter(None, [without_key(home, profile)])],
    )


class Positions(Page):
    positions: list[PositionView]


def positions(home: Home, args: PageInput) -> Positions:
    """List positions with their peaks and exit levels, as the last tick left them."""
    held = status(home, StatusInput()).positions
    return Positions(positions=args.cut(held), total=len(held), next_offset=args.next_offset(len(held)))


def current_book(home: Home, chosen: ActiveProfile, *, refresh: bool = False) -> Book:
    """The stored book. A refresh, or a paper account that no tick has opened yet, is worked out in memory."""
    book = home.store.read(book_document(chosen.book))
    if not refresh and (book.synced_at or chosen.book != PAPER):
        return book
    from cortex_cli.app.wiring import open_engine
    from cortex_cli.engine.reconcile import absorb, observe

    with open_engine(home, chosen, dry_run=True) as (engine, _):
        view = observe(engine, quotes=None if refresh else {})
        with engine.transaction() as tx:
            absorb(tx, view)
    if not refresh:
        tx.book.synced_at = None
    return tx.book


def position_view(position: Position, exits: Exits, orders: list[Order]) -> PositionView:
    last, cost = position.price, position.cost
    levels = [
        LevelView(rule=rule, price=tidy(price), distance_pct=cents(percent_change(last, price)) if last else None)
        for rule, price in (exits.levels(position) if position.shares else ())
    ]
    working = (order for order in orders if order.status is OrderStatus.WORKING)
    stop = next((StopView(shares=each.unfilled, price=each.stop_price) for each in working if each.stop_price), None)
    reference = last or cost or 0
    return PositionView(
        symbol=position.symbol,
        shares=position.total_shares,
        managed=bool(position.shares),
        managed_shares=position.shares,
        cost_basis=cost,
        price=last if not position.unprotected or cost is None else None,
        priced_at=position.priced_at,
        high_water_mark=position.peak,
        value=cents(position.value),
        unrealized_pnl=cents(position.total_shares * (last - cost)) if last and cost else None,
        opened_at=position.opened_at,
        unprotected=position.unprotected is not None,
        unprotected_reason=position.unprotected,
        levels=levels,
        nearest_exit=min(levels, key=lambda level: abs(level.price - reference), default=None),
        broker_stop=stop,
        uncovered_shares=position.shares - (stop.shares if stop else 0),
    )
