"""The entry tick."""

from decimal import Decimal
from functools import partial

from cortex_cli.domain.book import Book
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import dollars, plain
from cortex_cli.domain.orders import Action, ExitRule, ProposalStatus
from cortex_cli.domain.signals import Direction, Intake, Signal
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine import router
from cortex_cli.engine.admission import admit, age_minutes, keep
from cortex_cli.engine.context import Engine, Ledger
from cortex_cli.engine.documents import INTAKE
from cortex_cli.engine.gate.buys import over_cap
from cortex_cli.engine.gate.claims import Claims
from cortex_cli.engine.gate.dispatch import trade
from cortex_cli.engine.holds import hold_on_entries
from cortex_cli.engine.marks import usable_quote
from cortex_cli.engine.ports import Decider, Decision, Pick, Situation, Skip, Sources
from cortex_cli.engine.reconcile import observe
from cortex_cli.strategy.exits import Exit
from cortex_cli.strategy.sizing import meets_minimum, size_buy

_COOLDOWNS = {"rejection": "you rejected a buy", "reentry": "its position closed"}


def intake(engine: Engine, sources: Sources, decider: Decider) -> None:
    if not engine.in_hours(engine.clock.now()):
        return
    if _has_loose_ends(engine.peek()):
        trade(engine, observe(engine))
    polls = sources.poll(engine.store.read(INTAKE).cursors, engine.clock.now())
    with engine.ledger() as ledger:
        state = ledger.transaction.edit(INTAKE)
        router.expire(ledger)
        admit(ledger, state, polls)
        candidates = _screen(ledger, state)
    age = partial(age_minutes, engine.profile, ledger.now)
    decision = decider.decide(Situation(ledger.now, candidates, state.window, ledger.book, age))
    for failure in decision.failures:
        engine.degrade(failure)
    _enforce_bounds(engine, decision, candidates, ledger.book)
    if decision.buys or decision.sells:
        view = observe(engine, [pick.symbol for pick in decision.buys])
        trade(engine, view, lambda claims: _act_on(claims, decision))
    elif any(state.skips.get(skip.symbol) != _fingerprint(skip) for skip in decision.skips):
        with engine.ledger() as ledger:
            _record_skips(ledger, decision.skips)


def _has_loose_ends(book: Book) -> bool:
    return (
        book.synced_at is None
        or any(order.is_open and order.stop_price is None for order in book.orders.values())
        or any(proposal.status is ProposalStatus.APPROVED for proposal in book.proposals.values())
    )


def _fingerprint(skip: Skip) -> str:
    return f"{skip.reason}:{skip.gist}"


def _record_skips(ledger: Ledger, skips: list[Skip]) -> None:
    state = ledger.transaction.edit(INTAKE)
    for skip in skips:
        if state.skips.get(skip.symbol) != _fingerprint(skip):
            ledger.record(
                Event.ENTRY_SKIPPED, symbol=skip.symbol, reason=skip.reason, message=skip.message, **skip.numbers
            )
        if skip.symbol in state.window:
            state.skips[skip.symbol] = _fingerprint(skip)


def _bullish(signals: list[Signal]) -> list[Signal]:
    return [signal for signal in signals if signal.direction is Direction.BULLISH]


def _spend(state: Intake, symbol: str) -> None:
    keep(state, symbol, [each for each in state.window.get(symbol, ()) if each.direction is Direction.BEARISH])
    if symbol in state.window:
        state.skips[symbol] = "bearish:"


def _screen(ledger: Ledger, state: Intake) -> dict[str, list[Signal]]:
    """The symbols that may be bought, with their bullish signals. The rest are recorded as skipped."""
    candidates = {}
    on_order = ledger.book.open_orders()
    for symbol, signals in list(state.window.items()):
        if not (bullish := _bullish(signals)):
            _record_skips(ledger, [Skip(symbol, "bearish", "its signals are bearish, and Cortex is long only")])
        elif _is_clear(ledger, state, symbol, on_order=symbol in on_order):
            candidates[symbol] = bullish
    return candidates


def _is_clear(ledger: Ledger, state: Intake, symbol: str, *, on_order: bool) -> bool:
    held = on_order or symbol in ledger.book.positions
    skip = Skip(symbol, "already_held", "it is already held or on order") if held else obstacle(ledger, symbol)
    if skip:
        _record_skips(ledger, [skip])
    if held:
        _spend(state, symbol)
    return skip is None


