"""What a replay is to run, read and checked before anything is: its profiles, inputs and days."""

from typing import TYPE_CHECKING, NamedTuple

from cortex_cli.app.home import Home
from cortex_cli.app.settings import valid_profile
from cortex_cli.app.valid_profile import standard_checks
from cortex_cli.capabilities.strategy.replay_benchmark import holding
from cortex_cli.capabilities.strategy.replay_choices import Schedule, Variant, schedule_of
from cortex_cli.capabilities.strategy.replay_options import ReplayArgs, open_bars, open_input, span
from cortex_cli.capabilities.strategy.replay_runs import Period, period_of
from cortex_cli.domain.errors import BadInput
from cortex_cli.profile.schema import Profile
from cortex_cli.replay.figures import Point
from cortex_cli.replay.inputs import ReplayInput, refuse_unrecorded
from cortex_cli.replay.run import Days
from cortex_cli.replay.sweep import variants

if TYPE_CHECKING:
    from cortex_cli.capabilities.strategy.replay_compare import Comparing
    from cortex_cli.replay.futures import History


class Against(NamedTuple):
    profile: Profile
    inputs: ReplayInput
    period: Period


class Setup(NamedTuple):
    args: ReplayArgs
    """With `--compare`, they name the book's own days."""
    choices: list[Variant]
    all_inputs: list[ReplayInput]
    """The profile's, then those of `--against`."""
    days: Days
    schedule: Schedule
    against: Against | None
    benchmark: list[Point]
    comparing: "Comparing | None"
    futures: "History | None"

    @property
    def inputs(self) -> ReplayInput:
        return self.all_inputs[0]

    @property
    def days_to_run(self) -> int:
        swept = len(self.choices) * sum(len(each.sessions) for each in self.schedule.tried)
        shown = 0 if swept and not self.args.walk_forward else len(self.schedule.shown.sessions)
        return swept + shown + (len(self.against.period.sessions) if self.against else 0)


def set_up(home: Home, args: ReplayArgs) -> Setup:
    written, old = _profiles(home, args)
    if args.report:
        from cortex_cli.report.page import check_target

        check_target(args.report)
    choices = variants(written, args.set, standard_checks)
    for profile in [*(profile for _, profile in choices), *([old] if old else [])]:
        refuse_unrecorded(profile)
    comparing = _comparing(home, args, [profile for _, profile in choices]) if args.compare else None
    if comparing:
        args, choices = comparing.args, [(choices[0][0], comparing.funded())]
    futures = _futures_history(home, args) if choices[0][1].agent.futures and not args.signals else None
    try:
        all_inputs = _open_inputs(home, args, written, choices, old)
        if comparing:
            comparing.deliver(all_inputs[0])
        days = Days(*span(all_inputs, args))
    except BadInput as error:
        if futures is None:
            raise
        from cortex_cli.capabilities.strategy.replay_futures import without_stocks

        all_inputs, days = without_stocks(home, written, args, futures, error)
    schedule = schedule_of(choices, days, args)
    shown = schedule.shown
    against = Against(old, all_inputs[1], period_of(old, shown.days, shown.counted.first)) if old else None
    benchmark = holding(all_inputs[0], args.benchmark, shown) if args.benchmark else []
    return Setup(args, choices, all_inputs, days, schedule, against, benchmark, comparing, futures)


def _open_inputs(
    home: Home, args: ReplayArgs, written: Profile, choices: list[Variant], old: Profile | None
) -> list[ReplayInput]:
    bars = open_bars(home, written, args)
    inputs = open_input(home, written, args, bars, (profile for _, profile in choices))
    try:
        all_inputs = [inputs, *([open_input(home, old, args, bars, [old])] if old else [])]
    except BadInput as error:
        raise BadInput(f"--against: {error.message}", code=error.code) from None
    for each in all_inputs:
        each.pays_dividends = args.dividends
    return all_inputs


def _futures_history(home: Home, args: ReplayArgs) -> "History | None":
    from cortex_cli.replay.futures import history_of

    return history_of(home.store, args.from_, args.to)


def _profiles(home: Home, args: ReplayArgs) -> tuple[Profile, Profile | None]:
    """The one to replay, and any to set beside it."""
    if args.changes:
        from cortex_cli.capabilities.strategy.drafts import drafted

        profile = drafted(home, args.changes)
    else:
        profile = valid_profile(home.profile_file())
    other = home.profile_file() if args.against_saved else args.against
    return profile, valid_profile(other) if other else None


def _comparing(home: Home, args: ReplayArgs, profiles: list[Profile]) -> "Comparing":
    from cortex_cli.capabilities.strategy.replay_compare import Comparing

    return Comparing(home, args, profiles)
