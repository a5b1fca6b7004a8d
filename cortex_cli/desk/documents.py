"""The shapes of what an agent hands in. They check a document, and are published as its JSON Schemas."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, WithJsonSchema, model_validator

from cortex_cli.desk.loading import ITEMS_MAX
from cortex_cli.domain.money import ONE, to_decimal
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.domain.times import parse_time
from cortex_cli.profile.section import Fraction, Positive, PositiveMinutes

VERSION = "1.0.0"
_FIRST_MILLISECONDS = 10**11


def ticker(value: object) -> str:
    try:
        return normalize_symbol(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("must be a US stock symbol") from None


def moment(value: object) -> datetime:
    try:
        if (number := to_decimal(value)) is None:
            return parse_time(str(value))
        return datetime.fromtimestamp(float(number / 1000 if number >= _FIRST_MILLISECONDS else number), UTC)
    except (ValueError, OverflowError, OSError):
        raise ValueError("must be an ISO 8601 time, or Unix seconds or milliseconds") from None


Ticker = Annotated[str, BeforeValidator(ticker)]
Moment = Annotated[datetime, BeforeValidator(moment), WithJsonSchema({"type": ["string", "number"]})]
Prose = Annotated[str, Field(min_length=1, max_length=4000)]
Notes = Annotated[list[Prose], Field(max_length=50)]
Filled = Annotated[dict[str, Any], Field(min_length=1)]
Mode = Literal["public_readonly", "paper", "watch"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True, str_strip_whitespace=True)


class PaperIntent(Part):
    requested_notional_usd: Positive | None = None
    requested_notional_usdt: Positive | None = None
    requested_margin_usd: Positive | None = None
    requested_margin_usdt: Positive | None = None
    requested_shares: Positive | None = None
    paper_leverage: Positive | None = None
    real_order: Literal[False] = False
    allow_tradecat_paper_gate_to_decide: Literal[True] = True

    def _amounts(self) -> set[Decimal]:
        margins = (self.requested_margin_usd, self.requested_margin_usdt)
        notionals = (self.requested_notional_usd, self.requested_notional_usdt)
        return {*filter(None, notionals), *(margin * (self.paper_leverage or ONE) for margin in margins if margin)}

    @property
    def dollars(self) -> Decimal | None:
        return max(self._amounts(), default=None)

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if len(self._amounts()) + (self.requested_shares is not None) > 1:
            raise ValueError("the sizes disagree; give one")
        return self


class Author(Part):
    source: Prose


class Safety(Part):
    real_orders: Literal[False]
    signed_requests: Literal[False]
    reads_api_keys: Literal[False]


class EntryContext(Part):
    reference_price: Positive | None = None
    price_source: Prose | None = None
    not_order_instruction: Literal[True] = True


class TradeThesis(Part):
    schema_: Literal["agent_trade_thesis.v1", "tradecat_auto.agent_trade_thesis.v1"] = Field(alias="schema")
    schema_version: Literal["1.0.0"]
    ok: StrictBool
    symbol: Ticker
    mode: Literal["paper_research"]
    direction: Literal["LONG", "SHORT", "WATCH_ONLY"]
    confidence: Fraction
    rationale: Prose
    provenance: Author
    safety: Safety
    limitations: Notes
    invalidation_price: Positive | None = None
    take_profit_price: Positive | None = None
    max_holding_minutes: PositiveMinutes | None = None
    exit_rationale: Prose | None = None
    holding_horizon: Literal["intraday", "multi_day", "unknown"] | None = None
    entry_context: EntryContext | None = None
    risk_notes: Notes = []
    invalidation_conditions: Notes = []
    requested_followup_context_families: Notes = []
    error_code: Prose | None = None
    paper_intent: PaperIntent | None = None

    @model_validator(mode="after")
    def _levels_in_order(self) -> Self:
        stop, target = self.invalidation_price, self.take_profit_price
        if self.direction == "LONG" and stop and target and stop >= target:
            raise ValueError("a long thesis needs its invalidation_price below its take_profit_price")
        return self


class Item(Part):
    family: str
    endpoint: str
    method: Literal["GET"] = "GET"
    provenance: Filled
    data: Any = None
    ok: StrictBool = True
    fetched_at: Moment | None = None
    source_time: Moment | None = None
    requires_signature: Literal[False] = False
    signed: Literal[False] = False


class Provenance(Part):
    source_manifest: Prose


class MarketContext(Part):
    schema_: Literal["agent_market_context.v1", "tradecat_auto.agent_market_context.v1"] = Field(alias="schema")
    schema_version: Literal["1.0.0"]
    symbol: Ticker
    mode: Mode = "public_readonly"
    provenance: Provenance
    market_data: list[Item] = Field(min_length=1, max_length=ITEMS_MAX)
    generated_at: Moment | None = None
    source_event: Any = None
    anomaly_symbol: Any = None
    agent_trade_thesis: TradeThesis | None = None
    paper_intent: PaperIntent | None = None

    @property
    def intent(self) -> PaperIntent:
        nested = self.agent_trade_thesis.paper_intent if self.agent_trade_thesis else None
        return self.paper_intent or nested or PaperIntent()
