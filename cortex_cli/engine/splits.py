"""Stock splits: rescale a position once, on evidence, and convert a late broker's figures meanwhile."""

from collections.abc import Callable, Set
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.account import Holding
from cortex_cli.domain.book import Book
from cortex_cli.domain.book_events.actions import SplitApplied, SplitSettled
from cortex_cli.domain.book_events.proposals import Plan, ProposalWithdrawn
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action, ExitRule, OwnLevels
from cortex_cli.domain.market import Split
from cortex_cli.domain.marks import Mark
from cortex_cli.domain.money import ONE
from cortex_cli.domain.orders import AUTO, Proposal
from cortex_cli.domain.position import Position, SplitLag
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.marks import correcting_the_day

SAME_SPLIT_WITHIN = timedelta(days=7)
"""The broker, the price provider and you may each date one split differently. It also bounds a broker's lag."""
_COST_TOLERANCE = Decimal("0.005")
_SMALLEST_SPLIT = Decimal("0.04")
_SMALLEST_SPLIT_AMID_FILLS = Decimal("0.25")
"""Fills that one side has yet to see also move the count and the cost, and can pass for a small split."""
_SMALLEST_REVERSE_SPLIT = Decimal("1.49")
"""Of those with a fraction paid in cash. Selling your cheapest lot also lowers the count and raises the cost."""
_LARGEST_STOCK_DIVIDEND = Decimal("1.45")
_SAME_STEP_WITHIN = Decimal("0.1")


def is_applied(position: Position, split: Split) -> bool:
    return any(_is_same(known, split) for known in position.splits)


def _is_same(one: Split, other: Split) -> bool:
    """Whether two reports are of one action. A stock dividend may follow a split in a week; a second split does not."""
    steps = (one.new / one.old).ln(), (other.new / other.old).ln()
    if abs(one.day - other.day) > SAME_SPLIT_WITHIN or steps[0] * steps[1] <= 0:
        return False
    small, large = sorted(map(abs, steps))
    return small > _LARGEST_STOCK_DIVIDEND.ln() or large - small <= large * _SAME_STEP_WITHIN


def is_nearer(value: Decimal, this: Decimal, that: Decimal) -> bool:
    """Whether `value` is closer to `this` than to `that`, by ratio."""
    return (value * value > this * that) == (this > that)


def _already_rescaled(book: Book, position: Position, split: Split) -> set[str]:
    """The figures already set from post-split quotes, so that they are not rescaled twice."""
    mark, base = book.marks.prices.get(position.symbol), book.day.bases.get(position.symbol)
    if mark is None or trading_date(mark.at) < split.day:
        return set()
    last, cost, ratio = mark.price, book.cost_of(position), split.old / split.new
    if base and base != last and is_nearer(last, base * ratio, base):
        names = {"price"}
    elif cost and is_nearer(last, cost * ratio, cost):
        names = {"price", "day_base"}
    else:
        return set()
    is_new_peak = position.peak == last or (
        ratio > 1 and position.peak and is_nearer(position.peak, last, last / ratio)
    )
    return names | {"peak"} if is_new_peak else names


def repriced(book: Book, position: Position, convert: Callable[[Decimal], Decimal], keep: Set[str]) -> dict[str, Any]:
    """The figures of a `Repriced` event: each of the position's prices converted, but for those named in `keep`."""

    def after(price: Decimal | None, name: str) -> Decimal | None:
        return price if price is None or name in keep else convert(price)

    def moved(own: OwnLevels | None) -> OwnLevels | None:
        return own and replace(
            own, stop_price=after(own.stop_price, "levels"), target_price=after(own.target_price, "levels")
        )

    return {
        "cost": after(position.cost, "cost"),
        "adjusted_cost": position.basis if "levels" in keep else after(position.adjusted_cost, "levels"),
        "peak": after(position.peak, "peak"),
        "plan": Plan.of(moved(position.own_levels), position.strategy),
        "set_levels": moved(position.set_levels),
        "day_base": after(book.day.bases.get(position.symbol), "day_base"),
    }


