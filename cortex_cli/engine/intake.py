"""The entry tick."""

from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING

from cortex_cli.domain.book import Book, Cooldown
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.orders import Proposal, ProposalStatus
from cortex_cli.domain.position import Position
from cortex_cli.domain.signals import Intake, Signal
from cortex_cli.engine import order_list, proposals
from cortex_cli.engine.admission import admit, age_minutes, draft_admission
from cortex_cli.engine.context import BookTransaction, Engine, Refusal
from cortex_cli.engine.documents import INTAKE
from cortex_cli.engine.entries import draft_buy, obstacle
from cortex_cli.engine.gate.buys import check_buy, claim_or_refuse, may_add, over_cap
from cortex_cli.engine.gate.dispatch import Plan, trade
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.manage import offer_sales
from cortex_cli.engine.ports import Decider, Decision, Situation, Skip, Sources
from cortex_cli.engine.reading import observe
from cortex_cli.engine.window import bullish, is_news, record_skips, remember, spend

if TYPE_CHECKING:
    from cortex_cli.engine.strategies.offers import Offer

_FREED_BY_A_SALE = ("insufficient_cash", "maxTotalExposure")


def intake(engine: Engine, sources: Sources, decider: Decider) -> None:
    if not engine.in_hours(engine.clock.now()):
        return
    situation, state = receive(engine, sources)
    decision = decider.decide(situation)
    for failure in decision.failures:
        engine.degrade(failure)
    _enforce_bounds(engine, decision, situation.candidates, situation.book)
    _carry_out(engine, situation, state, decision)


def buy_by_rules(engine: Engine) -> None:
    """The entry tick in an open market, for a caller that knows that no signal has come or waits."""
    _tie_up_loose_ends(engine)
    now = engine.clock.now()
    situation = Situation(now, {}, {}, engine.peek(), partial(age_minutes, engine.profile, now))
    _carry_out(engine, situation, engine.store.read(INTAKE), Decision())


def _carry_out(engine: Engine, situation: Situation, state: Intake, decision: Decision) -> None:
    """Act on the decision, and on what the named strategies would buy."""
    offers: list[Offer] = []
    take, carded = None, [each.symbol for each in decision.buys]
    if engine.has_strategies:
        from cortex_cli.engine.strategies.session import gather_offers, take_offers

        offers = gather_offers(engine, situation, decision)
        take = partial(take_offers, offers, carded) if offers else None
    if offers or decision.buys or decision.sells:
        wanted = dict.fromkeys([each.symbol for offer in offers for each in offer.candidates] + carded)
        trade(engine, observe(engine, wanted), partial(_act_on, decision, take))
        if any(each.awaits_fills for each in offers) and not engine.dry_run:
            trade(engine, observe(engine, wanted), take)
    elif any(is_news(state, skip) for skip in decision.skips):
        with engine.transaction() as tx:
            record_skips(tx, decision.skips)


def receive(engine: Engine, sources: Sources) -> tuple[Situation, Intake]:
    """Take in the sources' signals, and spend those of symbols that are held."""
    admission = draft_admission(engine, sources.poll(engine.store.read(INTAKE).cursors, engine.clock.now()))
    if admission.bearish:
        from cortex_cli.engine.withdrawals import withdraw_buys

        withdraw_buys(engine, admission.bearish)  # Before the loose ends, one of which may be such a buy.
    _tie_up_loose_ends(engine)
    with engine.transaction() as tx:
        proposals.expire(tx)
        state = admit(tx, admission)
        order_list.shorten_found_cooldowns(tx)
        candidates = _screen(tx, state)
    return Situation(tx.now, candidates, state.window, tx.book, partial(age_minutes, engine.profile, tx.now)), state


def _tie_up_loose_ends(engine: Engine) -> None:
    book = engine.peek()
    if (
        book.marks.synced_at is None
        or any(order.is_open and not order.protects for order in book.orders.values())
        or any(proposal.status is ProposalStatus.APPROVED for proposal in book.proposals.values())
    ):
        trade(engine, observe(engine))


def _screen(tx: BookTransaction, state: Intake) -> dict[str, list[Signal]]:
    """The symbols that may be bought, with their bullish signals. The rest are recorded as skipped."""
    candidates = {}
    on_order = {order.symbol for order in tx.book.orders.values() if order.is_open and not order.protects}
    for symbol, signals in list(state.window.items()):
        if not (wanting := bullish(signals)):
            record_skips(tx, [Skip(symbol, "bearish", "its signals are bearish, and Cortex is long only")])
        elif _is_clear(tx, state, symbol, on_order=symbol in on_order):
            candidates[symbol] = wanting
    return candidates


