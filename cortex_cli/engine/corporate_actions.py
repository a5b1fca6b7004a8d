"""Corporate actions: which are due, and what each does to a position. Value that was paid out is not a fall."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.actions import PositionRenamed, SplitSettled, ValuePaidOut
from cortex_cli.domain.book_events.proposals import ProposalWithdrawn
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.corporate_actions import ActionKind, CorporateAction
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import Quote, Split
from cortex_cli.domain.marks import Mark
from cortex_cli.domain.money import ONE, ZERO, dollars, tidy
from cortex_cli.domain.orders import AUTO
from cortex_cli.domain.position import Position
from cortex_cli.engine import order_list, positions, price_checks, proposals, splits
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import correcting_the_day
from cortex_cli.engine.snapshot import Snapshot

FEED, ADJUSTED_CLOSE = "corporate action", "the adjusted close"
SAME_ACTION_WITHIN = splits.SAME_SPLIT_WITHIN
_SAME_PAYOUT_WITHIN = timedelta(days=3)
_SMALLEST_ADJUSTMENT = Decimal("0.0005")
_SMALLEST_SPLIT_BY_CLOSE = Decimal("1.45")
"""A smaller step could as well be a spin-off, so it is taken for a payout until the share count shows a split."""
_LARGEST_PAYOUT = Decimal("0.98")
_LARGEST_ESTIMATE = Decimal("0.25")
"""The most of its price that a parent's gap can pass for a child that has no price. The rest is a fall."""
_WITHIN_NOISE = Decimal("0.02")
"""A step this small, such as an ordinary dividend, cannot be told from a day's move."""
_LARGEST_RISE_ON_THE_DAY = Decimal("1.25")
_LONG_WEEKEND = timedelta(days=4)


def _terms(action: CorporateAction, evidence: str) -> str | None:
    return f"{action.kind} {action.cash} {action.child or ''}".strip() if evidence == FEED else None


def moves_the_holding(action: CorporateAction) -> bool:
    """Whether the shares go or change their symbol. That is booked only once the broker shows it."""
    return bool(action.into) or not action.new or action.kind is ActionKind.REORGANIZATION


def is_applied(position: Position, action: CorporateAction, evidence: str) -> bool:
    if moves_the_holding(action):
        return False
    if action.split:
        return splits.is_applied(position, action.split)
    terms = _terms(action, evidence)
    return any(
        each.day == action.day and each.reported_as == terms
        if terms and each.reported_as
        else abs(each.day - action.day) <= _SAME_PAYOUT_WITHIN
        for each in position.payouts
    )


def due(book: Book, snapshot: Snapshot, now: datetime) -> dict[CorporateAction, str]:
    """The actions that have taken effect on a position and are not in its figures yet, each with its evidence."""
    today, found = trading_date(now), {}
    reported = book.marks.actions if snapshot.feed is None else snapshot.feed
    for action in reported if snapshot.quotes else ():
        if (position := book.positions.get(action.symbol)) and not is_applied(position, action, FEED):
            held_from = trading_date(position.booked_at)
            if action.day <= today and (
                held_from < action.day or (held_from == action.day and moves_the_holding(action))
            ):
                found[action] = FEED
    for symbol, quote in snapshot.quotes.items():
        if isinstance(quote, Quote) and quote.close and (position := book.positions.get(symbol)):
            seen = _from_adjusted_close(symbol, quote, today) if trading_date(position.booked_at) < today else None
            if seen is None or any(each.symbol == symbol for each in found):
                continue
            step = Split(symbol, today, quote.close, quote.adjusted_close or quote.close)
            is_known = splits.is_applied(position, step) or is_applied(position, seen, ADJUSTED_CLOSE)
            if not is_known and _is_borne_out(book, step, quote):
                found[seen] = ADJUSTED_CLOSE
    return found


def _is_borne_out(book: Book, step: Split, quote: Quote) -> bool:
    """Whether the price went from about the close, `step.new`, to about the adjusted close, `step.old`."""
    close, adjusted, mark = step.new, step.old, book.marks.prices.get(step.symbol)
    if abs(adjusted / close - ONE) <= _WITHIN_NOISE:
        return True
    before = book.day.bases.get(step.symbol) if book.day.date == step.day else None
    if mark and step.day - _LONG_WEEKEND <= trading_date(mark.at) < step.day:
        before = mark.price
    checked = price_checks.check_price(quote, None, None)
    return (
        isinstance(checked, Quote)
        and splits.is_nearer(checked.price, adjusted, close)
        and (adjusted > close or checked.price <= adjusted * _LARGEST_RISE_ON_THE_DAY)
        and not (before and splits.is_nearer(before, adjusted, close))
    )


