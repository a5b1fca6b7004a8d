"""Alpaca as a broker."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import quote

from cortex_cli.adapters.alpaca.api import AlpacaApi, AlpacaError, Params, unreadable
from cortex_cli.adapters.alpaca.rows import AlpacaAccount, AlpacaOrder, AlpacaPosition
from cortex_cli.adapters.common.broker_figures import price_text, spendable
from cortex_cli.adapters.common.net.web import BadReply, NoReply, NotSent
from cortex_cli.domain.account import Account, Holding
from cortex_cli.domain.errors import BadInput, LoginLost, ServiceError, excerpt
from cortex_cli.domain.money import ZERO, plain, tidy, to_decimal
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.domain.times import rfc3339
from cortex_cli.engine.ports import Abilities, Broker

PAGE_ROWS = 500
LISTING_PAGES_MAX = 10
REPLACEMENTS_MAX = 10
CLOCK_SKEW_MAX = timedelta(hours=1)
ACCOUNT_SHARED_FOR = timedelta(seconds=10)
"""How long `account` may reuse the reply that `account_id` fetched, which saves a request in each tick."""
_ORDER_NOT_FOUND = "40410000"
# Every other status can still fill, including any that Alpaca adds.
_ENDINGS = {
    "filled": OrderStatus.FILLED,
    "canceled": OrderStatus.CANCELLED,
    "expired": OrderStatus.CANCELLED,
    "rejected": OrderStatus.REJECTED,
}


class AlpacaBroker(Broker):
    abilities = Abilities()

    def __init__(self, api: AlpacaApi) -> None:
        self.api = api
        self._id: str | None = None
        self._unused_account: tuple[datetime, AlpacaAccount] | None = None

    def account_id(self) -> str:
        if self._id is None:
            row = AlpacaAccount.read(self.api.trading("/v2/account"))
            self._id, self._unused_account = _account_id(row), (self.api.clock.now(), row)
        return self._id

    def account(self) -> Account:
        unused, self._unused_account = self._unused_account, None
        if unused and self.api.clock.now() - unused[0] <= ACCOUNT_SHARED_FOR:
            row = unused[1]
        else:
            row = AlpacaAccount.read(self.api.trading("/v2/account"))
        self._id = _account_id(row)
        if row.cash is None:
            raise unreadable("a cash balance")
        free_cash = spendable(row.cash, row.non_marginable_buying_power, row.buying_power)
        return Account(self._id, row.cash, free_cash, *_holdings(self.api.trading("/v2/positions")))

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        rows = self._listing(orders) if orders else []
        by_id, by_client_id = {row.id: row for row in rows if row.id}, {row.client_order_id: row for row in rows}
        reports: dict[str, OrderReport] = {}
        outage: ServiceError | None = None
        for order in orders:
            row = by_client_id.get(order.client_id)
            if row is None and outage:
                reports[order.client_id] = _unknown(outage)
                continue
            try:
                if row := row or self._find(order.client_id):
                    reports[order.client_id] = self._follow(row, by_id)
            except ServiceError as error:
                reports[order.client_id] = _unknown(error)
                if isinstance(error, NotSent | NoReply):
                    outage = error  # A timeout for each remaining order would hold up the exits.
        return reports

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        self._unused_account = None
        return [self._place(order) for order in orders]

    def cancel(self, order: Order) -> None:
        broker_id = order.broker_id
        if broker_id is None:
            row = self._find(order.client_id)
            if row is None:
                raise ServiceError("Alpaca does not list the order")
            broker_id = self._follow(row, {}).broker_id
        try:
            self.api.write("DELETE", _order_path(broker_id))
        except AlpacaError as error:
            if error.status != 422:  # It has ended, or is already being cancelled.
                raise

    def _place(self, order: Order) -> OrderReport:
        try:
            row = AlpacaOrder.read(self.api.write("POST", "/v2/orders", _order_body(order)).json())
            if row.client_order_id != order.client_id:
                raise unreadable("an order")
            return _report(row)
        except (NotSent, LoginLost, BadInput) as error:
            return OrderReport(OrderStatus.REJECTED, note=error.message)
        except AlpacaError as error:
            return _refusal(error)
        except ServiceError as error:
            return _unknown(error)

    def _listing(self, orders: Sequence[Order]) -> list[AlpacaOrder]:
        """Recent orders, newest first, until all of `orders` are seen. `lookup` asks singly for any that are not."""
        since = min(order.created_at for order in orders) - CLOCK_SKEW_MAX
        missing: set[str | None] = {order.client_id for order in orders}
        cursor: Params = {"after": rfc3339(since.replace(microsecond=0))}
        rows: list[AlpacaOrder] = []
        for _ in range(LISTING_PAGES_MAX):
            page = self.api.trading("/v2/orders", {"status": "all", "limit": PAGE_ROWS, **cursor})
            if not isinstance(page, list):
                raise unreadable("a list of orders")
            rows += map(AlpacaOrder.read, page)
            missing -= {row.client_order_id for row in rows}
            if not missing or len(page) < PAGE_ROWS:
                break
            last = rows[-1]
            if last.id is None or (last.submitted_at and last.submitted_at < since):
                break
            cursor = {"before_order_id": last.id}  # Alpaca refuses this together with `after`.
        return rows

    def _find(self, client_id: str) -> AlpacaOrder | None:
        """The order, or None if Alpaca's error code says there is none. A bare 404 may come from a proxy."""
        try:
            row = AlpacaOrder.read(self.api.trading("/v2/orders:by_client_order_id", {"client_order_id": client_id}))
        except AlpacaError as error:
            if error.status == 404 and str(error.number) == _ORDER_NOT_FOUND:
                return None
            raise
        if row.client_order_id != client_id:
            raise unreadable("an order")
        return row

    def _follow(self, row: AlpacaOrder, by_id: dict[str, AlpacaOrder]) -> OrderReport:
        """The report of the last order in a chain of replacements."""
        earlier: list[OrderReport] = []
        for _ in range(REPLACEMENTS_MAX):
            report = _report(row)
            if row.status != "replaced":
                return _with_fills(report, earlier)
            next_id, shares = row.replaced_by, row.qty
            row = by_id.get(next_id or "") or AlpacaOrder.read(self.api.trading(_order_path(next_id)))
            # A replacement for just the unfilled shares reports only its own fills. Any other includes earlier ones.
            if report.filled_shares and shares and row.qty == shares - report.filled_shares:
                earlier.append(report)
        raise BadReply(f"Alpaca has replaced the order {REPLACEMENTS_MAX} times or more")


