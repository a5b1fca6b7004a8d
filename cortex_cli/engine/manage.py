"""The exit tick."""

from contextlib import suppress
from decimal import Decimal
from functools import partial

from cortex_cli.domain.book import AlertKind, Cooldown
from cortex_cli.domain.book_events.positions import AtrRead
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.market import Bar, NoQuote
from cortex_cli.domain.orders import Order
from cortex_cli.domain.position import Position
from cortex_cli.engine import proposals
from cortex_cli.engine.calls import Overdue
from cortex_cli.engine.context import BookTransaction, Engine
from cortex_cli.engine.gate.attempts import Attempt, Attempts
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.ports import Decider, Situation
from cortex_cli.engine.reading import observe
from cortex_cli.engine.snapshot import Part, Snapshot
from cortex_cli.strategy.ranges import average_true_range


def manage(engine: Engine, adviser: Decider | None = None) -> None:
    """Send the exits that are due. Then judge the strategies' own rules, and ask the `adviser`."""
    attempts = Attempts()
    snapshot = send_exits(engine, attempts)
    if engine.in_hours(engine.clock.now()) and engine.has_strategies:
        sell_by_rules(engine, snapshot, attempts)
    if adviser:
        _ask_adviser(engine, adviser)


def send_exits(engine: Engine, attempts: Attempts | None = None) -> Snapshot:
    """Send the exits that are due, on as little as they need. Then read the rest, and return the last snapshot."""
    attempts, history = attempts or Attempts(), engine.history
    snapshot = _observe_briefly(engine, attempts)
    wants_bars = engine.in_hours(engine.clock.now())
    bars_are_slow = history is not None and history.remote
    bars = _fetch_bars(engine, snapshot) if wants_bars and not bars_are_slow else {}
    snapshot = trade(engine, snapshot, partial(check_exits, bars=bars), attempts)
    bars = _fetch_bars(engine, snapshot) if wants_bars and bars_are_slow else {}
    if bars or snapshot.failures or snapshot.found_late:
        snapshot = trade(engine, observe(engine), partial(check_exits, bars=bars), attempts)
    return snapshot


def _observe_briefly(engine: Engine, attempts: Attempts) -> Snapshot:
    try:
        return observe(engine, patient=False)
    except ServiceError as error:
        if error.code != ServiceError.code:  # A lost login or another account is no outage.
            raise
        from cortex_cli.engine.last_resort import stop_without_holdings

        with suppress(ServiceError):
            stop_without_holdings(engine, error, attempts)
        if not isinstance(error, Overdue):
            raise
    return observe(engine)


def check_exits(gate: GatePass, bars: dict[str, list[Bar]]) -> None:
    tx, faults = gate.tx, gate.tx.book.marks.faults
    if not tx.engine.in_hours(tx.now):
        return
    tx.book.marks.checked_at = tx.now
    _take_ranges(tx, bars)
    if Part.PRICES in gate.snapshot.failures:
        from cortex_cli.engine.last_resort import stop_at_marks

        stop_at_marks(gate)
    open_orders = tx.book.open_orders()
    for symbol, position in tx.engine.watched(tx.book).items():
        if not position.lots or (symbol not in gate.quotes and position.booked_at >= gate.snapshot.began_at):
            continue  # It was bought since the quotes were read, so the next tick has it.
        quote = gate.quote(symbol)
        fault = quote.reason if isinstance(quote, NoQuote) else None
        if symbol in gate.snapshot.holdings.unreadable:
            fault = "the broker's count of its shares cannot be read"
        elif position.cost is None and fault is None:
            fault = "the broker gives no cost for it, so only exits that need none apply"
        if fault:
            faults[symbol] = fault
            tx.alert(AlertKind.UNPROTECTED, symbol, f"{symbol} is unprotected: {fault}")
        else:
            faults.pop(symbol, None)
            tx.clear_alert(AlertKind.UNPROTECTED, symbol)
        orders = open_orders.get(symbol, [])
        is_idle = symbol not in tx.book.proposals and all(order.is_resting_sale for order in orders)
        if is_idle and not tx.cooldown_end(Cooldown.STOP, symbol):
            tx.clear_alert(AlertKind.SALE_FAILED, symbol)
        exits = tx.exits_of(position)
        if tx.book.strategies and not ((strategy := tx.strategy(position.strategy)).sell_when or strategy.fault):
            tx.clear_alert(AlertKind.SELL_WHEN, symbol)
        rules = exits.in_whole_shares() if symbol in tx.book.marks.whole_only else exits
        if not isinstance(quote, NoQuote) and (intent := rules.first_to_fire(position, quote.price, tx.now)):
            _offer(gate, position, intent, quote.price, orders)


