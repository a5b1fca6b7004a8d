"""The one answer to: if each managed holding hit its stop now, would it be sold or put before its owner?

The exit code of `manage`, the heartbeat, the notices, `status` and `doctor` all read it, and add no rule.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain.book import AlertKind, Book, alert_key
from cortex_cli.domain.intents import MARKET, Action
from cortex_cli.domain.money import ZERO, plain
from cortex_cli.domain.orders import Order, OrderStatus, ProposalStatus, offered_at_limits
from cortex_cli.domain.position import Position
from cortex_cli.domain.times import duration, wall_clock
from cortex_cli.engine.approvals import is_being_declined
from cortex_cli.engine.context import Posture
from cortex_cli.engine.orders import trouble
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.strategies import Strategies
from cortex_cli.strategy.exits import Exits

STALLED_AFTER = timedelta(minutes=15)
_UNSENT_AFTER = timedelta(seconds=45)
_UNCHECKED_AFTER = timedelta(minutes=10)
_OWNERS_AFTER = timedelta(days=4)
"""Shares that lost their exits with an earlier state, and are not adopted in this time, are taken for the owner's."""
_OF_THE_ACCOUNT = (
    AlertKind.BROKER_UNREADABLE,
    AlertKind.LOGIN_LOST,
    AlertKind.ACCOUNT_BLOCKED,
    AlertKind.ORDERS_UNREADABLE,
)
_OF_A_SYMBOL = (
    *(AlertKind.DISPUTED, AlertKind.UNBOOKED, AlertKind.RESERVED),
    *(AlertKind.SALE_FAILED, AlertKind.SALE_WAITING, AlertKind.ORDER_UNKNOWN),
)


class Problem(NamedTuple):
    """`kind` is that of the alert that the same fault raises, where there is one."""

    kind: str
    symbol: str | None
    reason: str
    since: datetime | None


def protection(
    book: Book, profile: Profile, posture: Posture, now: datetime, unwritable: str | None = None
) -> list[Problem]:
    """What keeps the answer from being yes. `unwritable` is why the state cannot be written, if it cannot."""
    found = list(_alerts(book, AlertKind.SHORT))
    if profile.exit_execution != "off":
        found += (each for each in _alerts(book, AlertKind.UNMANAGED) if now - (each.since or now) < _OWNERS_AFTER)
    managed, orders = [each for each in book.positions.values() if each.lots], book.open_orders()
    if profile.exit_execution == "off" or not (managed or book.orders):
        return found
    found += _alerts(book, *_OF_THE_ACCOUNT, *_OF_A_SYMBOL)
    if unwritable:
        found.append(Problem("state_unwritable", None, unwritable, None))
    if posture.on_all and (managed or orders):
        found.append(Problem(posture.on_all.code, None, posture.on_all.message, None))
    if (halt := book.own_halt(now)) and halt.all_orders and (managed or orders):
        found.append(Problem("halted", None, f"all orders, stops included, are halted: {halt.reason}", halt.since))
    found += [problem for each in orders.values() for order in each for problem in _of_order(book, order, profile, now)]
    if managed and (not profile.market_hours_only or profile.calendar.is_open(now)):
        strategies = Strategies(profile)
        found += _unchecked(book, managed, profile, now)
        for position in managed:
            exits = strategies.exits(position, book)
            found += _of_position(book, position, orders.get(position.symbol, []), profile, exits)
    once = {(problem.kind, problem.symbol): problem for problem in reversed(found)}
    return list(reversed(once.values()))


def why_limits_uncover(profile: Profile, symbol: str, offered: Decimal) -> str | None:
    """The warning for `offered` shares at a limit. It is no fault, since their owner chose it."""
    if not (profile.exit.broker_stop and offered):
        return None
    return f"no stop can rest at the broker for the {plain(offered)} {symbol} at a limit; only `manage` guards them"


def _alerts(book: Book, *kinds: AlertKind) -> Iterator[Problem]:
    return (
        Problem(each.kind, each.symbol, each.message, each.since) for each in book.alerts.values() if each.kind in kinds
    )


def _open_time(profile: Profile, start: datetime, now: datetime) -> timedelta:
    return profile.calendar.open_time_between(start, now) if profile.market_hours_only else now - start


