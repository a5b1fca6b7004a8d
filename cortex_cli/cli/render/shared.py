"""Pieces that several commands print."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from cortex_cli.capabilities.views.activity import Activity
from cortex_cli.capabilities.views.records import EventView, ProposalView, TradeView
from cortex_cli.cli.output import Attention, Block, Problem, Table
from cortex_cli.domain.events import Event
from cortex_cli.domain.money import cents, dollars, plain
from cortex_cli.domain.times import wall_clock

_NEEDS_ATTENTION = (Event.ORDER_REFUSED, Event.HALTED, Event.ALERT_RAISED, Event.POSITION_RECONCILED)


def money(amount: Decimal | None) -> str:
    return "-" if amount is None else dollars(amount)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def activity_lines(result: Activity, *, dry_run: bool = False) -> Iterator[Block]:
    commands = {proposal.id: proposal.confirm_command for proposal in result.proposals if not dry_run}
    for event in result.events:
        if event.event == Event.PROPOSAL_CREATED and (command := commands.get(event.data["proposalId"])):
            yield Attention(event.text)
            yield Attention(f"  {command}")
        elif event.text not in result.problems:
            yield Attention(event.text) if event.event in _NEEDS_ATTENTION else event.text
    for problem in result.problems:
        yield Problem(f"problem: {problem}")


def proposal_blocks(proposals: Sequence[ProposalView]) -> Iterator[Block]:
    rows = [
        (
            *(each.id, each.action, each.symbol, plain(each.shares), money(each.reference_price), each.status),
            *(wall_clock(each.expires_at) if each.expires_at else "-", each.rationale),
        )
        for each in proposals
    ]
    yield Table(("ID", "Action", "Symbol", ">Shares", ">Price", "Status", "Expires", "Why"), rows)
    yield from (f"  {each.confirm_command}" for each in proposals if each.confirm_command)


def trade_table(trades: Sequence[TradeView]) -> Table:
    rows = [
        (
            *(each.symbol, plain(each.shares), wall_clock(each.entry_at), money(each.entry_price)),
            *(wall_clock(each.exit_at), money(each.exit_price), each.rule, money(each.pnl and cents(each.pnl))),
        )
        for each in trades
    ]
    return Table(("Symbol", ">Shares", "Entered", ">At", "Exited", ">At", "Rule", ">P&L"), rows)


def event_lines(events: Sequence[EventView]) -> Iterator[Block]:
    for event in events:
        yield f"{event.seq:>5}  {wall_clock(event.ts)}  {event.event:<19}  {event.text}"
