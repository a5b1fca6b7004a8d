from collections.abc import Iterator

from cortex_cli.capabilities.trading.decide import Outcome
from cortex_cli.cli.output import Attention, Block
from cortex_cli.cli.render.shared import activity_lines


def outcome(result: Outcome) -> Iterator[Block]:
    yield from activity_lines(result)
    for sale in result.waiting:
        yield Attention(f"the sale of {sale.symbol} ({sale.id}) is not sent yet; `cortex manage` sends it once it can")
    if not result.events:
        yield "nothing to do"


def resume(result: Outcome) -> Iterator[Block]:
    yield from outcome(result)
    if result.halted:
        yield Attention(f"entries are still halted: {result.halted}")


confirm = reject = close = halt = split = outcome
