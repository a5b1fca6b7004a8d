"""Pieces that several commands print."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from cortex_cli.cli.output import Attention, Block, TextTable
from cortex_cli.domain.money import cents, dollars, plain
from cortex_cli.domain.times import wall_clock

if TYPE_CHECKING:
    from cortex_cli.capabilities.views.records import EventView, ProposalView, TradeView


def money(amount: Decimal | None) -> str:
    return "-" if amount is None else dollars(amount)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def warning_lines(warnings: Iterable[str]) -> Iterator[Block]:
    return (Attention(f"warning: {warning}") for warning in warnings)


def proposal_blocks(proposals: Sequence[ProposalView]) -> Iterator[Block]:
    rows = [
        (
            *(each.id, each.action, each.symbol, plain(each.shares), money(each.reference_price), each.status),
            *(wall_clock(each.expires_at) if each.expires_at else "-", each.rationale),
        )
        for each in proposals
    ]
    yield TextTable(("ID", "Action", "Symbol", ">Shares", ">Price", "Status", "Expires", "Why"), rows)
    yield from (f"  {each.confirm_command}" for each in proposals if each.confirm_command)


def trade_table(trades: Sequence[TradeView]) -> TextTable:
    rows = [
        (
            *(each.symbol, plain(each.shares), wall_clock(each.entry_at), money(each.entry_price)),
            *(wall_clock(each.exit_at), money(each.exit_price), each.rule, money(each.pnl and cents(each.pnl))),
        )
        for each in trades
    ]
    return TextTable(("Symbol", ">Shares", "Entered", ">At", "Exited", ">At", "Rule", ">P&L"), rows)


def event_lines(events: Sequence[EventView]) -> Iterator[Block]:
    for event in events:
        yield f"{event.seq:>5}  {wall_clock(event.ts)}  {event.event:<19}  {event.text}"
