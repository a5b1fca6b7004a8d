"""What the book holds of one symbol."""

from dataclasses import field
from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.intents import DEFAULT_STRATEGY, OwnLevels
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.structs import frozen, mutable


@frozen
class Lot:
    """What is left of one buy order, or of one adoption. `fees` are charged to trades as the shares are sold."""

    order_id: str | None
    shares: Decimal
    price: Decimal | None
    fees: Decimal = ZERO


@frozen
class SplitLag:
    """A split that the book has applied and the broker has not. `shares` is the book's count just after it."""

    split: Split
    shares: Decimal


@mutable
class Position:
    """The lots are managed by the exits. `external_shares` are the owner's: counted against the caps, never sold."""

    symbol: str
    opened_at: datetime
    booked_at: datetime
    """When it was ordered, or first seen. Earlier splits are already in its figures."""
    lots: list[Lot] = field(default_factory=list)
    external_shares: Decimal = ZERO
    cost: Decimal | None = None
    """The average price paid. A sale leaves it as it is, so that selling a part moves no level."""
    peak: Decimal | None = None
    atr: Decimal | None = None
    strategy: str | None = DEFAULT_STRATEGY
    """Whose exits apply. With none, only `own_levels` do."""
    entry_rule: str | None = None
    own_levels: OwnLevels | None = None
    sources: tuple[str, ...] = ()
    source_turned: bool = False
    partial_taken: bool = False
    splits: list[Split] = field(default_factory=list)
    split_lag: SplitLag | None = None

    @property
    def shares(self) -> Decimal:
        lots = self.lots
        return lots[0].shares if len(lots) == 1 else sum((lot.shares for lot in lots), ZERO)

    @property
    def total_shares(self) -> Decimal:
        return self.shares + self.external_shares

    def after_selling(self, shares: Decimal) -> tuple[list[Lot], Decimal]:
        """The lots that a sale leaves, the oldest being sold first, and the entry fees of the shares that it takes."""
        left, fees = [], ZERO
        for lot in self.lots:
            taken = min(shares, lot.shares)
            share_of_fees = tidy(lot.fees * taken / lot.shares) if lot.fees else ZERO
            shares, fees = shares - taken, fees + share_of_fees
            if taken < lot.shares:
                left.append(Lot(lot.order_id, lot.shares - taken, lot.price, lot.fees - share_of_fees))
        return left, fees
