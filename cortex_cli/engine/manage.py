"""The exit tick."""

from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote
from cortex_cli.domain.orders import OrderStatus
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction, Engine
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.marks import usable_quote
from cortex_cli.engine.orders import trouble
from cortex_cli.engine.ports import ExtraExits, Pick
from cortex_cli.engine.reconcile import observe
from cortex_cli.strategy.exits import Exit
from cortex_cli.strategy.ranges import average_true_range

_ALERTS_THAT_DEGRADE = ("sale_waiting", "sale_failed")


def manage(engine: Engine, extra_exits: ExtraExits | None = None) -> None:
    snapshot = observe(engine)
    wants_bars = engine.profile.exit.atr_stop_multiplier is not None and engine.in_hours(engine.clock.now())
    if wants_bars and engine.history and engine.history.remote:
        # The other exits go first, so that a slow feed of bars cannot delay them.
        trade(engine, snapshot, check_exits)
        if bars := _fetch_bars(engine, list(snapshot.account.holdings)):
            trade(engine, observe(engine), lambda gate: check_exits(gate, bars))
    else:
        bars = _fetch_bars(engine, list(snapshot.account.holdings)) if wants_bars else {}
        trade(engine, snapshot, lambda gate: check_exits(gate, bars))
    if extra_exits:
        _run_extra_exits(engine, extra_exits)
    _report_faults(engine)


def check_exits(gate: GatePass, bars: dict[str, list[Bar]] | None = None) -> None:
    tx, quotes = gate.tx, gate.snapshot.quotes
    if not tx.engine.in_hours(tx.now):
        return
    _take_ranges(tx, bars or {})
    open_orders, first_to_fire = tx.book.open_orders(), tx.engine.exits.first_to_fire
    for symbol, position in tx.book.positions.items():
        if not position.shares or symbol not in quotes:  # Bought since the quotes were read: the next tick has it.
            continue
        quote = usable_quote(tx, quotes, symbol)
        fault = quote.reason if isinstance(quote, NoQuote) else None
        if symbol in gate.snapshot.account.unreadable:
            fault = "the broker's count of its shares cannot be read"
        elif position.cost is None and fault is None:
            fault = "the broker gives no cost for it, so only exits that need none apply"
        if fault:
            tx.alert("unprotected", symbol, f"{symbol} is unprotected: {fault}")
            tx.engine.degrade(f"{symbol} is unprotected: {fault}")
        elif position.unprotected:
            tx.clear_alert("unprotected", symbol)
        position.unprotected = fault
        if not isinstance(quote, NoQuote) and (due := first_to_fire(position, quote.price, tx.now)):
            proposals.offer_exit(tx, position, due, quote.price, open_orders.get(symbol, []))


def _run_extra_exits(engine: Engine, extra_exits: ExtraExits) -> None:
    now = engine.clock.now()
    held = engine.peek().positions.values() if engine.in_hours(now) else ()
    decision = extra_exits.due([each for each in held if each.shares and each.price and not each.unprotected], now)
    for failure in decision.failures:
        engine.degrade(failure)
    if not decision.sells:
        return
    try:
        snapshot = observe(engine)
    except ServiceError as error:
        engine.degrade(f"the sales that plugins call for must wait: {error.message}")
    else:
        trade(engine, snapshot, lambda gate: _offer_sales(gate, decision.sells))


def _offer_sales(gate: GatePass, picks: list[Pick]) -> None:
    tx, open_orders = gate.tx, gate.tx.book.open_orders()
    for pick in picks:
        position, quote = tx.book.positions.get(pick.symbol), usable_quote(tx, gate.snapshot.quotes, pick.symbol)
        if position and position.shares and not isinstance(quote, NoQuote):
            due = Exit(pick.rule, position.shares, pick.rationale)
            proposals.offer_exit(tx, position, due, quote.price, open_orders.get(pick.symbol, []))


def _fetch_bars(engine: Engine, held: list[str]) -> dict[str, list[Bar]]:
    """Bars for the holdings that have no ATR for today. One with no bars gets an empty list."""
    book, day = engine.peek(), trading_date(engine.clock.now())
    is_today = book.day is not None and book.day.date == day
    known = {symbol for symbol, each in book.positions.items() if not each.shares or (is_today and each.atr)}
    bars: dict[str, list[Bar]] = {symbol: [] for symbol in held if symbol not in known}
    if bars and engine.history:
        try:
            bars |= engine.history.bars(list(bars), engine.profile.exit.atr_period + 1, day)
        except ServiceError as error:
            engine.degrade(f"the ATR stop is skipped: {error.message}")
    return bars


def _take_ranges(tx: BookTransaction, bars: dict[str, list[Bar]]) -> None:
    for symbol, days in bars.items():
        position = tx.book.positions.get(symbol)
        if position and position.shares:
            position.atr = average_true_range(days, tx.profile.exit.atr_period)
            if position.atr:
                tx.clear_alert("no_atr", symbol)
            else:
                tx.alert("no_atr", symbol, f"{symbol} has no daily bars, so its ATR stop is skipped")


def _report_faults(engine: Engine) -> None:
    """Lasting faults keep the tick degraded for as long as they last."""
    book = engine.peek()
    for alert in book.alerts.values():
        if alert.kind in _ALERTS_THAT_DEGRADE and not engine.dry_run:
            engine.degrade(alert.message)
    for order in book.orders.values():
        if order.status is OrderStatus.UNKNOWN:
            engine.degrade(trouble(order))
