"""Holdings, order reports and refusals, made from Alpaca's rows."""

from dataclasses import replace

from cortex_cli.adapters.alpaca.api import AlpacaError, unreadable
from cortex_cli.adapters.alpaca.rows import AlpacaAccount, AlpacaOrder, AlpacaPosition
from cortex_cli.adapters.common.broker_orders import listed_terms, rejected, shares_for, unknown
from cortex_cli.adapters.common.net.web import BadReply
from cortex_cli.domain.account import Holding, Holdings
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO, tidy, to_decimal
from cortex_cli.domain.orders import ListedOrder, OrderReport, OrderStatus
from cortex_cli.domain.symbols import normalize_symbol

# Every other status can still fill, including any that Alpaca adds.
_ENDINGS = {
    "filled": OrderStatus.FILLED,
    **dict.fromkeys(("canceled", "expired", "replaced"), OrderStatus.CANCELLED),
    "rejected": OrderStatus.REJECTED,
}
_BLOCKS = ("trading_blocked", "account_blocked", "trade_suspended_by_user")


def read_block(row: AlpacaAccount) -> str | None:
    if flags := [name for name in _BLOCKS if getattr(row, name)]:
        return f"Alpaca has set {' and '.join(flags)} on the account"
    if row.status not in (None, "ACTIVE", "PAPER_ONLY"):
        return f"Alpaca gives the account's status as {excerpt(row.status)}"
    return None


def read_holdings(rows: object) -> Holdings:
    if not isinstance(rows, list):
        raise unreadable("a list of positions")
    long, short, uncounted = {}, {}, set()
    for row in map(AlpacaPosition.read, rows):
        if row.asset_class not in (None, "us_equity"):
            continue
        if row.symbol is None:
            raise unreadable("a position")
        try:
            symbol = normalize_symbol(row.symbol)
        except ValueError:
            continue  # Rights and escrow shares have no ticker, and cannot be traded.
        free = row.qty if row.qty_available is None else to_decimal(row.qty_available)
        if row.qty and (row.qty < 0 or row.side == "short"):
            short[symbol] = abs(row.qty)
        elif row.qty is None or free is None:
            uncounted.add(symbol)
        elif row.qty:
            long[symbol] = Holding(row.qty, max(ZERO, min(free, row.qty)), row.avg_entry_price, mark=row.current_price)
    return Holdings(long, frozenset(uncounted), short)


def read_report(row: AlpacaOrder) -> OrderReport:
    """The report of this one id. A `replaced` order has ended, whatever its successor does."""
    broker_id, status, filled = row.id, row.status, row.filled_qty
    if broker_id is None or status is None or filled is None:
        raise unreadable("an order")
    is_stop, is_gtc = "stop" in row.type, row.time_in_force == "gtc"
    try:
        return OrderReport(
            _ENDINGS.get(status, OrderStatus.WORKING),
            filled,
            row.filled_avg_price if filled else None,
            broker_id=broker_id,
            note=f"Alpaca reports it {status}" if status in ("expired", "rejected") else None,
            filled_at=row.filled_at if filled else None,
            shares=row.qty,
            terms=listed_terms(is_stop=is_stop, stop=row.stop_price, limit=row.limit_price, is_gtc=is_gtc),
        )
    except ValueError as error:
        raise BadReply(f"Alpaca reports {error} (status {excerpt(status)})") from None


def with_fills(report: OrderReport, earlier: list[OrderReport]) -> OrderReport:
    if not earlier:
        return report
    parts = [*earlier, report]
    shares = sum((part.filled_shares for part in parts), ZERO)
    value = sum((part.filled_shares * (part.fill_price or ZERO) for part in parts), ZERO)
    filled_at = max((part.filled_at for part in parts if part.filled_at), default=None)
    return replace(report, filled_shares=shares, fill_price=tidy(value / shares), filled_at=filled_at)


def read_listed(row: AlpacaOrder) -> ListedOrder | None:
    """None for a row that is not a stock order, or cannot be read."""
    created_at = row.created_at or row.submitted_at
    is_stock = row.asset_class in (None, "us_equity")
    if not (is_stock and row.symbol and row.side and created_at and (row.qty or row.notional)):
        return None
    try:
        report = read_report(row)
    except BadReply:
        return None
    shares = row.qty or shares_for(row.notional, report.terms.price, report)
    client_id, is_plain = row.client_order_id or "", row.order_class in ("", "simple") and row.type != "trailing_stop"
    return ListedOrder(client_id, row.symbol, Action(row.side), shares, created_at, report, bars_market_orders=is_plain)


def read_refusal(error: AlpacaError, *, is_replacement: bool) -> OrderReport:
    """The report for an HTTP error. With no reason given it is UNKNOWN: the order may exist as a duplicate."""
    reason = error.reason.lower()
    if "client_order_id" in reason and ("unique" in reason or "duplicate" in reason):
        return OrderReport(OrderStatus.UNKNOWN, duplicate=True, note=error.message)
    if error.status == 429 or (reason and error.status in (400, 403, 404, 422)):
        is_changing = is_replacement and ("pending" in reason or "accepted" in reason)
        return rejected(error.message, try_again=error.status == 429 or is_changing)
    return unknown(error)
