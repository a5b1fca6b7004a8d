"""The named strategies' part in an entry tick: screen, let the day's sales go first, then buy."""

from cortex_cli.domain.calendar import trading_date
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import INTAKE
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.manage import manage
from cortex_cli.engine.ports import Decision, Situation, Skip
from cortex_cli.engine.strategies.buying import Buying
from cortex_cli.engine.strategies.offers import Offer, offers_now
from cortex_cli.engine.strategies.screening import screen_due
from cortex_cli.engine.strategies.selling import unchecked
from cortex_cli.engine.window import record_skips, spend


def gather_offers(engine: Engine, situation: Situation, decision: Decision) -> list[Offer]:
    """The offers that have candidates. The strategies' skips are merged into the decision's."""
    book = situation.book
    has_screened = screen_due(engine, book)
    # The rest are already on record as skipped, and a second reason would be recorded in turn at every tick.
    clear = {
        key: each for key, each in situation.window.items() if key in situation.candidates or key in book.positions
    }
    offers = offers_now(engine, book, clear)
    has_buys = bool(decision.buys) or any(each.candidates for each in offers)
    is_holding = any(each.lots for each in engine.watched(book).values())
    if is_holding and (has_screened or (has_buys and _has_unchecked_exits(engine, situation))):
        manage(engine)  # Whichever tick runs first, the slots and cash of the day's sales can be used.
    if situation.window or decision.skips:
        decision.skips = _one_skip_each(decision, offers)
    return [each for each in offers if each.candidates]


def _has_unchecked_exits(engine: Engine, situation: Situation) -> bool:
    marks = situation.book.marks
    if marks.checked_at is None or trading_date(marks.checked_at) != trading_date(situation.now):
        return True
    return bool(marks.faults or unchecked(engine, situation.book))


def _one_skip_each(decision: Decision, offers: list[Offer]) -> list[Skip]:
    """For each symbol that nothing will buy, the reason of the first strategy that follows it, or else the cards'."""
    followed = {symbol for each in offers for symbol in each.signals}
    passing = {candidate.symbol for each in offers for candidate in each.candidates}
    skips = {skip.symbol: skip for skip in decision.skips if skip.symbol not in followed}
    skips |= {skip.symbol: skip for each in reversed(offers) for skip in each.skips if skip.symbol not in passing}
    carded = {each.symbol for each in decision.buys}
    return [skip for symbol, skip in skips.items() if symbol not in carded]


def take_offers(offers: list[Offer], carded: list[str], gate: GatePass) -> None:
    """A symbol that a card wants too is `carded`, and the card has the last word on why it is skipped."""
    buying, state = Buying(gate), gate.tx.documents.edit(INTAKE)
    for offer in offers:
        if offer.signals:  # Another process may have spent one meanwhile.
            offer.candidates = [each for each in offer.candidates if each.symbol in state.window]
        buying.take(offer)
    if buying.signal_skips:
        wanted = {*carded, *buying.proposed}
        skips = {skip.symbol: skip for skip in reversed(buying.signal_skips) if skip.symbol not in wanted}
        record_skips(gate.tx, list(skips.values()))
    for symbol in filter(state.window.__contains__, buying.proposed):
        spend(state, symbol)
