from collections.abc import Iterator

from cortex_cli.capabilities.account.trades import Trades
from cortex_cli.cli.output import Block, Verbatim
from cortex_cli.cli.render.figures import figure_rows, side_by_side, tallies
from cortex_cli.cli.render.shared import trade_table


def trades(result: Trades) -> Iterator[Block]:
    if result.csv is not None:
        yield Verbatim(result.csv)
        return
    if not result.trades:
        yield "No closed trades."
        return
    yield from (trade_table(result.trades), "", side_by_side({"This book": figure_rows(result.summary)}))
    yield from tallies(result.summary)