def _account_id(row: AlpacaAccount) -> str:
    if row.id is None:
        raise unreadable("an account")
    return row.id


def _holdings(rows: object) -> tuple[dict[str, Holding], frozenset[str]]:
    """The holdings, and the symbols whose quantity cannot be read."""
    if not isinstance(rows, list):
        raise unreadable("a list of positions")
    holdings, uncounted = {}, set()
    for row in map(AlpacaPosition.read, rows):
        if row.asset_class not in (None, "us_equity") or row.side == "short":
            continue
        if row.symbol is None:
            raise unreadable("a position")
        try:
            symbol = normalize_symbol(row.symbol)
        except ValueError:
            continue  # Rights and escrow shares have no ticker, and cannot be traded.
        free = row.qty if row.qty_available is None else to_decimal(row.qty_available)
        if row.qty is None or free is None:
            uncounted.add(symbol)
        elif row.qty > 0:
            holdings[symbol] = Holding(row.qty, max(ZERO, min(free, row.qty)), row.avg_entry_price)
    return holdings, frozenset(uncounted)


def _order_path(broker_id: str | None) -> str:
    if broker_id is None:
        raise unreadable("an order id")
    return f"/v2/orders/{quote(broker_id, safe='')}"


def _order_body(order: Order) -> dict[str, str]:
    body = {
        "client_order_id": order.client_id,
        "symbol": order.symbol,
        "side": order.action.value,
        "qty": plain(order.shares),
        "type": order.terms.type,
        "time_in_force": order.terms.time_in_force,
    }
    return body | ({f"{order.terms.type}_price": price_text(order.terms.price)} if order.terms.price else {})


def _report(row: AlpacaOrder) -> OrderReport:
    broker_id, status, filled = row.id, row.status, row.filled_qty
    if broker_id is None or status is None or filled is None:
        raise unreadable("an order")
    price = row.filled_avg_price if filled else None
    note = f"Alpaca reports it {status}" if status in ("expired", "rejected") else None
    try:
        return OrderReport(_ENDINGS.get(status, OrderStatus.WORKING), filled, price, broker_id=broker_id, note=note)
    except ValueError as error:
        raise BadReply(f"Alpaca reports {error} (status {excerpt(status)})") from None


def _with_fills(report: OrderReport, earlier: list[OrderReport]) -> OrderReport:
    if not earlier:
        return report
    parts = [*earlier, report]
    shares = sum((part.filled_shares for part in parts), ZERO)
    value = sum((part.filled_shares * (part.fill_price or ZERO) for part in parts), ZERO)
    return replace(report, filled_shares=shares, fill_price=tidy(value / shares))


def _unknown(error: ServiceError) -> OrderReport:
    return OrderReport(OrderStatus.UNKNOWN, note=error.message)


def _refusal(error: AlpacaError) -> OrderReport:
    """The report for an HTTP error. With no reason given it is UNKNOWN: the order may exist as a duplicate."""
    reason = error.reason.lower()
    if "client_order_id" in reason and ("unique" in reason or "duplicate" in reason):
        return OrderReport(OrderStatus.UNKNOWN, duplicate=True, note=error.message)
    if error.status == 429 or (reason and error.status in (400, 403, 404, 422)):
        return OrderReport(OrderStatus.REJECTED, note=error.message)
    return _unknown(error)