def apply_split(tx: BookTransaction, position: Position, split: Split, evidence: str) -> None:
    book, symbol, marks, factor = tx.book, position.symbol, tx.book.marks, split.price(ONE)
    # The adjusted close may have shown this split first, as a payout. Then only the shares and their cost are left.
    recent = (each for each in position.payouts if abs(each.day - split.day) <= SAME_SPLIT_WITHIN)
    is_repriced = any(
        each.reported_as is None and abs(each.factor / factor - ONE) <= _COST_TOLERANCE for each in recent
    )
    keep = {"price", "day_base", "peak", "levels"} if is_repriced else _already_rescaled(book, position, split)
    with correcting_the_day(tx):
        tx.apply(
            SplitApplied(
                symbol=symbol,
                date=split.day,
                new=split.new,
                old=split.old,
                evidence=evidence,
                position_shares=split.shares(position.shares),
                factor=ONE if is_repriced else factor,
                **repriced(book, position, split.price, keep),
            )
        )
        if (mark := marks.prices.get(symbol)) and not keep:
            marks.prices[symbol] = Mark(split.price(mark.price), mark.at)
    if symbol in marks.broker_costs:
        marks.broker_costs[symbol] = split.price(marks.broker_costs[symbol])
    if seen := marks.seen_holdings.get(symbol):
        marks.seen_holdings[symbol] = seen._replace(
            offered=split.shares(seen.offered), hidden=split.shares(seen.hidden)
        )
    withdraw_outdated_sale(tx, symbol, saw_new_price=bool(keep))


def withdraw_outdated_sale(tx: BookTransaction, symbol: str, *, saw_new_price: bool) -> None:
    waiting = tx.book.proposals.get(symbol)
    if waiting and waiting.action is Action.SELL and not _outlives_split(waiting, saw_new_price=saw_new_price):
        proposals.end(tx, waiting, ProposalWithdrawn, "a corporate action changed the figures behind it")


def _outlives_split(sale: Proposal, *, saw_new_price: bool) -> bool:
    """Whether a waiting sale stands: the owner confirmed it, and the split itself cannot have fired it."""
    if sale.approved_by in (None, AUTO) or not sale.intent.sells_all_now:
        return False
    return not saw_new_price or sale.rule in (ExitRule.MANUAL, ExitRule.MAX_HOLD, ExitRule.SOURCE_EXIT)


def follow_count(tx: BookTransaction, symbol: str, holding: Holding | None, *, amid_fills: bool) -> bool:
    """Apply a split that the broker's count shows, and return whether the two counts are now in the same units."""
    if (position := tx.book.positions.get(symbol)) is None:
        return True
    if holding and holding.shares != position.total_shares:
        split = infer_split(tx, position, holding, amid_fills=amid_fills or symbol in tx.book.settling)
        if split and not is_applied(position, split):
            apply_split(tx, position, split, "the broker's share count")
    if lag := position.split_lag:
        if holding is None:
            return True  # No shares is no shares in either unit, and says nothing of the lag.
        has_followed = holding is not None and _has_followed(tx.book, position, lag, holding)
        if has_followed or trading_date(tx.now) - lag.split.day > SAME_SPLIT_WITHIN:
            tx.apply(SplitSettled(symbol=symbol, unapplied=not has_followed and position.shares == lag.shares))
    return position.split_lag is None


def infer_split(tx: BookTransaction, position: Position, holding: Holding, *, amid_fills: bool) -> Split | None:
    """The split that another share count at the same total cost shows. A last fraction may have been paid in cash."""
    if position.split_lag:
        return None
    shares, cost = (
        position.total_shares,
        tx.book.marks.broker_costs.get(position.symbol)
        if position.external_shares or position.payouts
        else position.cost,
    )
    smallest = _SMALLEST_SPLIT_AMID_FILLS if amid_fills else _SMALLEST_SPLIT
    if not cost or not holding.cost or holding.shares == shares or abs(cost / holding.cost - ONE) < smallest:
        return None
    day, due = trading_date(tx.now), shares * cost / holding.cost
    if abs(holding.shares / due - ONE) <= _COST_TOLERANCE:
        return Split(position.symbol, day, holding.shares, shares)
    if holding.shares == int(due) and (holding.shares > shares or holding.cost / cost >= _SMALLEST_REVERSE_SPLIT):
        return Split(position.symbol, day, cost, holding.cost)
    return None


def _has_followed(book: Book, position: Position, lag: SplitLag, holding: Holding) -> bool:
    ratio, cost = lag.split.new / lag.split.old, book.marks.broker_costs.get(position.symbol) or position.cost
    if holding.cost and cost:
        if not is_nearer(holding.cost, cost, cost * ratio):
            return False
        if position.shares != lag.shares:
            return True
    return is_nearer(holding.shares, position.total_shares, position.total_shares / ratio)


def free_shares(position: Position, holding: Holding) -> Decimal:
    """While the broker lags a split, only a count that is right both before and after it is safe to sell."""
    if position.split_lag is None:
        return holding.free_shares
    split = position.split_lag.split
    return min(holding.free_shares, split.shares(holding.free_shares))
