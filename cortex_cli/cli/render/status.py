from collections.abc import Iterator

from cortex_cli.capabilities.account.status import Positions, PositionView, Status
from cortex_cli.cli.output import Attention, Block, Table
from cortex_cli.cli.render.shared import money, proposal_blocks
from cortex_cli.domain.money import plain
from cortex_cli.domain.times import duration, wall_clock


def _nearest_exit(position: PositionView) -> str:
    level = position.nearest_exit
    if not position.managed:
        return "not managed"
    if position.unprotected:
        return "UNPROTECTED"
    if level is None:
        return "-"
    distance = "" if level.distance_pct is None else f" ({level.distance_pct:+.1f}%)"
    return f"{level.rule} {money(level.price)}{distance}"


def _shares(position: PositionView) -> str:
    is_mixed = position.managed and position.managed_shares != position.shares
    return plain(position.shares) + (f" ({plain(position.managed_shares)} managed)" if is_mixed else "")


def _cover(position: PositionView) -> str:
    stop, uncovered = position.broker_stop, position.uncovered_shares
    parts = [f"{plain(stop.shares)} at {money(stop.price)}"] if stop else []
    return ", ".join(parts + ([f"{plain(uncovered)} NOT COVERED"] if uncovered else [])) or "-"


def position_table(positions: list[PositionView], *, broker_stops: bool = False) -> Table:
    rows = [
        (
            *(each.symbol, _shares(each), money(each.cost_basis), money(each.price)),
            *(money(each.unrealized_pnl), money(each.high_water_mark), _nearest_exit(each)),
            *([_cover(each)] if broker_stops else []),
        )
        for each in positions
    ]
    headings = ["Symbol", ">Shares", ">Cost", ">Price", ">P&L", ">Peak", "Nearest exit"]
    return Table(headings + (["Stop at broker"] if broker_stops else []), rows)


def positions(result: Positions) -> Iterator[Block]:
    yield position_table(result.positions) if result.positions else "No positions."


def status(result: Status) -> Iterator[Block]:
    market = "open" if result.market_open else "closed"
    live = f" ({result.account or 'not read yet'}, {'armed' if result.armed else 'not armed'})"
    mode = result.mode + (live if result.mode == "live" else "")
    yield f"Mode {mode}; buys {result.execution}, exits {result.exit_execution}; market {market}"
    if result.halted:
        yield Attention(f"HALTED ({'all orders' if result.halted.all_orders else 'entries'}): {result.halted.reason}")
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)
    yield from (Attention(f"alert since {wall_clock(alert.since)}: {alert.message}") for alert in result.alerts)
    yield ""
    age = f"{wall_clock(result.as_of)} ({duration(result.now - result.as_of)} ago)" if result.as_of else "no tick yet"
    figures = (money(result.equity), money(result.cash), money(result.day_pnl), str(result.open_orders), age)
    yield Table((">Equity", ">Cash", ">Day P&L", ">Open orders", "As of"), [figures])
    yield ""
    yield position_table(result.positions, broker_stops=result.broker_stops) if result.positions else "No positions."
    yield ""
    yield from proposal_blocks(result.proposals) if result.proposals else ["No open proposals."]
    yield ""
    for name, tick in result.ticks.items():
        if tick is None:
            yield f"{name} has not run yet"
        else:
            ending = f", exit {tick.exit_code}: {'; '.join(tick.problems)}" if tick.exit_code else ""
            yield f"{name} last ran {duration(result.now - tick.at)} ago{ending}"
