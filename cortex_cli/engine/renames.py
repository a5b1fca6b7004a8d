"""A change of symbol that no feed reports: one holding has gone, and another has come at the same total cost."""

from decimal import Decimal

from cortex_cli.domain.account import Holding
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import ONE
from cortex_cli.domain.position import Position
from cortex_cli.engine import corporate_actions, order_list
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.snapshot import Part, Snapshot

_SAME_COST_WITHIN = Decimal("0.005")


def follow(tx: BookTransaction, snapshot: Snapshot) -> None:
    if Part.ORDER_LIST in snapshot.failures:
        return
    book, holdings = tx.book, snapshot.holdings
    gone = book.positions.keys() - holdings.long.keys() - holdings.unreadable - book.settling.keys()
    for position in [book.positions[symbol] for symbol in sorted(gone) if book.positions[symbol].lots]:
        if name := _new_symbol(tx, snapshot, position):
            corporate_actions.rename(tx, position, name, "the broker's cost")


def _new_symbol(tx: BookTransaction, snapshot: Snapshot, gone: Position) -> str | None:
    long, cost = snapshot.holdings.long, tx.book.marks.broker_costs.get(gone.symbol) or gone.cost
    if not cost or order_list.uncounted_trades(tx.book, snapshot, gone.symbol):
        return None
    alike = [name for name, holding in long.items() if _costs(holding, gone.total_shares * cost)]
    matches = [name for name in alike if _came_unbought(tx, snapshot, name, gone)]
    if len(matches) != 1:
        return None
    # Shares that were transferred in can cost the same by chance, but hardly in the same number as well.
    has_stopped_trading = isinstance(snapshot.usable_quotes(tx).get(gone.symbol), NoQuote)
    return matches[0] if has_stopped_trading or long[matches[0]].shares == gone.total_shares else None


def _came_unbought(tx: BookTransaction, snapshot: Snapshot, symbol: str, gone: Position) -> bool:
    """Whether it has appeared since the other went, with no order for it. One just sold may still be shown."""
    if symbol in tx.book.settling:
        return False
    if any(each.action is Action.BUY for each in snapshot.listed.get(symbol, ())):
        return False
    if any(order.symbol == symbol for order in tx.book.orders.values()):
        return False
    if (known := tx.book.positions.get(symbol)) is None:
        return True
    first_seen = min(known.booked_at, tx.book.marks.counted_at.get(symbol, known.booked_at))
    return not known.lots and gone.disputed_since is not None and first_seen >= gone.disputed_since


def _costs(holding: Holding, total: Decimal) -> bool:
    return holding.cost is not None and abs(holding.shares * holding.cost / total - ONE) <= _SAME_COST_WITHIN
