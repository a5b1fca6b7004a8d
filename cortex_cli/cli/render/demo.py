from collections.abc import Iterator

from cortex_cli.capabilities.setup.demo import Demo
from cortex_cli.cli.output import Block
from cortex_cli.cli.render.shared import event_lines, trade_table


def demo(result: Demo) -> Iterator[Block]:
    yield "The real ticks, on invented signals and prices, in a temporary home."
    for step in result.steps:
        yield from ("", f"$ {step.command}")
        yield from [f"  {event.text}" for event in step.events] or ["  no exit is due"]
    yield from ("", "$ cortex trades", trade_table(result.trades), "", "$ cortex audit")
    yield from event_lines(result.audit)
    yield from ("", "Next, make a home of your own: cortex init ~/cortex")
