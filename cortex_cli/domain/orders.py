"""Proposals, and the orders that they become."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum

from cortex_cli.domain.intents import MARKET, Action, Intent, Purpose, Terms
from cortex_cli.domain.money import ZERO
from cortex_cli.domain.risk import Risk
from cortex_cli.domain.structs import frozen, mutable

AUTO = "auto"
PHONE = "phone"
"""The actor that answers from a phone."""
PRESUMED = "presumed"
"""The approver, in a rehearsal, of whatever its owner would be asked about."""
APPROVAL_LIFE_ASSUMED = timedelta(days=1)
"""How long a request may wait in the broker's app, if the broker has not said."""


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


@mutable
class Proposal:
    """An intent that has been sized and priced, and waits to be approved or sent."""

    id: str
    intent: Intent
    shares: Decimal
    reference_price: Decimal
    created_at: datetime
    expires_at: datetime | None = None
    status: ProposalStatus = ProposalStatus.PENDING
    approved_by: str | None = None
    risk: Risk | None = None
    """Of a buy."""
    opens_at: datetime | None = None
    """The open that it was made for, if it was made the evening before."""
    is_held: bool = False
    """Whether it is an approved limit buy that waits here for its price, so that a resting stop can stay."""

    @property
    def symbol(self) -> str:
        return self.intent.symbol

    @property
    def action(self) -> Action:
        return self.intent.purpose.action

    @property
    def rule(self) -> str:
        return self.intent.rule

    @property
    def rationale(self) -> str:
        return self.intent.reason


class OrderStatus(StrEnum):
    INTENDED = "intended"
    UNKNOWN = "unknown"
    AWAITING_APPROVAL = "awaitingApproval"
    WORKING = "working"
    FILLED = "filled"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    LOST = "lost"
    """A sale that the broker does not list and holds no shares for. It counts as ended unless it turns up."""


ENDED = frozenset({OrderStatus.FILLED, OrderStatus.CANCELLED, OrderStatus.REJECTED, OrderStatus.LOST})
IN_DOUBT = frozenset({OrderStatus.INTENDED, OrderStatus.UNKNOWN})
CANCELLABLE = frozenset({OrderStatus.WORKING, OrderStatus.AWAITING_APPROVAL})

# Reports can arrive late, twice or out of order. One that is not a legal next step leaves the status as it is.
NEXT_STATUSES: dict[OrderStatus, frozenset[OrderStatus]] = {
    OrderStatus.INTENDED: ENDED | {OrderStatus.UNKNOWN, OrderStatus.AWAITING_APPROVAL, OrderStatus.WORKING},
    OrderStatus.UNKNOWN: ENDED | {OrderStatus.AWAITING_APPROVAL, OrderStatus.WORKING},
    OrderStatus.AWAITING_APPROVAL: ENDED | {OrderStatus.WORKING},
    OrderStatus.WORKING: ENDED,
    OrderStatus.LOST: ENDED - {OrderStatus.LOST} | {OrderStatus.WORKING},
    OrderStatus.CANCELLED: frozenset({OrderStatus.FILLED}),
    OrderStatus.FILLED: frozenset(),
    OrderStatus.REJECTED: frozenset(),
}


@mutable
class Order:
    """An order owns its proposal, so a proposal cannot be sent twice."""

    id: str
    client_id: str
    proposal: Proposal
    shares: Decimal
    terms: Terms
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
    replaces: str | None = None
    """The broker's id of the resting order that this one takes the place of."""
    attempts: int = 1
    exists: bool = False
    """The broker has refused the client id as a duplicate, so the order is there even while it is not listed."""
    watch_until: datetime | None = None
    """A cancelled order can still report a fill, so it is looked up until then."""
    note: str | None = None

    @property
    def symbol(self) -> str:
        return self.proposal.intent.symbol

    @property
    def action(self) -> Action:
        return self.proposal.intent.purpose.action

    @property
    def purpose(self) -> Purpose:
        return self.proposal.intent.purpose

    @property
    def protects(self) -> bool:
        """Whether it is a stop that rests at the broker, and so is not expected to fill."""
        return self.proposal.intent.purpose is Purpose.PROTECT

    @property
    def is_limit_sale(self) -> bool:
        """Whether it waits for its owner's price. A limit that stands in for a market sale does not."""
        return self.action is Action.SELL and self.proposal.intent.terms.limit_price is not None

    @property
    def is_resting_sale(self) -> bool:
        return self.protects or self.is_limit_sale

    @property
    def is_open(self) -> bool:
        return self.status not in ENDED

    @property
    def can_be_cancelled(self) -> bool:
        return self.status in CANCELLABLE

    @property
    def was_never_placed(self) -> bool:
        return self.broker_id is None and self.status in (OrderStatus.REJECTED, OrderStatus.LOST)

    @property
    def found_its_id_taken(self) -> bool:
        """Whether its very first attempt was called a repeat, so that the order under its id is not this one."""
        return self.exists and self.attempts == 1

    @property
    def unfilled(self) -> Decimal:
        return max(ZERO, self.shares - self.filled_shares)

    @property
    def holds_shares(self) -> bool:
        """A sale that is to rest holds none while it awaits approval in the broker's app."""
        is_unplaced = self.is_resting_sale and self.status is OrderStatus.AWAITING_APPROVAL
        return self.action is Action.SELL and not is_unplaced


def offered_at_limits(orders: list[Order]) -> Decimal:
    return sum((each.unfilled for each in orders if each.is_limit_sale and each.holds_shares), ZERO)


class Cause(StrEnum):
    """Why an order ended unfilled, where that changes what to do next. A refusal with no cause is a lasting one."""

    TRY_AGAIN = "tryAgain"
    """A rate limit, or a request that never left."""
    DAY_ONLY = "dayOnly"
    WASH_TRADE = "washTrade"
    """An open buy in the account could have met this sale."""
    REPLACED = "replaced"
    """Another of Cortex's orders has taken its place."""
    WITHHELD = "withheld"
    """The gate's last check kept it from being sent."""
    ID_TAKEN = "idTaken"
    """The broker has another order under its client id."""
    DECLINED = "declined"
    """Its request in the broker's app was declined, by the owner or by a cancel."""


@frozen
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
    cause: Cause | None = None
    filled_at: datetime | None = None
    """The time of its last fill, if the broker says."""
    shares: Decimal | None = None
    """How many it is for, if the broker says. With `terms`, that tells two orders under one client id apart."""
    terms: Terms = MARKET

    def __post_init__(self) -> None:
        if self.filled_shares < 0:
            raise ValueError("a negative filled quantity")
        if self.status is OrderStatus.FILLED and not self.filled_shares:
            raise ValueError("a filled order with no filled quantity")
        if self.filled_shares and (self.fill_price is None or self.fill_price <= 0):
            raise ValueError("a fill with no price")


@frozen
class ListedOrder:
    """A stock order in the broker's list, whoever placed it. A stop-limit or a trailing stop counts as a stop."""

    client_id: str
    symbol: str
    action: Action
    shares: Decimal
    created_at: datetime
    report: OrderReport
    was_approved: bool = False
    """Whether the broker says that a program asked for it, and the owner placed it."""
    bars_market_orders: bool = False
    """Whether the broker is known to refuse, as a wash trade, a market order on the other side while this is open."""

    @property
    def terms(self) -> Terms:
        return self.report.terms

    @property
    def is_open(self) -> bool:
        return self.report.status not in ENDED
