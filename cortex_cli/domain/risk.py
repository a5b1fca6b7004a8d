"""What a buy costs, and what it would lose at its stop."""

from decimal import Decimal

from cortex_cli.domain.money import dollars
from cortex_cli.domain.structs import frozen


@frozen
class Risk:
    """As it stands at the proposed price. The fill sets the real levels, and a gap can pass a stop."""

    dollars: Decimal
    stop_price: Decimal | None
    """The highest stop that would apply straight after the fill."""
    dollars_at_risk: Decimal | None
    no_stop: bool
    """It will never have one. An ATR stop, or a trailing stop that waits for a gain, gets its level later."""

    def __str__(self) -> str:
        if self.stop_price is None or self.dollars_at_risk is None:
            return f"{dollars(self.dollars)}, {'no stop' if self.no_stop else 'no stop level yet'}"
        return f"{dollars(self.dollars)}, stop {dollars(self.stop_price)}, {dollars(self.dollars_at_risk)} at risk"
