from collections.abc import Iterator

from cortex_cli.capabilities.setup.init import AddedSignal, NewHome, PaperReset
from cortex_cli.cli.output import Block
from cortex_cli.cli.render.shared import money


def init(result: NewHome) -> Iterator[Block]:
    yield f"Made {', '.join(result.created)} in {result.home}"
    yield ""
    yield "It trades on paper, at invented prices. Read cortex.yaml, then try a trade:"
    yield from (f"  {step}" for step in result.next_steps)
    yield ""
    yield "`intake` prints the ID. If the market is closed, add --now 2026-03-02T10:00 to each command."
    yield ""
    yield "For real prices, still on paper, set `quoteSource: alpaca` in cortex.yaml. Then save your keys, clear the"
    yield "trial, start the timers (`schedule --cron` where there is no systemd) and check the whole:"
    yield from (f"  {step}" for step in result.later_steps)


def signal_add(result: AddedSignal) -> Iterator[Block]:
    yield f"Added a signal for {result.symbol} to {result.file}; the next `cortex intake` reads it."


def paper_reset(result: PaperReset) -> Iterator[Block]:
    yield f"The paper account starts again with {money(result.cash)} and {result.seed_positions} seed position(s)."
