"""The fields that Cortex reads from Alpaca's replies."""

from datetime import date
from typing import Annotated

from pydantic import BeforeValidator, Field

from cortex_cli.adapters.common.bars.remote import BarRow
from cortex_cli.adapters.common.rows import Number, Positive, ServiceRow, Text, Time
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.times import parse_time

TradingDate = Annotated[date, BeforeValidator(lambda value: isinstance(value, str) and trading_date(parse_time(value)))]


class AlpacaAccount(ServiceRow):
    id: Text | None = None
    account_number: Text | None = None
    cash: Number | None = None
    buying_power: Number | None = None
    non_marginable_buying_power: Number | None = None


class AlpacaPosition(ServiceRow):
    symbol: Text | None = None
    asset_class: object = None
    side: Text | None = None
    qty: Number | None = None
    qty_available: object = None
    avg_entry_price: Positive | None = None


class AlpacaOrder(ServiceRow):
    id: Text | None = None
    client_order_id: Text | None = None
    status: Text | None = None
    qty: Number | None = None
    filled_qty: Number | None = None
    filled_avg_price: Positive | None = None
    submitted_at: Time | None = None
    replaced_by: Text | None = None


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

    symbol: Text | None = None
    ex_date: TradingDate | None = None
    new_rate: Positive | None = None
    old_rate: Positive | None = None
