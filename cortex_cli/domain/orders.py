"""Proposals, and the orders that they become."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from cortex_cli.domain.money import ZERO, to_decimal


class Action(StrEnum):
    BUY = "buy"
    SELL = "sell"


class ExitRule(StrEnum):
    STOP_LOSS = "stop-loss"
    ATR_STOP = "atr-stop"
    TRAILING_STOP = "trailing-stop"
    PARTIAL_TAKE_PROFIT = "partial-take-profit"
    TAKE_PROFIT = "take-profit"
    BREAKEVEN = "breakeven"
    MAX_HOLD = "max-hold"
    SOURCE_EXIT = "source-exit"
    AI_EXIT = "ai-exit"
    MANUAL = "manual"


STOPS = frozenset({ExitRule.STOP_LOSS, ExitRule.ATR_STOP, ExitRule.TRAILING_STOP})
AUTO = "auto"


class ProposalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    SUBMITTED = "submitted"
    EXECUTED = "executed"
    FAILED = "failed"
    REFUSED = "refused"
    REJECTED = "rejected"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True, slots=True)
class ExitPlan:
    """A position's own exits. The profile's apply beside them only `with_profile`."""

    stop_price: Decimal | None = None
    target_price: Decimal | None = None
    hold_minutes: Decimal | None = None
    with_profile: bool = False

    def is_passed_by(self, price: Decimal) -> bool:
        return price <= (self.stop_price or ZERO) or (self.target_price is not None and price >= self.target_price)

    def as_data(self) -> dict[str, Any]:
        figures = {"stopPrice": self.stop_price, "targetPrice": self.target_price, "holdMinutes": self.hold_minutes}
        return {**figures, "withProfile": self.with_profile}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "ExitPlan":
        stop, target, hold = (to_decimal(data[key]) for key in ("stopPrice", "targetPrice", "holdMinutes"))
        return cls(stop, target, hold, data["withProfile"])


@dataclass(slots=True)
class Proposal:
    """`rule` is the card's label for a buy and the exit rule for a sale."""

    id: str
    symbol: str
    action: Action
    shares: Decimal
    reference_price: Decimal
    rule: str
    rationale: str
    created_at: datetime
    expires_at: datetime | None
    status: ProposalStatus = ProposalStatus.PENDING
    approved_by: str | None = None
    sources: list[str] = field(default_factory=list)
    stop_price: Decimal | None = None
    """Set for a stop that rests at the broker."""
    plan: ExitPlan | None = None

    @property
    def is_partial(self) -> bool:
        """Every other sale is for the whole position, whatever that is by the time it is sent."""
        return self.action is Action.SELL and self.rule == ExitRule.PARTIAL_TAKE_PROFIT


class OrderStatus(StrEnum):
    INTENDED = "intended"
    UNKNOWN = "unknown"
    AWAITING_APPROVAL = "awaitingApproval"
    WORKING = "working"
    FILLED = "filled"
    CANCELLED = "cancelled"
    REJECTED = "rejected"


ENDED = frozenset({OrderStatus.FILLED, OrderStatus.CANCELLED, OrderStatus.REJECTED})
IN_DOUBT = frozenset({OrderStatus.INTENDED, OrderStatus.UNKNOWN})

# Reports can arrive late, twice or out of order. One that is not a legal next step leaves the status as it is.
NEXT_STATUSES: dict[OrderStatus, frozenset[OrderStatus]] = {
    OrderStatus.INTENDED: ENDED | {OrderStatus.UNKNOWN, OrderStatus.AWAITING_APPROVAL, OrderStatus.WORKING},
    OrderStatus.UNKNOWN: ENDED | {OrderStatus.AWAITING_APPROVAL, OrderStatus.WORKING},
    OrderStatus.AWAITING_APPROVAL: ENDED | {OrderStatus.WORKING},
    OrderStatus.WORKING: ENDED,
    OrderStatus.CANCELLED: frozenset({OrderStatus.FILLED}),
    OrderStatus.FILLED: frozenset(),
    OrderStatus.REJECTED: frozenset(),
}


@dataclass(slots=True)
class Order:
    """An order owns its proposal, so a proposal cannot be sent twice."""

    id: str
    client_id: str
    proposal: Proposal
    shares: Decimal
    price: Decimal | None
    """The quote that the gate saw, if there was one."""
    created_at: datetime
    status: OrderStatus = OrderStatus.INTENDED
    filled_shares: Decimal = ZERO
    fill_price: Decimal | None = None
    fees: Decimal = ZERO
    broker_id: str | None = None
    approval_id: str | None = None
    approval_expires_at: datetime | None = None
    sender: str | None = None
    """The lock held by the process that is sending this order."""
    attempts: int = 1
    exists: bool = False
    """The broker has refused the client id as a duplicate, so the order is there even while it is not listed."""
    ended_at: datetime | None = None
    note: str | None = None

    @property
    def symbol(self) -> str:
        return self.proposal.symbol

    @property
    def action(self) -> Action:
        return self.proposal.action

    @property
    def stop_price(self) -> Decimal | None:
        return self.proposal.stop_price

    @property
    def is_open(self) -> bool:
        return self.status not in ENDED

    @property
    def unfilled(self) -> Decimal:
        return max(ZERO, self.shares - self.filled_shares)


@dataclass(frozen=True, slots=True)
class OrderReport:
    """A broker's word on one order. Shares and fees are running totals; the price is their average."""

    status: OrderStatus
    filled_shares: Decimal = ZERO
    fill_price: Decimal | None = None
    fees: Decimal = ZERO
    broker_id: str | None = None
    approval_id: str | None = None
    approval_expires_at: datetime | None = None
    duplicate: bool = False
    note: str | None = None

    def __post_init__(self) -> None:
        if self.filled_shares < 0:
            raise ValueError("a negative filled quantity")
        if self.status is OrderStatus.FILLED and not self.filled_shares:
            raise ValueError("a filled order with no filled quantity")
        if self.filled_shares and (self.fill_price is None or self.fill_price <= 0):
            raise ValueError("a fill with no price")
