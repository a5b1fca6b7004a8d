import json
from collections.abc import Iterator

from cortex_cli.capabilities.strategy.replay import Choice, Replayed, Summary
from cortex_cli.cli.output import Attention, Block, Problem, Table
from cortex_cli.cli.render.figures import chart, figure_rows, number, side_by_side, tallies
from cortex_cli.cli.render.shared import counted, money

_CHOICES_SHOWN = 25


def _rows(summary: Summary) -> dict[str, str]:
    return figure_rows(summary) | {
        "Final equity": money(summary.final_equity),
        "Still open": str(summary.open_positions),
    }


def _brief(summary: Summary | None) -> tuple[str, ...]:
    if summary is None:
        return ()
    return (
        number(summary.return_pct, "%"),
        number(summary.max_drawdown_pct, "%"),
        number(summary.sharpe),
        str(summary.trades),
    )


def _sweep(choices: list[Choice]) -> Iterator[Block]:
    figures, holdout = ["Return", "Drawdown", "Sharpe", "Trades"], choices[0].holdout
    headings = ["#", *choices[0].settings, *figures, *(f"Holdout {name.lower()}" for name in figures if holdout)]
    rows = [
        (str(rank), *map(json.dumps, each.settings.values()), *_brief(each.summary), *_brief(each.holdout))
        for rank, each in enumerate(choices[:_CHOICES_SHOWN], 1)
    ]
    yield Table([f">{heading}" for heading in headings], rows)
    if len(choices) > _CHOICES_SHOWN:
        yield f"({len(choices) - _CHOICES_SHOWN} more with --json)"
    if holdout:
        yield f"The holdout, {holdout.first_day} to {holdout.last_day}, played no part in the ranking."
    else:
        yield "The best of many tries flatters itself: --holdout DATE tests each choice on later days."
    yield from ("", "The first choice:")


def replay(result: Replayed) -> Iterator[Block]:
    summary = result.summary
    yield from _sweep(result.sweep) if result.sweep else ()
    yield from (f"{summary.first_day} to {summary.last_day}, from {money(summary.starting_cash)}", "")
    yield from chart([point.equity for point in result.equity])
    old = {"Old profile": _rows(result.against)} if result.against else {}
    yield from ("", side_by_side(old | {"This profile": _rows(summary)}))
    if held := summary.benchmark:
        gain, fall = number(held.return_pct, "%"), number(held.max_drawdown_pct, "%")
        yield f"Holding {held.symbol}: return {gain}, drawdown {fall}"
    yield from tallies(summary)
    yield from ("", f"Skips: {counted(summary.skips) or 'none'}")
    if summary.unpriced:
        yield Attention(f"{sum(summary.unpriced.values())} signal(s) had no prices: {counted(summary.unpriced)}")
    yield from ("", *result.assumptions)
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)
    yield from (Problem(f"failed: {threshold}") for threshold in result.failed_thresholds)
