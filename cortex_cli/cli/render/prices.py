from collections.abc import Iterator

from cortex_cli.capabilities.setup.prices import FetchedPrices
from cortex_cli.cli.output import Block, Table


def prices_fetch(result: FetchedPrices) -> Iterator[Block]:
    yield f"Saved daily bars of {len(result.saved)} symbol(s) from {result.provider}."
    if result.saved:
        rows = [[each.symbol, str(each.rows), str(each.first), str(each.last), each.file] for each in result.saved]
        yield Table(["Symbol", ">Rows", "First", "Last", "File"], rows)
    yield from (f"{each.symbol}: {note}" for each in result.saved for note in each.notes)
    yield from (f"Not saved: {failure}" for failure in result.failures)
