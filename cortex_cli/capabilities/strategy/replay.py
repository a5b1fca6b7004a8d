"""The `replay` command: one profile, two side by side, a sweep of settings, or a walk-forward."""

from collections.abc import Sized
from datetime import date
from functools import partial

from cortex_cli.app.home import Home
from cortex_cli.capabilities.strategy.replay_benchmark import benchmark_of
from cortex_cli.capabilities.strategy.replay_choices import about_idle_settings, rankings, sweep_of, walk_forward
from cortex_cli.capabilities.strategy.replay_notes import assumptions, failed_thresholds, warnings
from cortex_cli.capabilities.strategy.replay_options import BRIEF_ROWS, ReplayArgs
from cortex_cli.capabilities.strategy.replay_results import (
    Choice,
    EquityPoint,
    IntervalView,
    Replayed,
    Summary,
    WalkForward,
)
from cortex_cli.capabilities.strategy.replay_runs import Run, outcome_of, run_profile, summed_up
from cortex_cli.capabilities.strategy.replay_setup import Setup, set_up
from cortex_cli.capabilities.views.breakdown import breakdown
from cortex_cli.capabilities.views.left_out import LeftOut
from cortex_cli.capabilities.views.performance import trades_csv
from cortex_cli.capabilities.views.records import fill_view
from cortex_cli.domain.errors import BadInput
from cortex_cli.domain.events import Event
from cortex_cli.replay.figures import equities
from cortex_cli.replay.resampling import interval


def replay(home: Home, args: ReplayArgs) -> Replayed:
    """Run the real ticks over past signals and daily bars, with every proposal approved. No service is called and no
    state is written."""
    setup = set_up(home, args)
    choices, inputs, schedule = setup.choices, setup.inputs, setup.schedule
    with home.console.progress(setup.days_to_run) as advance:
        ranked, outcome = rankings(choices, inputs, schedule.tried, args.rank_by, advance)
        on_day, shown = partial(advance, 1), schedule.shown
        if args.walk_forward:
            run, walk = walk_forward(choices, ranked, inputs, schedule, on_day)
        else:
            _, best = choices[ranked[0][0].choice if ranked else 0]
            outcome = outcome or outcome_of(best, inputs, shown, on_day)
            run, walk = summed_up(best, outcome, best.paper.starting_cash, inputs.unpriced(*shown.days)), None
        against = run_profile(*setup.against, on_day).summary if setup.against else None
    result = _result(setup, run, [] if walk else sweep_of(choices, ranked), walk, against)
    result.warnings[:0] = about_idle_settings(choices, ranked)
    if setup.futures:
        from cortex_cli.capabilities.strategy.replay_futures import add_futures

        add_futures(result, run.profile, setup.futures, inputs, brief=args.brief)
    if args.csv:
        try:
            args.csv.write_text(trades_csv(run.trades), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"--csv: {args.csv} cannot be written: {error.strerror}") from None
    if args.report:
        from cortex_cli.capabilities.strategy.replay_sheet import write_tear_sheet

        write_tear_sheet(home, args.report, result, run.profile, setup)
    return _shortened(result) if args.brief else result


def _result(setup: Setup, run: Run, sweep: list[Choice], walk: WalkForward | None, against: Summary | None) -> Replayed:
    args, inputs, shown = setup.args, setup.inputs, setup.schedule.shown
    summary, curve, start = run.summary, run.outcome.curve, float(run.summary.starting_cash)
    summary.benchmark = benchmark_of(args.benchmark, setup.benchmark, start, curve) if args.benchmark else None
    # The days run are only those with prices, but a signal outside them must still be counted.
    counted_from = shown.days.first if walk else args.from_ or date.min
    summary.unpriced = inputs.unpriced(counted_from, shown.days.last if args.holdout else args.to or date.max)
    values, worth = equities(start, curve), {point.day: point.equity * start for point in setup.benchmark}
    luck = interval(values)
    dividends = inputs.dividends.earned(run.outcome.records, summary.last_day) if args.dividends else None
    return Replayed(
        summary=summary,
        trades=run.trades,
        equity=[EquityPoint.of(point, benchmark=worth.get(point.day)) for point in curve],
        against=against,
        sweep=sweep,
        assumptions=assumptions(run.profile, dividends, compares=args.compare),
        warnings=warnings(setup.all_inputs, run, setup.days, args.benchmark),
        failed_thresholds=failed_thresholds(summary, args),
        fills=[fill_view(each) for each in run.outcome.records if each.event == Event.ORDER_FILLED],
        open=run.held,
        breakdown=breakdown(start, curve, run.trades),
        interval=IntervalView.of(luck) if luck else None,
        walk_forward=walk,
        dividends=dividends,
        comparison=setup.comparing.comparison(run, inputs) if setup.comparing else None,
        curve=values[1:],
    )


def _shortened(result: Replayed) -> Replayed:
    """The last rows of each long list, the top choices, and the best and the worst symbols."""
    parts: dict[str, Sized] = {name: getattr(result, name) for name in ("trades", "equity", "fills", "sweep")}
    parts["breakdown.bySymbol"] = result.breakdown.by_symbol
    parts["comparison.differences"] = result.comparison.differences if result.comparison else []
    result.left_out = [
        LeftOut(path=path, shown=BRIEF_ROWS, total=len(rows), how="turn --brief off")
        for path, rows in parts.items()
        if len(rows) > BRIEF_ROWS
    ]
    del result.trades[:-BRIEF_ROWS], result.equity[:-BRIEF_ROWS], result.fills[:-BRIEF_ROWS], result.sweep[BRIEF_ROWS:]
    if result.comparison:
        del result.comparison.differences[:-BRIEF_ROWS]
    for symbol in list(result.breakdown.by_symbol)[BRIEF_ROWS // 2 : -BRIEF_ROWS // 2]:
        del result.breakdown.by_symbol[symbol]
    return result
