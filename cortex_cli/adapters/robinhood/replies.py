"""The fields that Cortex reads from Robinhood's replies."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from cortex_cli.adapters.common.bars.remote import BarRow
from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow, Text, Time
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.symbols import Symbol
from cortex_cli.domain.times import parse_time

UtcDate = Annotated[date, BeforeValidator(lambda value: isinstance(value, str) and parse_time(value).date())]


class RobinhoodAccount(ServiceRow):
    account_number: str = ""
    agentic_allowed: bool = False
    type: Text | None = None
    brokerage_account_type: Text | None = None
    state: Text = "active"
    deactivated: bool = False
    permanently_deactivated: bool = False


class Tradability(ServiceRow):
    symbol: Symbol
    tradeable: bool
    state: Text = "active"
    fractional_tradability: str = "tradable"
    account_type_tradabilities: list[object] = Field(default_factory=list)


class AccountTradability(ServiceRow):
    account_type: Text
    account_type_tradability: Text


class BuyingPower(ServiceRow):
    buying_power: Number | None = None
    unleveraged_buying_power: Number | None = None


class RobinhoodPortfolio(ServiceRow):
    cash: Number | None = None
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
    agent_initiated: bool = False
    placed_agent: Text | None = None
    symbol: Symbol | None = None
    side: Text | None = None
    state: Text | None = None
    cumulative_quantity: Number | None = None
    average_price: Number | None = None
    fees: Number = ZERO
    reject_reason: Text | None = None
    type: Text | None = None
    trigger: Text | None = None
    time_in_force: Text | None = None
    quantity: Positive | None = None
    dollars: Positive | None = Field(None, validation_alias=AliasPath("dollar_based_amount", "amount"))
    price: Positive | None = None
    stop_price: Positive | None = None
    created_at: Time | None = None
    last_transaction_at: Time | None = None
    executions: list[object] = Field(default_factory=list)


class Execution(ServiceRow):
    timestamp: Time


class Approval(ServiceRow):
    id: Text | None = Field(None, validation_alias=AliasChoices("approval_id", "id"))
    state: str = ""
    created_at: Time | None = None
    expires_at: Time | None = None
    proposed_order: object = None


class ProposedOrder(ServiceRow):
    symbol: Symbol
    side: Literal["buy", "sell"]
    order_type: Text
    quantity: Positive
    time_in_force: Text | None = None
    limit_price: Positive | None = Field(None, validation_alias=AliasPath("limit_price", "amount"))
    stop_price: Positive | None = Field(None, validation_alias=AliasPath("stop_price", "amount"))


class ApprovalSetting(ServiceRow):
    human_must_approve_trades: bool | None = None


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
    previous_close: Positive | None = None
    adjusted_previous_close: Positive | None = None
    previous_close_date: UtcDate | None = None


class QuoteResult(ServiceRow):
    quote: RobinhoodQuote


class BarsResult(ServiceRow):
    symbol: Symbol
    bars: list[object]


class FundamentalsResult(ServiceRow):
    symbol: Symbol
    sector: Text


class EarningsResult(ServiceRow):
    symbol: Symbol
    day: UtcDate = Field(validation_alias=AliasPath("report", "date"))


class RobinhoodBar(BarRow, alias_generator=lambda name: f"{name}_price"):
    """`begins_at` is midnight UTC of the trading date."""

    day: UtcDate | None = Field(None, alias="begins_at")
    volume: Number | None = Field(None, alias="volume")
    interpolated: object = Field(None, alias="interpolated")
