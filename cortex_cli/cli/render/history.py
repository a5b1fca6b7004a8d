from collections.abc import Iterator

from cortex_cli.capabilities.trading.history import Orders, Proposals
from cortex_cli.cli.output import Block, Table
from cortex_cli.cli.render.shared import money, proposal_blocks
from cortex_cli.domain.money import plain
from cortex_cli.domain.times import wall_clock


def proposals(result: Proposals) -> Iterator[Block]:
    yield from proposal_blocks(result.proposals) if result.proposals else ["No proposals."]


def orders(result: Orders) -> Iterator[Block]:
    rows = [
        (
            *(each.id, wall_clock(each.created_at), each.action, each.symbol, plain(each.shares), each.status),
            *(plain(each.filled_shares), money(each.fill_price)),
            each.note or (f"stop at {money(each.stop_price)}" if each.stop_price else each.rule),
        )
        for each in result.orders
    ]
    headings = ("ID", "Sent", "Action", "Symbol", ">Shares", "Status", ">Filled", ">At", "Note")
    yield Table(headings, rows) if rows else "No orders."