def _from_adjusted_close(symbol: str, quote: Quote, today: date) -> CorporateAction | None:
    if (
        not (quote.close and quote.adjusted_close)
        or abs(quote.close / quote.adjusted_close - ONE) < _SMALLEST_ADJUSTMENT
    ):
        return None
    ratio = quote.close / quote.adjusted_close
    step = max(ratio, ONE / ratio)
    simple = Fraction(step).limit_denominator(4)
    is_simple = abs(simple.numerator / (step * simple.denominator) - ONE) < Decimal("0.003")
    more, fewer = (Decimal(simple.numerator), Decimal(simple.denominator)) if is_simple else (step, ONE)
    if ratio < ONE:
        return CorporateAction(ActionKind.SPLIT, symbol, today, fewer, more)
    if is_simple and ratio >= _SMALLEST_SPLIT_BY_CLOSE:
        return CorporateAction(ActionKind.SPLIT, symbol, today, more, fewer)
    return CorporateAction(ActionKind.DIVIDEND, symbol, today, cash=quote.close - quote.adjusted_close)


def lagging(book: Book) -> list[CorporateAction]:
    """The splits that the book has applied and the broker has not."""
    lags = (position.split_lag.split for position in book.positions.values() if position.split_lag)
    return [CorporateAction(ActionKind.SPLIT, each.symbol, each.day, each.new, each.old) for each in lags]


def apply_due(tx: BookTransaction, snapshot: Snapshot) -> None:
    long = snapshot.holdings.long
    for action, evidence in snapshot.actions.items():
        position = tx.book.positions.get(action.symbol)
        if position is None or is_applied(position, action, evidence) or action.kind is ActionKind.REORGANIZATION:
            continue
        has_gone = action.symbol not in long and action.symbol not in snapshot.holdings.unreadable
        if not moves_the_holding(action) or (has_gone and _has_come(tx.book, snapshot, action)):
            apply(tx, position, action, evidence, _child_value(tx, snapshot, action))


def _has_come(book: Book, snapshot: Snapshot, action: CorporateAction) -> bool:
    """Whether its new shares, if it gives any, are there or were sold before any tick saw them."""
    if not action.into or action.into in snapshot.holdings.long:
        return True
    sales = (each for each in snapshot.listed.get(action.into, ()) if each.action is Action.SELL)
    times = (order_list.filled_at(each) for each in sales if each.report.filled_shares)
    return any(trading_date(at) >= action.day or at > (book.marks.synced_at or at) for at in times)


def _child_value(tx: BookTransaction, snapshot: Snapshot, action: CorporateAction) -> Decimal:
    """What was spun off from each share: by the child's price, or with none, by the parent's own gap, up to a bound."""
    if not action.child:
        return ZERO
    child, parent = snapshot.quotes.get(action.child), snapshot.quotes.get(action.symbol)
    before = _price_before(tx.book, action) or ZERO
    if isinstance(child, Quote) and child.price * action.child_shares < before * _LARGEST_PAYOUT:
        return child.price * action.child_shares
    gap = max(ZERO, before - parent.price * action.new / action.old) if isinstance(parent, Quote) else ZERO
    estimate = min(gap, before * _LARGEST_ESTIMATE)
    if estimate > before * _WITHIN_NOISE:
        tx.engine.degrade(
            f"{action.child} has no usable price, so {dollars(estimate)} of the fall of {dollars(gap)} in "
            f"{action.symbol} is taken for what was spun off, and its stops are lowered; check them"
        )
    return estimate


