"""What the paper desk returns. These documents are shared with other tools, so their keys are snake_case."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import ConfigDict, Field

from cortex_cli.capabilities.base import Data, Output
from cortex_cli.capabilities.views.records import OrderView, ProposalView
from cortex_cli.desk.findings import AuditFinding
from cortex_cli.domain.errors import ExitCode
from cortex_cli.domain.money import Amount, cents


class Snake(Data):
    model_config = ConfigDict(alias_generator=None)


class Safety(Snake):
    real_orders: Literal[False] = False
    signed_requests: Literal[False] = False
    reads_api_keys: Literal[False] = False


class Versioned(Output):
    model_config = ConfigDict(alias_generator=None)

    schema_version: str = "1.0.0"


class Brief(Versioned):
    schema_: str = Field("agent_soft_layer.v1", alias="schema")
    prompt_templates: list[dict[str, str]]
    role_profiles: list[dict[str, str]]
    endpoint_policy: dict[str, Any]
    soft_output_contract: dict[str, Any]
    hard_boundaries: dict[str, Any]
    provenance: dict[str, str]


class AuditReport(Safety, Versioned):
    schema_: str = Field("agent_market_context_audit.v1", alias="schema")
    ok: bool
    symbol: str | None
    mode: str | None
    errors: list[AuditFinding]
    warnings: list[AuditFinding]
    accepted_families: list[str]
    rejected_families: list[str]
    accepted_endpoints: list[str]
    provenance: dict[str, str] | None
    source_manifest: str | None
    allowed_modes: list[str]
    allowed_market_context_families: list[str]
    generated_at: datetime
    safety_boundary_enforced: Literal[True] = True

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.DONE if self.ok else ExitCode.REFUSED


class PaperOrder(Snake):
    schema_: str = Field("paper_order.v1", alias="schema")
    order_id: str
    proposal_id: str
    symbol: str
    side: str
    position_side: Literal["LONG"] = "LONG"
    order_type: Literal["PAPER_MARKET"] = "PAPER_MARKET"
    status: str
    quantity: Amount
    filled_price: Amount | None
    notional_usdt: Amount
    leverage: Literal[1] = 1
    rule: str
    created_at: datetime
    real_order: Literal[False] = False
    exchange_order_id: None = None


def paper_order(order: OrderView) -> PaperOrder:
    return PaperOrder(
        order_id=order.id,
        proposal_id=order.proposal_id,
        symbol=order.symbol,
        side=order.action.upper(),
        status=order.status.upper(),
        quantity=order.shares,
        filled_price=order.fill_price,
        notional_usdt=cents(order.filled_shares * (order.fill_price or Decimal(0))),
        rule=order.rule,
        created_at=order.created_at,
    )


class Submission(Safety, Versioned):
    schema_: str = Field("run_once_report.v1", alias="schema")
    ok: bool
    symbol: str | None
    decision: Literal["ALLOW", "WATCH_ONLY", "REJECT"]
    reasons: list[str]
    message: str
    proposal: ProposalView | None = None
    orders: list[PaperOrder] = []
    warnings: list[str] = []
    audit: AuditReport

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.DONE if self.ok else ExitCode.REFUSED


class PaperPosition(Snake):
    symbol: str
    quantity: Amount
    entry_price: Amount | None
    last_price: Amount | None
    unrealized_pnl_usdt: Amount | None
    opened_at: datetime
    exit_levels: dict[str, Amount]


class PaperAccount(Versioned):
    schema_: str = Field("paper_account_state.v1", alias="schema")
    mode: Literal["paper"] = "paper"
    source: Literal["local_paper_book"] = "local_paper_book"
    currency: Literal["USD"] = "USD"
    provenance: dict[str, str]
    safety: Safety = Field(default_factory=Safety)
    hard_boundaries: dict[str, Any]
    limitations: list[str]
    cash_balance_usdt: Amount
    equity_usdt: Amount
    realized_pnl_usdt: Amount
    unrealized_pnl_usdt: Amount
    closed_count: int
    open_positions: list[PaperPosition]
    open_proposals: list[ProposalView]
    recent_paper_orders: list[PaperOrder]
    recent_fills: list[PaperOrder]
    updated_at: datetime | None
