"""The fields that Cortex reads from Alpaca's replies."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from cortex_cli.adapters.common.bars.remote import BarRow
from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow, Text, Time
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.symbols import Symbol
from cortex_cli.domain.times import parse_time

TradingDate = Annotated[date, BeforeValidator(lambda value: isinstance(value, str) and trading_date(parse_time(value)))]


class AlpacaAccount(ServiceRow):
    id: Text | None = None
    account_number: Text | None = None
    cash: Number | None = None
    buying_power: Number | None = None
    status: Text | None = None
    trading_blocked: bool = False
    account_blocked: bool = False
    trade_suspended_by_user: bool = False


class AlpacaAsset(ServiceRow):
    status: Text | None = None
    tradable: bool | None = None
    fractionable: bool = True


class AlpacaPosition(ServiceRow):
    symbol: Text | None = None
    asset_class: object = None
    side: Text | None = None
    qty: Number | None = None
    qty_available: object = None
    avg_entry_price: Positive | None = None
    current_price: Positive | None = None


class AlpacaOrder(ServiceRow):
    id: Text | None = None
    client_order_id: Text | None = None
    status: Text | None = None
    qty: Number | None = None
    filled_qty: Number | None = None
    filled_avg_price: Positive | None = None
    symbol: Symbol | None = None
    asset_class: object = None
    side: Literal["buy", "sell"] | None = None
    type: str = ""
    time_in_force: Text | None = None
    notional: Positive | None = None
    limit_price: Positive | None = None
    stop_price: Positive | None = None
    created_at: Time | None = None
    filled_at: Time | None = None
    submitted_at: Time | None = None
    replaced_by: Text | None = None
    order_class: str = ""


class AlpacaTrade(ServiceRow):
    price: Positive | None = Field(None, alias="p")
    at: Time | None = Field(None, alias="t")


class AlpacaQuote(ServiceRow):
    bid: Positive | None = Field(None, alias="bp")
    ask: Positive | None = Field(None, alias="ap")
    at: Time | None = Field(None, alias="t")


class AlpacaSnapshot(ServiceRow):
    trade: AlpacaTrade = Field(default_factory=AlpacaTrade, alias="latestTrade")
    quote: AlpacaQuote = Field(default_factory=AlpacaQuote, alias="latestQuote")


class AlpacaBar(BarRow, alias_generator=lambda name: name[0]):
    day: TradingDate | None = Field(None, alias="t")


class AlpacaAction(ServiceRow):
    """A corporate action of any kind."""

    symbol: Symbol | None = None
    old_symbol: Symbol | None = None
    new_symbol: Symbol | None = None
    alternate_symbol: Symbol | None = None
    source_symbol: Symbol | None = None
    acquiree_symbol: Symbol | None = None
    acquirer_symbol: Symbol | None = None
    rate: Positive | None = None
    old_rate: Positive | None = None
    new_rate: Positive | None = None
    alternate_rate: Positive | None = None
    source_rate: Positive | None = None
    acquiree_rate: Positive | None = None
    acquirer_rate: Positive | None = None
    cash_rate: Positive | None = None
    ex_date: TradingDate | None = None
    effective_date: TradingDate | None = None
    payable_date: TradingDate | None = None
    process_date: TradingDate | None = None
    special: bool = False

    @property
    def paid_on(self) -> date | None:
        return self.payable_date or self.process_date