def why_impossible(book: Book, action: CorporateAction, child_value: Decimal) -> str | None:
    """What is wrong with a payout that a person has entered, if anything is."""
    if action.kind not in (ActionKind.DIVIDEND, ActionKind.SPIN_OFF) and not (action.new and action.cash):
        return None
    symbol, amount, before = action.symbol, action.cash + child_value, _price_before(book, action)
    position = book.positions[symbol]
    held_from = trading_date(min(position.opened_at, position.booked_at))
    if not amount:
        return f"the value of a {action.kind} must be above zero"
    if action.day <= held_from and not action.into:
        return f"{symbol} has been held since {held_from}, so a {action.kind} on {action.day} is already in its cost"
    if before and amount >= before * _LARGEST_PAYOUT:
        return f"a value of {dollars(amount)} a share is too large for {symbol}, whose price was {dollars(before)}"
    return None


def _price_before(book: Book, action: CorporateAction) -> Decimal | None:
    """The last price known from before the action."""
    mark = book.marks.prices.get(action.symbol)
    if mark and trading_date(mark.at) < action.day:
        return mark.price
    base = book.day.bases.get(action.symbol) if book.day.date == action.day else None
    return base or (mark.price + action.cash if mark else book.cost_of(book.positions[action.symbol]))


def apply(
    tx: BookTransaction, position: Position, action: CorporateAction, evidence: str, child_value: Decimal
) -> None:
    if not action.new:
        if position.lots:
            positions.close_trade(tx, position, position.shares, action.cash, rule=action.kind)
        return
    if action.cash or action.child:
        with correcting_the_day(tx):
            _pay_out(tx, position, action, evidence, action.cash + child_value)
    if action.split:
        splits.apply_split(tx, position, action.split, evidence)
        if action.into or not tx.engine.broker.abilities.applies_actions:
            tx.apply(SplitSettled(symbol=action.symbol, unapplied=not action.into))
    if action.into:
        rename(tx, position, action.into, evidence)


def _pay_out(tx: BookTransaction, position: Position, action: CorporateAction, evidence: str, amount: Decimal) -> None:
    book, symbol, before = tx.book, position.symbol, _price_before(tx.book, action)
    if before and amount >= before * _LARGEST_PAYOUT:
        tx.engine.degrade(f"a {action.kind} of {symbol} is ignored, since it is about as large as the price")
        return
    factor, mark = tidy(ONE - amount / before) if before else ONE, book.marks.prices.get(symbol)
    saw_new_price = mark is not None and trading_date(mark.at) >= action.day
    keep = {"day_base"} if saw_new_price and book.day.date > action.day else set()
    figures = splits.repriced(book, position, lambda price: tidy(price * factor), keep)
    if action.kind is ActionKind.DIVIDEND:
        # A dividend is income, so the trade's result is still measured from what was paid.
        figures |= {"cost": position.cost, "adjusted_cost": position.basis and tidy(position.basis * factor)}
    if mark and saw_new_price and figures["peak"]:
        figures["peak"] = max(figures["peak"], mark.price)
    elif mark:
        book.marks.prices[symbol] = Mark(tidy(mark.price * factor), mark.at)
    figures |= {"kind": action.kind, "child": action.child, "reported_as": _terms(action, evidence)}
    tx.apply(ValuePaidOut(symbol=symbol, date=action.day, evidence=evidence, amount=amount, factor=factor, **figures))
    splits.withdraw_outdated_sale(tx, symbol, saw_new_price=saw_new_price)


def rename(tx: BookTransaction, position: Position, into: str, evidence: str) -> None:
    """Move a position to its new symbol. A sale that the owner has confirmed moves with it."""
    symbol, marks, waiting = position.symbol, tx.book.marks, tx.book.proposals.get(position.symbol)
    if waiting:
        proposals.end(tx, waiting, ProposalWithdrawn, f"{symbol} is now {into}")
    positions.clear_alerts(tx, symbol)
    tx.apply(PositionRenamed(symbol=symbol, into=into, evidence=evidence))
    if symbol in marks.prices:
        marks.prices.setdefault(into, marks.prices[symbol])
    if symbol in marks.broker_costs:
        marks.broker_costs[into] = marks.broker_costs[symbol]
    if seen := marks.seen_holdings.pop(symbol, None):
        there = marks.seen_holdings.get(into)
        marks.seen_holdings[into] = there._replace(hidden=there.hidden + seen.hidden) if there else seen
    if waiting and waiting.approved_by not in (None, AUTO) and position.lots:
        moved = proposals.draft(tx, replace(waiting.intent, symbol=into), waiting.shares, waiting.reference_price)
        proposals.propose(tx, moved, waiting.approved_by)
