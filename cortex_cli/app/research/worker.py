"""Runs one claimed analysis in a subprocess, and stores how it ended."""

import time

from pydantic import ValidationError

from cortex_cli.app.home import Home
from cortex_cli.app.research import child as research_child
from cortex_cli.app.research.backend import child_variables, why_not_ready
from cortex_cli.app.research.child import INPUT, OUTCOME, ChildInput, cause_of
from cortex_cli.app.research.data import gather
from cortex_cli.domain.errors import Refused
from cortex_cli.domain.secrets import remember_secret
from cortex_cli.profile.schema import Profile
from cortex_cli.research.child import inherited, run_child
from cortex_cli.research.job import Analysis
from cortex_cli.research.queue import Queue
from cortex_cli.research.runs import Run

_SECTIONS_FOR_THE_CHILD = ("research", "claude")
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET")


def run_claimed(home: Home, profile: Profile, queue: Queue, run: Run, lock: int) -> Run | None:
    """Return the run as it stands afterwards, or None if it was deleted meanwhile."""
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
    if problem := why_not_ready(home, profile):
        return problem
    seconds, folder = profile.research.timeout_seconds, queue.folders.folder(run.id)
    deadline, variables = time.monotonic() + seconds, child_variables(home, profile)
    remember_secret(*(value for name, value in variables.items() if name.endswith(_SECRET_ENDINGS)))
    gather(home, profile, run.request, folder)
    sections = {name: data for name, data in profile.as_data().items() if name in _SECTIONS_FOR_THE_CHILD}
    code, output = run_child(
        research_child.__name__,
        INPUT.dump_json(ChildInput(sections, run.request, folder)),
        inherited(home.env) | variables,
        folder,
        lock,
        keep_waiting=lambda: time.monotonic() < deadline and run.id in queue.live(),
    )
    if code is None:
        return f"it did not finish within {seconds} s (research.timeoutSeconds)"
    if code < 0:
        return None
    try:
        return OUTCOME.validate_json(output)
    except ValidationError:
        return f"the analysis exited {code} without a usable result"
