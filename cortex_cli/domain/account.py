"""An account as its broker reports it."""

from datetime import datetime
from decimal import Decimal
from hashlib import sha256

from cortex_cli.domain.structs import frozen


@frozen
class Holding:
    """`cost` is per share."""

    shares: Decimal
    free_shares: Decimal
    cost: Decimal | None = None
    managed_since: datetime | None = None
    """Set by a broker that knows the holding to be ours, as the paper broker does of its seed positions."""


@frozen
class Account:
    """`spendable` is what can be bought without margin."""

    id: str
    cash: Decimal
    spendable: Decimal
    holdings: dict[str, Holding]
    unreadable: frozenset[str] = frozenset()
    """Symbols that are held in a quantity that could not be read. They must not cost the others their stops."""


def account_key(account_id: str) -> str:
    """A short digest that names an account in file names and in the log, where its number must not stand."""
    return sha256(account_id.encode()).hexdigest()[:8]
