"""Stock splits: rescale a position once, on evidence, and convert a late broker's figures meanwhile."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from cortex_cli.domain.book import Holding, Position, SplitLag
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ONE, ZERO, tidy
from cortex_cli.domain.orders import AUTO, Action, ExitRule, Proposal, ProposalStatus
from cortex_cli.engine import proposals
from cortex_cli.engine.context import BookTransaction

SAME_SPLIT_WITHIN = timedelta(days=7)
"""The broker, the price provider and you may each date one split differently. It also bounds a broker's lag."""
_COST_TOLERANCE = Decimal("0.005")
_SMALLEST_SPLIT = Decimal("0.04")
_SMALLEST_SPLIT_AMID_FILLS = Decimal("0.25")
"""Fills that one side has yet to see also move the count and the cost, and can pass for a small split."""
_SMALLEST_REVERSE_SPLIT = Decimal("1.49")
"""Of those with a fraction paid in cash. Selling your cheapest lot also lowers the count and raises the cost."""


def is_applied(position: Position, split: Split) -> bool:
    return any(
        abs(known.day - split.day) <= SAME_SPLIT_WITHIN and (known.new > known.old) == (split.new > split.old)
        for known in position.splits
    )


def _nearer(value: Decimal, this: Decimal, that: Decimal) -> bool:
    """By ratio: 70 is nearer to 50 than to 100, and 71 is not."""
    return (value * value > this * that) == (this > that)


def _already_rescaled(position: Position, split: Split) -> set[str]:
    """The evidence can come after ticks have seen the new price, and what they took from it is right as it is."""
    last, base, cost, ratio = position.price, position.day_base, position.cost, split.old / split.new
    if not (last and position.priced_at and trading_date(position.priced_at) >= split.day):
        return set()
    if base and base != last and _nearer(last, base * ratio, base):
        names = {"price"}
    elif cost and _nearer(last, cost * ratio, cost):
        names = {"price", "day_base"}
    else:
        return set()
    is_new_peak = position.peak == last or (ratio > 1 and position.peak and _nearer(position.peak, last, last / ratio))
    return names | {"peak"} if is_new_peak else names


def apply_split(tx: BookTransaction, position: Position, split: Split, evidence: str) -> None:
    def per_share(amount: Decimal | None) -> Decimal | None:
        return None if amount is None else tidy(amount * split.old / split.new)

    rescaled = _already_rescaled(position, split)
    for name in {"price", "peak", "day_base"} - rescaled:
        setattr(position, name, per_share(getattr(position, name)))
    position.cost, position.broker_cost, position.atr = per_share(position.cost), per_share(position.broker_cost), None
    position.shares = tidy(position.shares * split.new / split.old)
    position.external_shares = tidy(position.external_shares * split.new / split.old)
    if plan := position.plan:
        position.plan = replace(plan, stop_price=per_share(plan.stop_price), target_price=per_share(plan.target_price))
    position.splits.append(split)
    position.split_lag = SplitLag(split, position.shares)
    tx.book.revision += 1
    tx.record(
        Event.SPLIT_APPLIED,
        symbol=position.symbol,
        date=split.day,
        new=split.new,
        old=split.old,
        evidence=evidence,
        position_shares=position.shares,
        cost=position.cost,
        peak=position.peak,
        plan=position.plan and position.plan.as_data(),
    )
    waiting = tx.book.proposals.get(position.symbol)
    if waiting and waiting.action is Action.SELL:
        if _outlives_split(waiting, saw_new_price=bool(rescaled)):
            waiting.shares, waiting.reference_price = position.shares, position.price or waiting.reference_price
        else:
            proposals.end(tx, waiting, ProposalStatus.WITHDRAWN, "a split changed the figures behind it")


def _outlives_split(sale: Proposal, *, saw_new_price: bool) -> bool:
    """What you confirmed stands, unless the split itself may have fired it. The rest is proposed again if it holds."""
    if sale.approved_by in (None, AUTO) or sale.is_partial:
        return False
    return not saw_new_price or sale.rule in (ExitRule.MANUAL, ExitRule.MAX_HOLD, ExitRule.SOURCE_EXIT)


def apply_reported(tx: BookTransaction, splits: list[Split]) -> None:
    for split in splits:
        position = tx.book.positions.get(split.symbol)
        if position is None or is_applied(position, split):
            continue
        if trading_date(position.booked_at) < split.day <= trading_date(tx.now):
            apply_split(tx, position, split, "corporate action")


def infer_split(tx: BookTransaction, position: Position, holding: Holding, *, amid_fills: bool) -> Split | None:
    """Another share count at the same total cost, allowing for a last fraction that was paid out in cash."""
    if position.split_lag:
        return None
    shares, cost = position.total_shares, position.broker_cost if position.external_shares else position.cost
    smallest = _SMALLEST_SPLIT_AMID_FILLS if amid_fills else _SMALLEST_SPLIT
    if not cost or not holding.cost or holding.shares == shares or abs(cost / holding.cost - ONE) < smallest:
        return None
    day, due = trading_date(tx.now), shares * cost / holding.cost
    if abs(holding.shares / due - ONE) <= _COST_TOLERANCE:
        return Split(position.symbol, day, holding.shares, shares)
    if holding.shares == int(due) and (holding.shares > shares or holding.cost / cost >= _SMALLEST_REVERSE_SPLIT):
        return Split(position.symbol, day, cost, holding.cost)
    return None


def has_caught_up(tx: BookTransaction, position: Position, holding: Holding | None) -> bool:
    lag = position.split_lag
    if lag is None:
        return True
    # A simulated broker hears of a split only from us, however long ago it was.
    if trading_date(tx.now) - lag.split.day > SAME_SPLIT_WITHIN and not tx.engine.broker.simulated:
        return True
    sold_since = position.shares != lag.shares
    if holding is None:
        return not sold_since
    ratio, cost = lag.split.new / lag.split.old, position.broker_cost or position.cost
    if holding.cost and cost:
        if not _nearer(holding.cost, cost, cost * ratio):
            return False
        if sold_since:
            return True
    return _nearer(holding.shares, position.total_shares, position.total_shares / ratio)


def free_shares(position: Position, holding: Holding | None) -> Decimal:
    """While the broker lags a split, only a count that is right both before and after it is safe to sell."""
    if holding is None:
        return ZERO
    if position.split_lag is None:
        return holding.free_shares
    split = position.split_lag.split
    return min(holding.free_shares, tidy(holding.free_shares * split.new / split.old))
