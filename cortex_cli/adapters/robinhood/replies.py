"""The fields that Cortex reads from Robinhood's replies, and the holdings and order reports made from them."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import AliasPath, BeforeValidator, Field

from cortex_cli.adapters.common.bars.remote import BarRow
from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow, Text, Time
from cortex_cli.domain.account import Holding
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.money import ZERO, round_shares
from cortex_cli.domain.orders import Order, OrderReport, OrderStatus
from cortex_cli.domain.symbols import Symbol
from cortex_cli.domain.times import parse_time

_ENDINGS = {
    "filled": OrderStatus.FILLED,
    **dict.fromkeys(("cancelled", "partially_filled_rest_cancelled", "voided"), OrderStatus.CANCELLED),
    **dict.fromkeys(("rejected", "failed", "locate_failed"), OrderStatus.REJECTED),
}

UtcDate = Annotated[date, BeforeValidator(lambda value: isinstance(value, str) and parse_time(value).date())]


class BuyingPower(ServiceRow):
    buying_power: Number | None = None
    unleveraged_buying_power: Number | None = None


class RobinhoodPortfolio(ServiceRow):
    cash: Number | None = None
    equity_value: Number | None = None
    powers: BuyingPower = Field(default_factory=BuyingPower, alias="buying_power")


class RobinhoodPosition(ServiceRow):
    symbol: Symbol | None = None
    symbol_as_sent: Text | None = Field(None, validation_alias=AliasPath("symbol"))
    type: Text | None = None
    quantity: Number | None = None
    shares_available_for_sells: Number | None = None
    shares_held_for_sells: Number = ZERO
    average_buy_price: Positive | None = None


class RobinhoodOrder(ServiceRow):
    id: Text | None = None
    ref_id: Text | None = None
    symbol: Symbol | None = None
    side: Text | None = None
    state: Text | None = None
    cumulative_quantity: Number | None = None
    average_price: Number | None = None
    fees: Number = ZERO
    reject_reason: Text | None = None


class Approval(ServiceRow):
    id: Text | None = None
    expires_at: Time | None = None


class ApprovalSetting(ServiceRow):
    human_must_approve_trades: bool = False


class OrderChecks(ServiceRow):
    alert_type: Text = Field("an unnamed alert", alias="alertType")


class RobinhoodQuote(ServiceRow):
    symbol: Symbol
    state: object = None
    has_traded: bool = True
    last_trade_price: Positive | None = None
    venue_last_trade_time: Time | None = None
    last_non_reg_trade_price: Positive | None = None
    venue_last_non_reg_trade_time: Time | None = None
    bid_price: Positive | None = None
    venue_bid_time: Time | None = None
    ask_price: Positive | None = None
    venue_ask_time: Time | None = None


class QuoteResult(ServiceRow):
    quote: RobinhoodQuote


class BarsResult(ServiceRow):
    symbol: Symbol
    bars: list[object]


class RobinhoodBar(BarRow, alias_generator=lambda name: f"{name}_price"):
    """`begins_at` is midnight UTC of the trading date."""

    day: UtcDate | None = Field(None, alias="begins_at")
    volume: Number | None = Field(None, alias="volume")
    interpolated: object = Field(None, alias="interpolated")


def read_holdings(rows: list[Any]) -> tuple[dict[str, Holding], frozenset[str]]:
    """The holdings, and the symbols whose quantity cannot be read.

    A row with no symbol raises, because a holding that is left out would be taken as sold.
    Quantities are cut to the six decimals that an order takes, or a position could never be closed.
    """
    holdings, uncounted = {}, set()
    for row in map(RobinhoodPosition.read, rows):
        if row.type in ("short", "empty"):
            continue
        if row.quantity != ZERO and not row.symbol_as_sent:
            raise ServiceError("Robinhood lists a position with no symbol")
        if row.symbol and row.quantity is None:
            uncounted.add(row.symbol)
        elif row.symbol and row.quantity and (shares := round_shares(row.quantity)) > 0:
            free = row.shares_available_for_sells
            if free is None:  # Robinhood refuses to sell more than is free, so too high a figure cannot open a short.
                free = shares - row.shares_held_for_sells
            holdings[row.symbol] = Holding(shares, max(ZERO, min(round_shares(free), shares)), row.average_buy_price)
    return holdings, frozenset(uncounted)


def read_order(row: RobinhoodOrder, order: Order) -> OrderReport:
    """The report for `order`: UNKNOWN if the row is unreadable, WORKING for any state not known to be final."""
    try:
        if row.id is None or row.state is None or row.cumulative_quantity is None:
            raise ValueError("no id, state or filled quantity")
        if row.symbol not in (None, order.symbol) or row.side not in (None, order.action):
            raise ValueError("another symbol or side")
        status = _ENDINGS.get(row.state, OrderStatus.WORKING)
        price = row.average_price if row.cumulative_quantity else None
        note = excerpt(row.reject_reason or row.state, 200) if status is OrderStatus.REJECTED else None
        return OrderReport(status, row.cumulative_quantity, price, row.fees, row.id, note=note)
    except ValueError as error:
        return OrderReport(OrderStatus.UNKNOWN, broker_id=row.id, note=f"Robinhood's report has {error}")


def read_placement(data: Mapping[str, Any], order: Order) -> OrderReport:
    approval = Approval.read(data.get("approval"))
    if not data.get("order") and approval.id:
        return OrderReport(
            OrderStatus.AWAITING_APPROVAL,
            approval_id=approval.id,
            approval_expires_at=approval.expires_at,
            note="approve or decline it in the Robinhood app",
        )
    return read_order(RobinhoodOrder.read(data.get("order")), order)


def read_alert(review: Mapping[str, Any]) -> str | None:
    """The name of the review's alert, if any. Robinhood may add kinds, so anything in `order_checks` counts."""
    if "order_checks" not in review:
        raise ServiceError("Robinhood's review has no order_checks")
    checks = review["order_checks"]
    return excerpt(OrderChecks.read(checks).alert_type, 80) if checks else None
