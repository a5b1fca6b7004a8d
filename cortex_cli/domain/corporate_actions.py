"""What a company can do to its shares."""

from datetime import date
from decimal import Decimal
from enum import StrEnum

from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ONE, ZERO
from cortex_cli.domain.structs import frozen


class ActionKind(StrEnum):
    SPLIT = "split"
    """Forward, reverse or unit, or a stock dividend."""
    RENAME = "rename"
    DIVIDEND = "dividend"
    SPIN_OFF = "spin-off"
    """Or a distribution of rights."""
    MERGER = "merger"
    REMOVAL = "removal"
    """A redemption, or shares found worthless."""
    REORGANIZATION = "reorganization"
    """Or a partial call. Its terms are not known, so it only explains shares that the broker stops showing."""


@frozen
class CorporateAction:
    """On `day`, each `old` shares of `symbol` became `new` shares of `into`. None are left if `new` is zero.

    Each share held before also received `cash`, and `child_shares` of `child`.
    """

    kind: ActionKind
    symbol: str
    day: date
    new: Decimal = ONE
    old: Decimal = ONE
    into: str | None = None
    """None if the symbol stays."""
    cash: Decimal = ZERO
    child: str | None = None
    child_shares: Decimal = ZERO

    @property
    def split(self) -> Split | None:
        return Split(self.symbol, self.day, self.new, self.old) if self.new and self.new != self.old else None
