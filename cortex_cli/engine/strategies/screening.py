"""Once in each period, a strategy's universe is narrowed to a shortlist. It is done outside the state lock."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from operator import itemgetter

from cortex_cli.domain.book import Book
from cortex_cli.domain.calendar import NEW_YORK, trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import Quote
from cortex_cli.domain.screens import Candidate, Shortlist
from cortex_cli.domain.signals import Signal
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import screens_document
from cortex_cli.engine.marks import usable_quote
from cortex_cli.engine.strategies.levels import at_cost
from cortex_cli.engine.strategies.subjects import Subjects, listed
from cortex_cli.strategy.expressions.evaluation import Live, bind, fixed_value, is_live, value_of
from cortex_cli.strategy.model import Selection, Strategy

_FIRST_TRADE_WITHIN = timedelta(minutes=5)
_UNPRICED = Live()


def screen_due(engine: Engine, book: Book) -> bool:
    """Screen each strategy whose turn it is, and return whether there was one. One that fails is tried next tick."""
    shortlists, has_screened = engine.store.read(screens_document(engine.book_name)).shortlists, False
    rotating = (each for each in engine.strategies.retired(book) if each.selection and each.selection.rotates)
    for strategy in (*engine.strategies.named, *rotating):
        if is_due(strategy, earlier := shortlists.get(strategy.name), engine.clock.now()):
            try:
                _screen(engine, book, strategy, earlier)
                has_screened = True
            except ServiceError as error:
                engine.degrade(f"the strategy {strategy.name} must wait: {error.message}")
    return has_screened


def is_due(strategy: Strategy, earlier: Shortlist | None, now: datetime) -> bool:
    selection, today = strategy.selection, trading_date(now)
    if selection is None or selection.universe is None:
        return False
    if selection.hours and now.astimezone(NEW_YORK).time() >= selection.hours[1]:
        return False
    if earlier and earlier.day == today:
        return earlier.definition != strategy.definition
    return _is_new_period(selection, earlier, today) or not (earlier and earlier.has_acted)


def _is_new_period(selection: Selection, earlier: Shortlist | None, today: date) -> bool:
    return earlier is None or selection.period_of(earlier.day) != selection.period_of(today)


def is_opening(engine: Engine, now: datetime) -> bool:
    """Whether a stock without a fresh quote may only be waiting for its first trade of the day."""
    session = engine.profile.calendar.session(trading_date(now))
    return session is not None and now < session.opens + _FIRST_TRADE_WITHIN


def universe_of(engine: Engine, selection: Selection) -> list[str]:
    if isinstance(selection.universe, str):
        assert engine.data is not None
        return engine.data.universe(selection.universe)
    return list(dict.fromkeys(selection.universe or ()))


def held_by(book: Book, strategy: Strategy) -> list[str]:
    return [symbol for symbol, each in book.positions.items() if each.lots and each.strategy == strategy.name]


def candidate_of(selection: Selection, subjects: Subjects, symbol: str, signals: Sequence[Signal] = ()) -> Candidate:
    subject = subjects.of(symbol, signals)
    candidate = Candidate(symbol, bind(selection.buy_when, subject) if selection.buy_when else "True")
    if can_pass(candidate):
        candidate.rank = bind(selection.rank_by, subject) if selection.rank_by else "0"
        candidate.limit = bind(selection.buy_limit, subject) if selection.buy_limit else None
        candidate.stop = bind(selection.stop_at, subject) if selection.stop_at else None
        candidate.target = bind(selection.target_at, subject) if selection.target_at else None
        candidate.evidence, candidate.sector = subjects.evidence(selection.buy_when, subject), subjects.sector(symbol)
        candidate.close = subjects.close(symbol)
    return candidate


def can_pass(candidate: Candidate) -> bool:
    return is_live(candidate.condition) or fixed_value(candidate.condition) is True


def judge(candidate: Candidate, price: Decimal | None) -> tuple[bool | None, float | None]:
    """Whether it passes at this price, and its rank. None is unknown."""
    if is_live(candidate.condition) or is_live(candidate.rank):
        live = at_cost(price) if price else _UNPRICED
        passes, rank = value_of(candidate.condition, live), value_of(candidate.rank, live)
    else:
        passes, rank = fixed_value(candidate.condition), fixed_value(candidate.rank)
    return None if passes is None else bool(passes), rank


def best_first(candidates: Sequence[Candidate], prices: dict[str, Decimal]) -> list[Candidate]:
    """Those that pass and have a rank. Ties go by symbol."""
    ranked = []
    for each in candidates:
        passes, rank = judge(each, prices.get(each.symbol))
        if passes and rank is not None:
            ranked.append((-rank, each.symbol, each))
    return [each for _, _, each in sorted(ranked, key=itemgetter(0, 1))]


def prices_for(engine: Engine, candidates: Sequence[Candidate], *, is_final: bool = False) -> dict[str, Decimal]:
    """Current prices, for just those candidates whose condition or rank depends on one.

    A ranking that `is_final` stands for the period, so it raises ServiceError rather than go by a few of them.
    """
    symbols = [each.symbol for each in candidates if is_live(each.condition) or is_live(each.rank)]
    if not symbols:
        return {}
    quotes, now = engine.prices.quotes(symbols), engine.clock.now()
    usable = {symbol: usable_quote(engine, now, quotes, symbol) for symbol in symbols}
    prices = {symbol: quote.price for symbol, quote in usable.items() if isinstance(quote, Quote)}
    missing = [symbol for symbol in symbols if symbol not in prices]
    are_coming = is_opening(engine, now) and any(isinstance(quotes.get(symbol), Quote) for symbol in missing)
    is_outage = len(missing) > len(symbols) / 2
    if is_final and (are_coming or is_outage):
        raise ServiceError(f"there are no fresh quotes for {listed(missing)}")
    return prices


def _screen(engine: Engine, book: Book, strategy: Strategy, earlier: Shortlist | None) -> None:
    selection = strategy.selection
    assert selection is not None
    universe = universe_of(engine, selection)
    symbols = engine.focus.candidates.get(strategy.name, universe) if engine.focus else universe
    subjects = Subjects(engine, symbols, selection.expressions, with_sector=strategy.limits.max_per_sector is not None)
    _require_bars(subjects, universe)
    candidates = [candidate_of(selection, subjects, symbol) for symbol in symbols]
    shortlist = Shortlist(subjects.day, strategy.definition, [each for each in candidates if can_pass(each)])
    prices = prices_for(engine, shortlist.waiting, is_final=True) if selection.rotates else {}
    is_shown = selection.rotates or not engine.focus
    unknown = [each.symbol for each in candidates if is_shown and _is_unknown(each, prices, is_final=selection.rotates)]
    if selection.rotates:
        ranked, most = best_first(shortlist.waiting, prices), strategy.limits.max_positions
        if earlier and earlier.day != subjects.day and not _is_new_period(selection, earlier, subjects.day):
            # Only its buys are being caught up, and what it sells cannot take the slot that the sale frees.
            shortlist.waiting = [each for each in ranked if each.symbol not in earlier.rotated_out][:most]
            shortlist.rotated_out = earlier.rotated_out
        else:
            shortlist.waiting = ranked[:most]
            shortlist.rotated_out = _rotated_out(engine, book, strategy, shortlist, unknown)
    passing = [each.symbol for each in shortlist.waiting]
    if strategy not in engine.strategies.named:
        shortlist.waiting = []
    shortlist.has_acted = not shortlist.waiting
    with engine.transaction() as tx:
        tx.documents.edit(screens_document(engine.book_name)).shortlists[strategy.name] = shortlist
        tx.record(
            Event.STRATEGY_SCREENED, strategy=strategy.name, symbols=len(universe), passing=passing, unknown=unknown
        )


def _require_bars(subjects: Subjects, universe: list[str]) -> None:
    """A ranking of the few symbols whose bars have come would be another strategy."""
    missing = (others := subjects.others_without_bars()) or subjects.without_bars()
    if others or len(missing) > len(universe) / 2:
        raise ServiceError(subjects.why_no_bars(missing))


def _is_unknown(candidate: Candidate, prices: dict[str, Decimal], *, is_final: bool) -> bool:
    if not is_final and (is_live(candidate.condition) or is_live(candidate.rank)):
        return False
    passes, rank = judge(candidate, prices.get(candidate.symbol))
    return passes is None or (passes and rank is None)


def _rotated_out(engine: Engine, book: Book, strategy: Strategy, best: Shortlist, unknown: list[str]) -> list[str]:
    """A holding that cannot be judged is kept, since missing data is no reason to sell."""
    unwanted = set(held_by(book, strategy)) - {each.symbol for each in best.waiting}
    for symbol in sorted(unwanted.intersection(unknown)):
        engine.degrade(f"the strategy {strategy.name} cannot rank {symbol}, so it keeps it for this period")
    return sorted(unwanted.difference(unknown))
