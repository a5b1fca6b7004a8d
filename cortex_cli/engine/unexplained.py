"""Changes in a holding that the order list does not explain, and that may be another home's or a lost state's sale.

A sale needs no list as long as the holding is as the book has it, or its client id would meet any order that the book
has missed. Where neither holds it could take the owner's own shares, so it waits and the owner is told.
"""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain import client_ids
from cortex_cli.domain.account import Holding
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.intents import Action
from cortex_cli.domain.marks import SeenHolding
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import OrderStatus
from cortex_cli.domain.position import Position
from cortex_cli.engine import order_list, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot

_SPLIT_ROUNDING = Decimal("0.005")


def note(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Compare each managed holding with the last read of it. Call it before the book takes the broker's counts."""
    seen = tx.book.marks.seen_holdings
    for symbol, position in tx.book.positions.items():
        if not position.lots or (holding := snapshot.holdings.long.get(symbol)) is None:
            continue
        last = seen.get(symbol) or SeenHolding(position.total_shares, None)
        offered, hidden = last.offered, last.hidden
        if snapshot.has_new_list:
            offered = _offered_by_owner(snapshot, symbol, holding, last)
            hidden = _hidden_by_listed_purchase(tx, snapshot, position, holding, last)
        elif Part.ORDER_LIST in snapshot.failures and _was_bought(tx, position, holding, last):
            hidden = max(hidden, _not_resting(tx, snapshot, position))
        elif position.external_shares:
            hidden = max(hidden, gone(snapshot, position))
        seen[symbol] = SeenHolding(holding.shares, holding.cost, offered, hidden)


def _offered_by_owner(snapshot: Snapshot, symbol: str, holding: Holding, last: SeenHolding) -> Decimal:
    """Shares can be reserved with no stock order, as for a covered call, or still be so for one that has just ended."""
    sales = [each for each in snapshot.listed.get(symbol, ()) if each.action is Action.SELL]
    cortexs = [each for each in sales if client_ids.is_cortexs(each.client_id)]
    offered = holding.shares - holding.free_shares - order_list.unfilled([each for each in cortexs if each.is_open])
    if not all(each.is_open for each in cortexs):
        offered = min(offered, last.offered)
    return max(offered, order_list.unfilled([each for each in sales if each.is_open and each not in cortexs]))


def _hidden_by_listed_purchase(
    tx: BookTransaction, snapshot: Snapshot, position: Position, holding: Holding, last: SeenHolding
) -> Decimal:
    """What the holding lacks of that purchase, as after a sale that is slow to be listed."""
    bought = order_list.net_shares(order_list.uncounted_trades(tx.book, snapshot, position.symbol))
    trails_the_list = not (last.hidden or _was_bought(tx, position, holding, last))
    if bought <= 0 or trails_the_list or position.split_lag:
        return ZERO
    return max(ZERO, min(position.total_shares + bought - holding.shares, _not_resting(tx, snapshot, position)))


def _was_bought(tx: BookTransaction, position: Position, holding: Holding, last: SeenHolding) -> bool:
    """Whether there are more shares or their cost has changed, other than by a split or the book's own buy."""
    fills = tx.book.settling.get(position.symbol)
    if fills and fills.cash_flow < 0 and holding.shares <= position.total_shares:
        return False
    if not (last.cost and holding.cost) or holding.cost == last.cost:
        return holding.shares > last.shares
    is_same_in_all = abs(holding.shares * holding.cost / (last.shares * last.cost) - 1) <= _SPLIT_ROUNDING
    return not (is_same_in_all and (position.split_lag or _is_today(tx, position.adjusted_at)))


def _not_resting(tx: BookTransaction, snapshot: Snapshot, position: Position) -> Decimal:
    """The managed shares but for those that the book's own orders are seen to hold, which nobody else has sold."""
    sales = (each for each in tx.book.orders.values() if each.symbol == position.symbol and each.is_resting_sale)
    resting = (each.unfilled for each in sales if each.status is OrderStatus.WORKING and snapshot.has_found(each))
    return position.shares - sum(resting, ZERO)


def _is_today(tx: BookTransaction, moment: datetime | None) -> bool:
    return moment is not None and trading_date(moment) == trading_date(tx.now)


def gone(snapshot: Snapshot, position: Position) -> Decimal:
    """The shares that have gone, with no list to say whether by an order of Cortex's."""
    holding = snapshot.holdings.long.get(position.symbol)
    if Part.ORDER_LIST not in snapshot.failures or position.split_lag or holding is None:
        return ZERO
    return max(ZERO, position.total_shares - holding.shares)


def may_be_sold(tx: BookTransaction, snapshot: Snapshot, position: Position, reserved_by_us: Decimal) -> Decimal:
    """The managed shares that an order which the book has missed may have sold or offered."""
    marks, holding = tx.book.marks, snapshot.holdings.long.get(position.symbol)
    if holding is None or (seen := marks.seen_holdings.get(position.symbol)) is None:
        return ZERO
    has_other_shares = turns.has_other_shares(tx.book, snapshot, position.symbol)
    missing = gone(snapshot, position) if has_other_shares else ZERO
    if _is_today(tx, marks.listed_at):
        # The next id meets any order of today's, except the stop that follows a buy, which has its book's tag.
        may_lack_that_stop = tx.profile.exit.broker_stop or position.entry_rule == turns.FOUND
        return max(missing, seen.hidden) if may_lack_that_stop else missing
    offered = holding.shares - holding.free_shares - reserved_by_us - seen.offered if has_other_shares else ZERO
    return max(missing, seen.hidden) + max(ZERO, offered)
