"""Changes in a holding that the order list does not explain, and that may be another home's or a lost state's sale.

A sale needs no list as long as the holding is as the book has it, or its client id would meet any order that the book
has missed. Where neither holds it could take the owner's own shares, so it waits and the owner is told.
"""

from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from cortex_cli.domain import client_ids
from cortex_cli.domain.account import Holding
from cortex_cli.domain.intents import Action
from cortex_cli.domain.marks import SeenHolding
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.orders import Order, OrderStatus
from cortex_cli.domain.position import Position
from cortex_cli.engine import order_list, splits, turns
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot

_COST_ROUNDING = Decimal("0.005")
_LISTED_WITHIN = timedelta(minutes=5)


def note(tx: BookTransaction, snapshot: Snapshot) -> None:
    """Compare each managed holding with the last read of it. Call it before the book takes the broker's counts."""
    seen, open_orders = tx.book.marks.seen_holdings, tx.book.open_orders()
    for symbol, position in tx.book.positions.items():
        if position.lots and (holding := snapshot.holdings.long.get(symbol)):
            last = seen.get(symbol) or SeenHolding(position.total_shares, None)
            change = _Change(tx, snapshot, position, open_orders.get(symbol, []), last, holding)
            seen[symbol] = SeenHolding(holding.shares, holding.cost, change.offered(), change.hidden())


class _Change(NamedTuple):
    """One holding, from its last read to this one."""

    tx: BookTransaction
    snapshot: Snapshot
    position: Position
    open_orders: list[Order]
    last: SeenHolding
    holding: Holding

    def offered(self) -> Decimal:
        """Shares can be reserved with no stock order, as for a covered call, or for one just ended or unlisted."""
        if not self.snapshot.has_new_list:
            return self.last.offered
        sales = [each for each in self.snapshot.listed.get(self.position.symbol, ()) if each.action is Action.SELL]
        others = order_list.not_ours(self.tx.book, self.snapshot, self.position.symbol)
        cortexs = [each for each in sales if client_ids.is_cortexs(each.client_id) or each not in others]
        reserved = self.holding.shares - self.holding.free_shares
        offered = reserved - order_list.unfilled([each for each in cortexs if each.is_open])
        if self._unfound(Action.SELL) or not all(each.is_open for each in cortexs):
            offered = min(offered, self.last.offered)
        return max(offered, order_list.unfilled([each for each in sales if each.is_open and each not in cortexs]))

    def hidden(self) -> Decimal:
        """It is kept until the list is read again."""
        kept = ZERO if self.snapshot.has_new_list else self.last.hidden
        if Part.ORDER_LIST in self.snapshot.failures:
            found = self._not_resting() if self._was_bought() else self._gone_beside_the_owners()
        else:
            found = self._lacking_of_listed_purchase() if self._was_bought() or self.last.hidden else ZERO
        return kept if found <= kept or self._is_adjusted() else found

    def _unfound(self, action: Action) -> Decimal:
        """What the book's own orders may have traded unseen."""
        unfound = (each for each in self.open_orders if each.action is action and not self.snapshot.has_found(each))
        return sum((each.unfilled for each in unfound), ZERO)

    def _was_bought(self) -> bool:
        """Whether there are more shares, or their cost has changed, other than by the book's own buy."""
        holding, last, coming = self.holding, self.last, self._unfound(Action.BUY)
        fills = self.tx.book.settling.get(self.position.symbol)
        if (coming or (fills and fills.cash_flow < 0)) and holding.shares <= self.position.total_shares + coming:
            return False
        has_new_cost = holding.cost and last.cost and abs(holding.cost - last.cost) > _COST_ROUNDING
        return holding.shares > last.shares or bool(has_new_cost)

    def _is_adjusted(self) -> bool:
        """Whether a corporate action accounts for it."""
        is_booked = self.position.split_lag or self.tx.is_today(self.position.adjusted_at)
        return bool(is_booked or splits.infer_split(self.tx, self.position, self.holding, amid_fills=False))

    def _not_resting(self) -> Decimal:
        """The managed shares but for those that the book's own orders are seen to hold, which nobody else has sold."""
        working = (each for each in self.open_orders if each.is_resting_sale and each.status is OrderStatus.WORKING)
        return self.position.shares - sum((each.unfilled for each in working if self.snapshot.has_found(each)), ZERO)

    def _gone_beside_the_owners(self) -> Decimal:
        missing = gone(self.snapshot, self.position) if self.position.external_shares else ZERO
        return missing - self._unfound(Action.SELL)

    def _lacking_of_listed_purchase(self) -> Decimal:
        """Only while a sale may still be unlisted, and not of a purchase that is counted in part."""
        tx, symbol = self.tx, self.position.symbol
        trades = order_list.uncounted_trades(tx.book, self.snapshot, symbol)
        counted_at, bought = tx.book.marks.counted_at.get(symbol), order_list.net_shares(trades)
        is_recent = any(tx.now - order_list.filled_at(each) < _LISTED_WITHIN for each in trades)
        is_whole = counted_at is None or all(each.created_at >= counted_at for each in trades)
        lacking = self.position.total_shares + bought - self.holding.shares
        return min(lacking, self._not_resting()) if bought > 0 and is_recent and is_whole else ZERO


def _may_lack_a_tagged_stop(tx: BookTransaction, position: Position) -> bool:
    """The next id meets any other order of today's. That stop follows the buy at once, so any later list has had it."""
    is_listed_since = tx.book.marks.listed_at and tx.book.marks.listed_at - position.booked_at > _LISTED_WITHIN
    return not is_listed_since and (tx.profile.exit.broker_stop or position.entry_rule == turns.FOUND)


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
    if tx.is_today(marks.listed_at):
        return max(missing, seen.hidden) if _may_lack_a_tagged_stop(tx, position) else missing
    offered = holding.shares - holding.free_shares - reserved_by_us - seen.offered if has_other_shares else ZERO
    return max(missing, seen.hidden) + max(ZERO, offered)