def obstacle(ledger: Ledger, symbol: str) -> Skip | None:
    if symbol in ledger.profile.entry.symbol_blocklist:
        return Skip(symbol, "blocklisted", "it is on entry.symbolBlocklist")
    if waiting := ledger.book.proposals.get(symbol):
        return Skip(symbol, "open_proposal", f"proposal {waiting.id} is still open")
    for kind, cause in _COOLDOWNS.items():
        if end := ledger.cooldown_end(kind, symbol):
            return Skip(symbol, f"{kind}_cooldown", f"{cause}; the {kind} cooldown ends at {wall_clock(end)}")
    hold = hold_on_entries(ledger)
    return Skip(symbol, hold.code, hold.message) if hold else None


def _enforce_bounds(engine: Engine, decision: Decision, candidates: dict[str, list[Signal]], book: Book) -> None:
    """Whatever a decider says, it buys only candidates, and sells only what is managed, in scenario 1."""
    buys = {pick.symbol: pick for pick in decision.buys}
    decision.buys = sorted((buys[symbol] for symbol in candidates if symbol in buys), key=lambda pick: -pick.strength)
    for symbol in sorted(buys.keys() - candidates.keys()):
        decision.skips.append(Skip(symbol, "not_a_candidate", "the decider chose it, but it was not a candidate"))
    sells, decision.sells = decision.sells, []
    for pick in sells:
        if engine.profile.scenario != 1:
            message = f"the decider would sell ({pick.rationale}), but only code exits in this scenario"
            decision.skips.append(Skip(pick.symbol, "sell_dropped", message))
        elif pick.symbol not in book.positions or not book.positions[pick.symbol].shares:
            decision.skips.append(Skip(pick.symbol, "sell_dropped", "the decider would sell what is not managed"))
        else:
            decision.sells.append(pick)


def _act_on(claims: Claims, decision: Decision) -> None:
    ledger = claims.ledger
    state, open_orders = ledger.transaction.edit(INTAKE), ledger.book.open_orders()
    _record_skips(ledger, decision.skips)
    for pick in decision.sells:
        position = ledger.book.positions.get(pick.symbol)
        if position and position.shares and position.price:
            due = Exit(ExitRule.AI_EXIT, position.shares, pick.rationale)
            router.offer_exit(ledger, position, due, position.price, open_orders.get(pick.symbol, []))
    equity = ledger.book.equity
    for pick in decision.buys:
        if not _is_clear(ledger, state, pick.symbol, on_order=pick.symbol in open_orders):
            continue
        if skip := _propose_buy(claims, pick, equity):
            _record_skips(ledger, [skip])
        else:
            _spend(state, pick.symbol)


def _propose_buy(claims: Claims, pick: Pick, equity: Decimal) -> Skip | None:
    ledger, symbol = claims.ledger, pick.symbol
    slots, taken = ledger.profile.caps.max_open_positions, len(claims.commitments.symbols)
    if slots is not None and taken >= slots:
        refusal = over_cap("maxOpenPositions", slots, taken + 1)
        return Skip(symbol, refusal.code, refusal.message, {"limit": Decimal(slots), "actual": Decimal(taken + 1)})
    quote = usable_quote(ledger, claims.view.quotes, symbol)
    if isinstance(quote, NoQuote):
        ledger.engine.degrade(f"{symbol} cannot be priced: {quote.reason}")
        return Skip(symbol, "no_quote", quote.reason)
    shares = size_buy(ledger.profile.sizing, quote.price, equity)
    if not meets_minimum(shares, quote.price):
        message = f"sizing gives {plain(shares)} shares at {dollars(quote.price)}, under the $1 minimum"
        return Skip(symbol, "below_minimum", message, {"shares": shares, "price": quote.price})
    proposal = router.draft(ledger, symbol, Action.BUY, shares, quote.price, pick.rule, pick.rationale)
    proposal.sources = list(pick.sources)
    router.propose(ledger, proposal)
    if proposal.status is ProposalStatus.APPROVED:
        claims.claim_or_refuse(proposal)  # At once, so that the next pick sees the slot and the cash as taken.
    return None
