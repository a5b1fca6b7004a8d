"""What reading an order is like at every live broker."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.adapters.common.side_by_side import read_each
from cortex_cli.domain.errors import CortexError, ServiceError
from cortex_cli.domain.intents import OrderType, Terms, TimeInForce
from cortex_cli.domain.money import ZERO, round_shares
from cortex_cli.domain.orders import Cause, ListedOrder, Order, OrderReport, OrderStatus

RECENT = timedelta(hours=1)
"""Orders this young are at the top of the full list, so the list of open ones would be a wasted call."""
SINGLE_LOOKUP_SECONDS = 1.5
_CAUSE_OF_WORDS = {"only day orders": Cause.DAY_ONLY, "wash trade": Cause.WASH_TRADE}


def unknown(error: CortexError) -> OrderReport:
    return OrderReport(OrderStatus.UNKNOWN, note=error.message)


def rejected(note: str, *, try_again: bool = False) -> OrderReport:
    """The report for an order that was surely not placed, with the cause that the broker's words give."""
    named = (cause for words, cause in _CAUSE_OF_WORDS.items() if words in note.lower())
    return OrderReport(OrderStatus.REJECTED, note=note, cause=Cause.TRY_AGAIN if try_again else next(named, None))


def look_up_singly(
    service: str, find: Callable[[Order], OrderReport | None], orders: Collection[Order], listing_seconds: float
) -> dict[str, OrderReport]:
    """Reports by client id, UNKNOWN for a call that fails or hangs. A broker that was slow to list gets longer."""
    answers = read_each(service, find, orders, max(SINGLE_LOOKUP_SECONDS, 2 * listing_seconds))
    return {
        order.client_id: unknown(answer) if isinstance(answer, ServiceError) else answer
        for order, answer in answers
        if answer
    }


def oldest_first(orders: Iterable[ListedOrder], since: datetime, symbol: str | None) -> list[ListedOrder]:
    """Each open or recent order once, from lists that run newest first and may overlap."""
    found: dict[str | None, ListedOrder] = {}
    for order in orders:
        if symbol in (None, order.symbol) and (order.is_open or order.created_at >= since):
            found.setdefault(order.report.broker_id, order)
    return sorted(found.values(), key=lambda order: order.created_at, reverse=True)[::-1]


def listed_terms(*, is_stop: bool, stop: Decimal | None, limit: Decimal | None, is_gtc: bool) -> Terms:
    kind = OrderType.STOP if is_stop else OrderType.LIMIT if limit else OrderType.MARKET
    return Terms(kind, stop if is_stop else limit, TimeInForce.GTC if is_gtc else TimeInForce.DAY)


def shares_for(dollars: Decimal | None, price: Decimal | None, report: OrderReport) -> Decimal:
    """The best share count for an order in dollars: zero while nothing gives a price."""
    price = report.fill_price or price
    if report.status is OrderStatus.FILLED or not (dollars and price):
        return report.filled_shares
    return max(ZERO, report.filled_shares, round_shares(dollars / price))
