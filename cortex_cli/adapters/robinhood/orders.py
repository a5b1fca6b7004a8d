"""Finding orders at Robinhood, which can search neither by ref_id nor for every open state at once."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from time import monotonic

from cortex_cli.adapters.common.broker_orders import RECENT, look_up_singly, oldest_first, unknown
from cortex_cli.adapters.common.deadline import start
from cortex_cli.adapters.robinhood.api import RobinhoodApi
from cortex_cli.adapters.robinhood.replies import RobinhoodOrder
from cortex_cli.adapters.robinhood.reports import EXPIRED, read_listed, read_order
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.orders import APPROVAL_LIFE_ASSUMED, ListedOrder, Order, OrderReport, OrderStatus
from cortex_cli.domain.times import rfc3339

CLOCK_SKEW_MAX = timedelta(hours=6)
"""How long before an order's creation the listing starts, in case the two clocks differ."""
APPROVAL_GRACE = timedelta(minutes=15)
"""An order approved at the last moment needs time to be listed."""
PAGES_MAX = 20
SPARE_PAGES = 2
"""How many more pages `lookup` reads than it would cost to ask singly for the orders that it still lacks."""
_LASTING_OPEN_STATES = ("confirmed", "queued", "partially_filled")


class _Search:
    """The reports found so far for some orders."""

    def __init__(self, orders: Sequence[Order]) -> None:
        self._orders = orders
        self._by_key = {
            key: order for order in orders for key in (order.client_id, order.broker_id, order.approval_id) if key
        }
        self.reports: dict[str, OrderReport] = {}
        self.has_row_without_id = False

    @property
    def missing(self) -> list[Order]:
        return [order for order in self._orders if order.client_id not in self.reports]

    def read(self, pages: Iterator[tuple[list[RobinhoodOrder], bool]], spare_pages: int) -> bool:
        """Returns whether the list was read to its end."""
        for count, (rows, is_last) in enumerate(pages, 1):
            for row in rows:
                if order := self._by_key.get(row.id or "") or self._by_key.get(row.ref_id or ""):
                    self.reports.setdefault(order.client_id, read_order(row, order))
                else:
                    self.has_row_without_id |= row.id is None
            if is_last or not self.missing or count >= len(self.missing) + spare_pages:
                return is_last
        return False


class RobinhoodOrders:
    def __init__(self, api: RobinhoodApi) -> None:
        self._api = api
        self.cancelled: set[str] = set()
        """The ids of orders that this process has cancelled, which are no longer worth seeking among the resting."""

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        """The resting orders, then the full list back to the oldest order not yet seen, then a call for each left."""
        began, search = monotonic(), _Search(orders)
        if any(
            self._api.clock.now() - each.created_at > RECENT and each.broker_id not in self.cancelled for each in orders
        ):
            search.read(self._pages(state="confirmed"), SPARE_PAGES)
        if not search.missing:
            return search.reports
        try:
            is_whole = search.read(self._pages(created_at_gte=_start_for(search.missing)), SPARE_PAGES)
        except ServiceError as error:
            if not search.reports:
                raise
            return search.reports | {order.client_id: unknown(error) for order in search.missing}
        for order in search.missing:
            if is_whole and (report := self._unlisted(order, search)):
                search.reports[order.client_id] = report
        rest = [order for order in search.missing if order.broker_id or not is_whole]
        return search.reports | look_up_singly("Robinhood", self._find, rest, monotonic() - began)

    def listed(self, since: datetime, symbol: str | None) -> list[ListedOrder]:
        """The full list back to `since`. Only if older orders lie beyond it are the open states asked for too."""
        filters = {"symbol": symbol} if symbol else {}
        rows: list[RobinhoodOrder] = []
        for page, is_last in self._pages(**filters):
            rows += page
            if is_last or any(row.created_at and row.created_at < since for row in page[-1:]):
                break
        if not is_last:
            reads = [start(partial(self._rows, state=state, **filters)) for state in _LASTING_OPEN_STATES]
            rows += [row for read in reads for row in read.result()]
        return oldest_first(filter(None, map(read_listed, rows)), since, symbol)

    def _find(self, order: Order) -> OrderReport | None:
        if order.broker_id:
            pages = self._pages(order_id=order.broker_id)
        else:
            pages = self._pages(symbol=order.symbol, created_at_gte=_start_for([order]))
        search = _Search([order])
        is_whole = search.read(pages, PAGES_MAX)
        if search.missing and not is_whole:
            raise ServiceError(f"Robinhood's list of orders did not end after {PAGES_MAX} pages")
        return search.reports.get(order.client_id) or self._unlisted(order, search)

    def _unlisted(self, order: Order, search: _Search) -> OrderReport | None:
        """The report for an order that a whole list lacks. One declined in the app is never listed, so it expires."""
        if search.has_row_without_id:
            note = "Robinhood lists an order that cannot be read, which may be this one"
            return OrderReport(OrderStatus.UNKNOWN, note=note)
        if order.broker_id or not order.approval_id:
            return None
        expiry = order.approval_expires_at or order.created_at + APPROVAL_LIFE_ASSUMED
        if self._api.clock.now() > expiry + APPROVAL_GRACE:
            return EXPIRED
        return OrderReport(OrderStatus.AWAITING_APPROVAL, approval_id=order.approval_id, approval_expires_at=expiry)

    def _rows(self, **filters: str) -> list[RobinhoodOrder]:
        return [row for page, _ in self._pages(**filters) for row in page]

    def _pages(self, **filters: str) -> Iterator[tuple[list[RobinhoodOrder], bool]]:
        """Newest first, and no more than PAGES_MAX, each with whether it ends the list."""
        pages = self._api.pages("get_equity_orders", "orders", {"account_number": self._api.account_number, **filters})
        for rows, is_last in islice(pages, PAGES_MAX):
            yield [RobinhoodOrder.read(row) for row in rows], is_last


def _start_for(orders: Sequence[Order]) -> str:
    return rfc3339((min(order.created_at for order in orders) - CLOCK_SKEW_MAX).replace(microsecond=0))
