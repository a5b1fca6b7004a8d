"""The exit tick."""

from cortex_cli.domain.book import AlertKind
from cortex_cli.domain.book_events.positions import AtrRead
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.market import Bar, NoQuote
from cortex_cli.domain.orders import OrderStatus
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction, Engine
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.orders import trouble
from cortex_cli.engine.ports import Decider, Situation
from cortex_cli.engine.snapshot import observe
from cortex_cli.strategy.ranges import average_true_range

_ALERTS_THAT_DEGRADE = (AlertKind.SALE_WAITING, AlertKind.SALE_FAILED)


def manage(engine: Engine, adviser: Decider | None = None) -> None:
    """Send the exits that are due. The `adviser` is asked for more sales only after that, so it delays none."""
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
    if adviser:
        _ask_adviser(engine, adviser)
    _report_faults(engine)


def check_exits(gate: GatePass, bars: dict[str, list[Bar]] | None = None) -> None:
    tx, faults = gate.tx, gate.tx.book.marks.faults
    if not tx.engine.in_hours(tx.now):
        return
    _take_ranges(tx, bars or {})
    open_orders, first_to_fire = tx.book.open_orders(), tx.engine.strategy.exits.first_to_fire
    for symbol, position in tx.book.positions.items():
        if not position.lots or symbol not in gate.quotes:  # Bought since the quotes were read: the next tick has it.
            continue
        quote = gate.quotes[symbol]
        fault = quote.reason if isinstance(quote, NoQuote) else None
        if symbol in gate.snapshot.account.unreadable:
            fault = "the broker's count of its shares cannot be read"
        elif position.cost is None and fault is None:
            fault = "the broker gives no cost for it, so only exits that need none apply"
        if fault:
            faults[symbol] = fault
            tx.alert(AlertKind.UNPROTECTED, symbol, f"{symbol} is unprotected: {fault}")
            tx.engine.degrade(f"{symbol} is unprotected: {fault}")
        else:
            faults.pop(symbol, None)
            tx.clear_alert(AlertKind.UNPROTECTED, symbol)
        if not isinstance(quote, NoQuote) and (intent := first_to_fire(position, quote.price, tx.now)):
            proposals.offer_sale(tx, position, intent, quote.price, open_orders.get(symbol, []))


def offer_sales(gate: GatePass, intents: list[Intent]) -> None:
    """Propose the sales that a decider asks for, at the last known price."""
    tx, open_orders = gate.tx, gate.tx.book.open_orders()
    for intent in intents:
        position, price = tx.book.positions.get(intent.symbol), tx.book.marks.price(intent.symbol)
        if position and position.lots and price:
            proposals.offer_sale(tx, position, intent, price, open_orders.get(intent.symbol, []))


def _ask_adviser(engine: Engine, adviser: Decider) -> None:
    decision = adviser.decide(Situation(engine.clock.now(), {}, {}, engine.peek(), lambda signal: 0))
    for failure in decision.failures:
        engine.degrade(failure)
    if not decision.sells:
        return
    try:
        snapshot = observe(engine)
    except ServiceError as error:
        engine.degrade(f"the sales that plugins call for must wait: {error.message}")
    else:
        trade(
            engine,
            snapshot,
            lambda gate: offer_sales(gate, [each for each in decision.sells if gate.price(each.symbol)]),
        )


def _fetch_bars(engine: Engine, held: list[str]) -> dict[str, list[Bar]]:
    """Bars for the holdings that have no ATR for today. One with no bars gets an empty list."""
    book, day = engine.peek(), trading_date(engine.clock.now())
    known = {symbol for symbol, each in book.positions.items() if not each.lots or (book.day.date == day and each.atr)}
    bars: dict[str, list[Bar]] = {symbol: [] for symbol in held if symbol not in known}
    if bars and engine.history:
        try:
            bars |= engine.history.bars(list(bars), engine.profile.exit.atr_period + 1, day)
        except ServiceError as error:
            engine.degrade(f"the ATR stop is skipped: {error.message}")
    return bars


def _take_ranges(tx: BookTransaction, bars: dict[str, list[Bar]]) -> None:
    for symbol, days in bars.items():
        if (position := tx.book.positions.get(symbol)) and position.lots:
            if atr := average_true_range(days, tx.profile.exit.atr_period):
                tx.apply(AtrRead(symbol=symbol, atr=atr))
                tx.clear_alert(AlertKind.NO_ATR, symbol)
            else:
                tx.alert(AlertKind.NO_ATR, symbol, f"{symbol} has no daily bars, so its ATR stop is skipped")


def _report_faults(engine: Engine) -> None:
    """Lasting faults keep the tick degraded for as long as they last."""
    book = engine.peek()
    for alert in book.alerts.values():
        if alert.kind in _ALERTS_THAT_DEGRADE and not engine.dry_run:
            engine.degrade(alert.message)
    for order in book.orders.values():
        if order.status is OrderStatus.UNKNOWN:
            engine.degrade(trouble(order))