def _of_order(book: Book, order: Order, profile: Profile, now: datetime) -> Iterator[Problem]:
    symbol, since, is_sale = order.symbol, order.created_at, order.action is Action.SELL
    should_fill_at_once = is_sale and not order.protects and order.proposal.intent.terms == MARKET
    if order.status is OrderStatus.UNKNOWN:
        yield Problem(AlertKind.ORDER_UNKNOWN, symbol, trouble(order), since)
    elif order.status is OrderStatus.INTENDED and (is_sale or now - since > _UNSENT_AFTER):
        reason = f"order {order.id} to {order.action} {symbol} was saved, and its sender has not answered for it"
        yield Problem(AlertKind.SALE_WAITING if is_sale else AlertKind.ORDER_UNKNOWN, symbol, reason, since)
    elif is_sale and is_being_declined(book, order):
        way_out = f"decline it in the broker's app, then run `cortex orders resolve {order.id}`"
        yield Problem(AlertKind.SALE_WAITING, symbol, f"order {order.id} to sell {symbol} is outdated: {way_out}", None)
    elif should_fill_at_once and (waited := _open_time(profile, since, now)) >= STALLED_AFTER:
        awaits_approval = order.status is OrderStatus.AWAITING_APPROVAL
        state = "awaits approval in the broker's app" if awaits_approval else "is unfilled"
        reason = f"order {order.id} to sell {symbol} {state} after {duration(waited)} of open market"
        yield Problem("sale_stalled", symbol, reason, since)


def _unchecked(book: Book, managed: list[Position], profile: Profile, now: datetime) -> Iterator[Problem]:
    since = max(filter(None, [book.marks.checked_at, min(position.booked_at for position in managed)]))
    if _open_time(profile, since, now) > _UNCHECKED_AFTER + timedelta(milliseconds=profile.cadence.management_poll_ms):
        yield Problem("unchecked", None, f"no `manage` has checked the stops since {wall_clock(since)}", since)


def _since(book: Book, kind: AlertKind, symbol: str) -> datetime | None:
    alert = book.alerts.get(alert_key(kind, symbol))
    return alert.since if alert else None


def _of_position(
    book: Book, position: Position, orders: list[Order], profile: Profile, exits: Exits
) -> Iterator[Problem]:
    symbol, level = position.symbol, exits.highest_stop(position)
    if (fault := book.marks.faults.get(symbol)) and exits.wants_a_stop(position):
        reason = f"{symbol} is unprotected: {fault}"
        yield Problem(AlertKind.UNPROTECTED, symbol, reason, _since(book, AlertKind.UNPROTECTED, symbol))
    if level is None and (since := _since(book, AlertKind.NO_ATR, symbol)):
        reason = f"{symbol} has no daily bars for the ATR stop, which is its only stop"
        yield Problem(AlertKind.NO_ATR, symbol, reason, since)
    selling = [order for order in orders if order.action is Action.SELL and not order.is_resting_sale]
    if any(not order.proposal.intent.is_partial for order in selling):
        return
    waiting, price = book.proposals.get(symbol), book.marks.price(symbol)
    if waiting and waiting.action is Action.SELL and waiting.status is ProposalStatus.APPROVED:
        reason = f"the sale of {symbol} is approved, and not sent yet"
        yield Problem(AlertKind.SALE_WAITING, symbol, reason, waiting.created_at)
    for order in orders if level and position.external_shares else ():
        if order.is_limit_sale and order.status is OrderStatus.AWAITING_APPROVAL:
            reason = f"no stop can sell {plain(order.unfilled)} {symbol} while order {order.id} awaits your approval"
            yield Problem(AlertKind.RESERVED, symbol, reason, order.created_at)
    if profile.exit.broker_stop and level and price and price > level.price:
        yield from _uncovered(book, position, orders, sum((each.unfilled for each in selling), ZERO))


def _uncovered(book: Book, position: Position, orders: list[Order], being_sold: Decimal) -> Iterator[Problem]:
    symbol, lag = position.symbol, position.split_lag
    stops = (each for each in orders if each.protects and each.status is OrderStatus.WORKING)
    resting = sum((each.unfilled for each in stops if each.client_id not in book.marks.cancels_asked), ZERO)
    whole = int(min(position.shares, position.shares * lag.split.old / lag.split.new) if lag else position.shares)
    # Shares that the owner offers at a limit can have no stop at the broker, and `manage` still guards them.
    whole = min(whole, int(position.shares - being_sold - offered_at_limits(orders)))
    if resting < whole:
        alert = book.alerts.get(alert_key(AlertKind.BROKER_STOP, symbol))
        cause = f": {alert.message}" if alert else ""
        if any(each.protects and each.approval_id and each.broker_id for each in orders):
            cause += "; cancel the stop in the broker's app, and approve the one that follows"
        reason = f"no stop rests at the broker for {plain(whole - resting)} {symbol}{cause}"
        yield Problem(AlertKind.BROKER_STOP, symbol, reason, alert.since if alert else None)
