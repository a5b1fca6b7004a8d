"""What the named strategies made of today's bars. Expressions are stored bound, so that later ticks need no bars."""

from dataclasses import field
from datetime import date

from cortex_cli.domain.structs import mutable


@mutable
class Candidate:
    """A symbol with its strategy's expressions bound to it."""

    symbol: str
    condition: str = "True"
    rank: str = "0"
    limit: str | None = None
    stop: str | None = None
    target: str | None = None
    evidence: str = ""
    """The values behind the condition, for the proposal's rationale."""
    sector: str | None = None
    close: float | None = None
    """That of the last bar, if any were read."""
    last_skip: str | None = None
    """So that a reason is recorded once while it waits."""


@mutable
class Shortlist:
    day: date
    definition: str
    waiting: list[Candidate] = field(default_factory=list)
    """Those that may yet be bought on `day`."""
    rotated_out: list[str] = field(default_factory=list)
    has_acted: bool = False
    """Whether the gate has had its candidates. If it has not, the next session catches up."""


@mutable
class SellCheck:
    """A holding's `sellWhen` for one day."""

    day: date
    definition: str
    condition: str
    evidence: str
    bars_held: int


@mutable
class Screens:
    shortlists: dict[str, Shortlist] = field(default_factory=dict)
    """By strategy."""
    sell_checks: dict[str, SellCheck] = field(default_factory=dict)
    """By symbol."""
