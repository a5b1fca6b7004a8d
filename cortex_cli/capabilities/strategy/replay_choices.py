"""Choosing among the settings of a sweep: on the whole period, before a holdout, or window by window."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple

from cortex_cli.app.console import Advance
from cortex_cli.capabilities.strategy.replay_options import RankBy, ReplayArgs
from cortex_cli.capabilities.strategy.replay_results import FIGURES, Choice, Summary, WalkForward, Window
from cortex_cli.capabilities.strategy.replay_runs import Period, Run, outcome_of, period_of, run_profile, summed_up
from cortex_cli.domain.calendar import DAY
from cortex_cli.domain.errors import BadInput
from cortex_cli.domain.money import ZERO
from cortex_cli.profile.edit import with_changes
from cortex_cli.profile.schema import Profile
from cortex_cli.replay.bar_path import close_of
from cortex_cli.replay.inputs import LONG_WEEKEND, ReplayInput
from cortex_cli.replay.run import Days, ReplayOutcome
from cortex_cli.replay.sweep import on_all_cores
from cortex_cli.replay.windows import joined, sold_out, windows

Variant = tuple[dict[str, Any], Profile]


class Schedule(NamedTuple):
    """Every choice is run on each period of `tried`, from fresh cash. The result is that of the period `shown`."""

    tried: list[Period]
    shown: Period


def schedule_of(choices: list[Variant], days: Days, args: ReplayArgs) -> Schedule:
    profile = choices[0][1]

    def period(part: Days) -> Period:
        lead_in = max(args.from_ or date.min, days.first - LONG_WEEKEND)
        return period_of(profile, part, lead_in if part.first == days.first else part.first)

    if args.walk_forward:
        if args.holdout or len(choices) == 1:
            need = "cannot go with --holdout" if args.holdout else "needs --set with two or more values to choose from"
            raise BadInput(f"--walk-forward {need}", code="usage")
        parts = windows(days, list(period(days).sessions), args.walk_forward + 1)
        return Schedule(list(map(period, parts)), period(Days(parts[1].first, days.last)))
    if args.holdout:
        if not days.first < args.holdout <= days.last:
            raise BadInput(f"--holdout must be after {days.first} and no later than {days.last}", code="empty_range")
        before = period(Days(days.first, args.holdout - DAY))
        return Schedule([before, period(Days(args.holdout, days.last))], before)
    whole = period(days)
    return Schedule([whole] if len(choices) > 1 else [], whole)


class Trial(NamedTuple):
    """One choice on one period."""

    choice: int
    summary: Summary


class _Leader:
    """The outcome of the best run that it has been offered. Of equals, the earlier leads."""

    def __init__(self, rank_by: RankBy) -> None:
        self._rank_by = rank_by
        self._best: tuple[Decimal, Decimal] | None = None
        self.outcome: ReplayOutcome | None = None

    def takes(self, summary: Summary, outcome: ReplayOutcome) -> bool:
        score = _score(summary, self._rank_by)
        if is_better := self._best is None or score > self._best:
            self._best, self.outcome = score, outcome
        return is_better


def rankings(
    choices: list[Variant], inputs: ReplayInput, periods: list[Period], rank_by: RankBy, advance: Advance
) -> tuple[list[list[Trial]], ReplayOutcome | None]:
    """For each period, every choice's result on that period alone, best first; and the first period's best outcome."""
    jobs = [(choice, part) for choice in range(len(choices)) for part in range(len(periods))]
    in_a_worker, of_all = _Leader(rank_by), _Leader(rank_by)

    def job(index: int) -> tuple[Summary, ReplayOutcome | None]:
        choice, part = jobs[index]
        run = run_profile(choices[choice][1], inputs, periods[part])
        return run.summary, run.outcome if part == 0 and in_a_worker.takes(run.summary, run.outcome) else None

    trials: list[list[Trial]] = [[] for _ in periods]
    for (choice, part), (summary, outcome) in zip(jobs, on_all_cores(job, len(jobs)), strict=True):
        trials[part].append(Trial(choice, summary))
        if outcome:
            of_all.takes(summary, outcome)
        advance(len(periods[part].sessions))
    ranked = [sorted(each, key=lambda trial: _score(trial.summary, rank_by), reverse=True) for each in trials]
    return ranked, of_all.outcome


def _score(summary: Summary, rank_by: RankBy) -> tuple[Decimal, Decimal]:
    """A ratio with no loss to divide by ranks first if there was a gain. Any other unknown figure ranks last."""
    figure: Decimal | None = getattr(summary, FIGURES[rank_by])
    if figure is None:
        gain = {"profit-factor": summary.pnl, "sortino": summary.return_pct, "calmar": summary.return_pct}.get(rank_by)
        return Decimal("Infinity" if gain and gain > 0 else "-Infinity"), summary.final_equity
    return -figure if rank_by == "drawdown" else figure, summary.final_equity


def sweep_of(choices: list[Variant], ranked: list[list[Trial]]) -> list[Choice]:
    """The choices as the first period ranks them, each with its result on the second, which is the holdout."""
    later = dict(ranked[1]) if len(ranked) > 1 else {}
    return [
        Choice(settings=choices[choice][0], summary=summary, holdout=later.get(choice))
        for choice, summary in (ranked[0] if ranked else ())
    ]


def about_idle_settings(choices: list[Variant], ranked: list[list[Trial]]) -> Iterator[str]:
    """A warning for each `--set` key whose values all gave the same results, since one of them still ranks first."""
    results = list(zip(*(map(attrgetter("summary"), sorted(each)) for each in ranked), strict=True))
    for key in choices[0][0] if ranked else ():
        by_the_rest = defaultdict(list)
        for (settings, _), result in zip(choices, results, strict=True):
            by_the_rest[str(settings | {key: None})].append(result)
        if all(len(each) > 1 and each.count(each[0]) == len(each) for each in by_the_rest.values()):
            is_shadowed = key.startswith(("exit.", "sizing.")) and choices[0][1].strategies
            hint = f"; a strategy may have its own, which is `strategies[0].{key}`" if is_shadowed else ""
            yield f"--set {key}: every value gave the same result, so the ranking says nothing about it{hint}"


def walk_forward(
    choices: list[Variant],
    ranked: list[list[Trial]],
    inputs: ReplayInput,
    schedule: Schedule,
    on_day: Callable[[], None],
) -> tuple[Run, WalkForward]:
    """Trade each window after the first with the winner of the one before, and with the money that it left."""
    *winners, latest = (trials[0] for trials in ranked)
    cash = start = choices[winners[0].choice][1].paper.starting_cash
    outcomes, traded = [], []
    for winner, period in zip(winners, schedule.tried[1:], strict=True):
        settings, profile = choices[winner.choice]
        funded = Profile.model_validate(with_changes(profile.as_data(), {"paper.startingCash": max(cash, ZERO)}))
        outcome = outcome_of(funded, inputs, period, on_day)
        if period is not schedule.tried[-1]:
            outcome = sold_out(outcome, profile.paper, close_of(period.sessions[max(period.sessions)]))
        summary = summed_up(profile, outcome, cash, inputs.unpriced(*period.days)).summary
        outcomes.append(outcome)
        traded.append(Window(settings=settings, chosen_on=winner.summary, traded=summary))
        cash = summary.final_equity
    run = summed_up(profile, reduce(joined, outcomes), start, inputs.unpriced(*schedule.shown.days))
    return run, WalkForward(windows=traded, next_settings=choices[latest.choice][0])
