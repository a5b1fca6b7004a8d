from collections.abc import Iterator

from cortex_cli.capabilities.account.audit import Audit, Why
from cortex_cli.cli.output import Block, Problem
from cortex_cli.cli.render.shared import event_lines
from cortex_cli.cli.render.status import position_table

_MORE = "(earlier events are left out; --limit 0 shows them all)"


def audit(result: Audit) -> Iterator[Block]:
    yield from (Problem(f"problem: {problem}") for problem in result.problems)
    if result.ok:
        yield f"{result.checked} events, no gaps, and every book agrees with the log."
    elif result.ok is None:
        yield from [_MORE] if result.more else []
        yield from event_lines(result.events) if result.events else ["No events."]


def why(result: Why) -> Iterator[Block]:
    yield result.summary
    yield from (f"In the way of a buy now: {obstacle}" for obstacle in result.in_the_way)
    if result.position:
        yield from ("", position_table([result.position]))
    if result.events:
        yield from ("", _MORE) if result.more else ("",)
        yield from event_lines(result.events)
