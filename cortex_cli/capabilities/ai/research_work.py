"""The research desk's tick."""

import time

from pydantic import ValidationError

from cortex_cli.app.home import Home
from cortex_cli.app.research import child as research_child
from cortex_cli.app.research.child import JOB, OUTCOME, Job, cause_of
from cortex_cli.capabilities.ai.research import RunView, queue_of, valid_in_force, view
from cortex_cli.capabilities.base import Input, Output
from cortex_cli.domain.errors import ExitCode, Refused
from cortex_cli.domain.secrets import remember_secret
from cortex_cli.profile.schema import Profile
from cortex_cli.research.child import inherited, run_child, sole_child
from cortex_cli.research.job import Analysis
from cortex_cli.research.queue import Queue
from cortex_cli.research.runs import Run

_SECTIONS_FOR_THE_CHILD = ("research", "claude")
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET")


class WorkInput(Input):
    pass


class Worked(Output):
    run: RunView | None
    interrupted: list[RunView]
    """Runs that an earlier worker left unfinished, as they were queued again or failed."""
    queued: int

    @property
    def exit_code(self) -> ExitCode:
        failed = any(run and run.status == "failed" for run in (self.run, *self.interrupted))
        return ExitCode.DEGRADED if failed else ExitCode.DONE


def work(home: Home, args: WorkInput) -> Worked:
    """Run the oldest queued analysis to its end, in a subprocess that has no broker credentials."""
    profile, queue = valid_in_force(home), queue_of(home)
    with home.store.exclusive("research work"), sole_child(home.state) as lock:
        interrupted = queue.requeue_interrupted(profile.research.max_attempts)
        claimed = queue.claim()
        run = _see_through(home, profile, queue, claimed, lock) if claimed else None
    return Worked(run=view(run) if run else None, interrupted=list(map(view, interrupted)), queued=len(queue.live()))


def _see_through(home: Home, profile: Profile, queue: Queue, run: Run, lock: int) -> Run | None:
    try:
        outcome = _attempt(home, profile, queue, run, lock)
    except Exception as error:
        outcome = cause_of(error)
    if outcome is None:
        queue.requeue_interrupted(profile.research.max_attempts)
    else:
        queue.finish(run.id, outcome)
    try:
        return queue.find(run.id)
    except Refused:  # Cancelled and deleted while its data was still being written.
        queue.folders.remove(run.id)
        return None


def _attempt(home: Home, profile: Profile, queue: Queue, run: Run, lock: int) -> Analysis | str | None:
    """The analysis, the cause of its failure, or None if something else killed the child."""
    from cortex_cli.app.research.backend import child_variables, readiness
    from cortex_cli.app.research.data import gather

    if problem := readiness(home, profile):
        return problem
    seconds, folder = profile.research.timeout_seconds, queue.folders.folder(run.id)
    deadline, variables = time.monotonic() + seconds, child_variables(home, profile)
    remember_secret(*(value for name, value in variables.items() if name.endswith(_SECRET_ENDINGS)))
    gather(home, profile, run.request, folder)
    sections = {name: data for name, data in profile.as_data().items() if name in _SECTIONS_FOR_THE_CHILD}
    ended = run_child(
        research_child.__name__,
        JOB.dump_json(Job(sections, run.request, folder)),
        inherited(home.env) | variables,
        folder,
        lock,
        carry_on=lambda: time.monotonic() < deadline and run.id in queue.live(),
    )
    if ended.code is None:
        return f"it did not finish within {seconds} s (research.timeoutSeconds)"
    if ended.code < 0:
        return None
    try:
        return OUTCOME.validate_json(ended.output)
    except ValidationError:
        return f"the analysis exited {ended.code} without a usable result"
