from collections.abc import Iterator

from cortex_cli.capabilities.trading.ticks import Tick
from cortex_cli.cli.output import Block
from cortex_cli.cli.render.shared import activity_lines


def _tick(result: Tick, summary: str) -> Iterator[Block]:
    if result.dry_run:
        yield "Dry run: nothing below was sent or saved."
    yield from (f"note: {warning}" for warning in result.warnings)
    yield from activity_lines(result, dry_run=result.dry_run)
    if not result.in_hours:
        summary = "the market is closed and marketHoursOnly is set"
    yield f"{result.tick}: {summary}"


def intake(result: Tick) -> Iterator[Block]:
    expired = f", {result.signals_expired} expired" if result.signals_expired else ""
    return _tick(result, f"{result.signals_received} new signal(s){expired}, {len(result.proposals)} proposal(s)")


def manage(result: Tick) -> Iterator[Block]:
    return _tick(result, f"{len(result.proposals)} proposal(s), {len(result.orders)} order(s)")