def _offer(gate: GatePass, position: Position, intent: Intent, price: Decimal, orders: list[Order]) -> None:
    """A sale that is newly proposed has a try of its own, although this command has sent another of the symbol."""
    waiting = gate.tx.book.proposals.get(position.symbol)
    proposals.offer_sale(gate.tx, position, intent, price, orders)
    if gate.tx.book.proposals.get(position.symbol) is not waiting:
        gate.attempts.forget(Attempt.SELL, position.symbol)


def offer_sales(gate: GatePass, intents: list[Intent]) -> None:
    """Propose the sales that a decider asks for, at the last known price."""
    tx, open_orders = gate.tx, gate.tx.book.open_orders()
    for intent in intents:
        position, price = tx.book.positions.get(intent.symbol), tx.book.marks.price(intent.symbol)
        if position and position.lots and price:
            _offer(gate, position, intent, price, open_orders.get(intent.symbol, []))


def sell_by_rules(engine: Engine, earlier: Snapshot | None = None, attempts: Attempts | None = None) -> None:
    """Send what `sellWhen` and `rotate` call for. An `earlier` snapshot saves a new one if its prices call for none."""
    from cortex_cli.engine.strategies.selling import bind_sell_checks, due_sales

    bind_sell_checks(engine, engine.peek())
    if earlier and not due_sales(engine, engine.peek(), earlier.quotes):
        return

    def plan(gate: GatePass) -> None:
        offer_sales(gate, due_sales(engine, gate.tx.book, gate.quotes))

    trade(engine, observe(engine), plan, attempts)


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


def _fetch_bars(engine: Engine, snapshot: Snapshot) -> dict[str, list[Bar]]:
    """Bars for the holdings whose ATR stop has no ATR for today. One with no bars gets an empty list."""
    strategies = engine.strategies
    if not (engine.has_strategies or strategies.default.exits.rules.atr_stop_multiplier):
        return {}
    book, day, periods = engine.peek(), trading_date(engine.clock.now()), {}
    for symbol in engine.watched(book) if engine.focus else snapshot.holdings.long:
        position = book.positions.get(symbol)
        rules = strategies.get(position.strategy if position else None, book).exits.rules
        is_known = position and (not position.lots or (position.atr and position.atr.day == day))
        if rules.atr_stop_multiplier and not is_known:
            periods[symbol] = rules.atr_period
    bars: dict[str, list[Bar]] = {symbol: [] for symbol in periods}
    if bars and engine.history:
        try:
            bars |= engine.history.bars(list(bars), max(periods.values()) + 1, day)
        except ServiceError as error:
            engine.degrade(f"the ATR stop is skipped: {error.message}")
    return bars


def _take_ranges(tx: BookTransaction, bars: dict[str, list[Bar]]) -> None:
    for symbol, days in bars.items():
        position = tx.book.positions.get(symbol)
        if not (position and position.lots and (rules := tx.exits_of(position).rules).atr_stop_multiplier):
            continue
        if atr := average_true_range(days, rules.atr_period):
            tx.apply(AtrRead(symbol=symbol, atr=atr, date=trading_date(tx.now), multiplier=rules.atr_stop_multiplier))
            tx.clear_alert(AlertKind.NO_ATR, symbol)
        else:
            tx.alert(AlertKind.NO_ATR, symbol, f"{symbol} has no daily bars, so its ATR stop is not renewed")