def _is_clear(tx: BookTransaction, state: Intake, symbol: str, *, on_order: bool) -> bool:
    held = on_order or symbol in tx.book.positions
    position = tx.book.positions.get(symbol)
    if position and not on_order and _is_for_an_addition(tx, position, state.window.get(symbol, [])):
        return False
    skip = Skip(symbol, "already_held", "it is already held or on order") if held else obstacle(tx, symbol)
    if not held and tx.cooldown_end(Cooldown.FOUND, symbol):
        held, skip = True, Skip(symbol, "already_bought", "the broker lists a buy of it that Cortex has already made")
    if skip:
        record_skips(tx, [skip])
    if held or tx.cooldown_end(Cooldown.DECLINED, symbol):
        spend(state, symbol)
    return skip is None


def _is_for_an_addition(tx: BookTransaction, position: Position, signals: list[Signal]) -> bool:
    """Whether the strategy that holds it follows one of these signals' sources, and may add to it in this period."""
    selection = tx.strategy(position.strategy).selection
    if selection is None or selection.is_same_period(tx.book.bought_on.get(position.symbol), trading_date(tx.now)):
        return False
    return may_add(tx, position.symbol, position.strategy) and any(each.source == selection.source for each in signals)


def _enforce_bounds(engine: Engine, decision: Decision, candidates: Mapping[str, list[Signal]], book: Book) -> None:
    """Whatever a decider says, it buys only candidates, and sells only what is managed, in scenario 1."""
    buys = {intent.symbol: intent for intent in decision.buys}
    decision.buys = sorted(
        (buys[symbol] for symbol in candidates if symbol in buys), key=lambda intent: -intent.strength
    )
    for symbol in sorted(buys.keys() - candidates.keys()):
        decision.skips.append(Skip(symbol, "not_a_candidate", "the decider chose it, but it was not a candidate"))
    sells, decision.sells = decision.sells, []
    for intent in sells:
        if engine.profile.scenario != 1:
            message = f"the decider would sell ({intent.reason}), but only code exits in this scenario"
            decision.skips.append(Skip(intent.symbol, "sell_dropped", message))
        elif intent.symbol not in book.positions or not book.positions[intent.symbol].shares:
            decision.skips.append(Skip(intent.symbol, "sell_dropped", "the decider would sell what is not managed"))
        else:
            decision.sells.append(intent)


def _act_on(decision: Decision, take_offers: Plan | None, gate: GatePass) -> None:
    tx = gate.tx
    state = tx.documents.edit(INTAKE)
    if decision.skips:
        record_skips(tx, decision.skips)
    if decision.sells:
        offer_sales(gate, decision.sells)
    if take_offers:
        take_offers(gate)
    for intent in decision.buys:
        if not _is_clear(tx, state, intent.symbol, on_order=intent.symbol in gate.commitments.symbols):
            continue
        if skip := _propose_buy(gate, state, intent):
            record_skips(tx, [skip])
        else:
            spend(state, intent.symbol)


def _propose_buy(gate: GatePass, state: Intake, intent: Intent) -> Skip | None:
    """Returns why its signals stay, if they do."""
    tx, symbol = gate.tx, intent.symbol
    slots, taken = tx.profile.caps.max_open_positions, len(gate.commitments.symbols)
    if slots is not None and taken >= slots:
        refusal = over_cap("maxOpenPositions", slots, taken + 1)
        return Skip(symbol, refusal.code, refusal.message, {"limit": Decimal(slots), "actual": Decimal(taken + 1)})
    drafted = draft_buy(gate, intent, bullish(state.window.get(symbol, [])))
    if isinstance(drafted, Skip):
        if drafted.reason == "no_quote":
            tx.engine.degrade(f"{symbol} cannot be priced: {drafted.message}")
        return drafted
    if symbol in tx.book.planned or tx.engine.is_rehearsal:
        # An answer given in advance must not be used up on a refusal that one of the open's sales would lift.
        if skip := _lack_of_room(symbol, check_buy(gate, drafted, gate.commitments)):
            return skip
    elif proposals.is_automatic(tx, intent):
        return _buy_or_wait(gate, state, drafted)
    if (proposal := proposals.propose(tx, drafted)).status is ProposalStatus.APPROVED:
        claim_or_refuse(gate, proposal)
    return None


def _lack_of_room(symbol: str, refusal: Refusal | None) -> Skip | None:
    return Skip(symbol, refusal.code, refusal.message) if refusal and refusal.code in _FREED_BY_A_SALE else None


def _buy_or_wait(gate: GatePass, state: Intake, drafted: Proposal) -> Skip | None:
    """Claim it at once, so that the next one sees the slot and the cash as taken.

    One that a sale could make room for is refused on record once, and then waits in silence until it would pass.
    """
    symbol = drafted.symbol
    skip = _lack_of_room(symbol, check_buy(gate, drafted, gate.commitments)) if symbol in state.skips else None
    if skip and not is_news(state, skip):
        return skip
    if skip := _lack_of_room(symbol, claim_or_refuse(gate, proposals.propose(gate.tx, drafted))):
        remember(state, skip)
    return skip
