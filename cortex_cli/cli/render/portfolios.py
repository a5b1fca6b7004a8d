from collections.abc import Iterator

from cortex_cli.capabilities.strategy.portfolios import Portfolios
from cortex_cli.cli.output import Block, Table


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}%"


def portfolios(result: Portfolios) -> Iterator[Block]:
    yield f"From {'ShadowAlpha at' if result.transport == 'live' else 'the fixture'} {result.origin}"
    rows = [
        (
            *(str(each.id), each.name or "", each.status or ""),
            "" if each.open_positions is None else str(each.open_positions),
            *(_percent(each.win_rate_pct), _percent(each.return_pct), "yes" if each.followed else ""),
        )
        for each in result.portfolios
    ]
    headings = (">ID", "Name", "Status", ">Open", ">Win rate", ">Return", "Followed")
    yield Table(headings, rows) if rows else "No portfolios."
