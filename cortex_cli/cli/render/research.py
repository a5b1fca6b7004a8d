from collections.abc import Iterator

from cortex_cli.capabilities.ai.research import Capabilities, Deleted, Report, Result, Runs, RunView, Started
from cortex_cli.cli.output import Block, Problem, Table
from cortex_cli.domain.times import wall_clock


def _rating(run: RunView) -> str:
    return (run.rating or "-") + ("" if run.confidence is None else f" ({run.confidence:.0%})")


def headline(run: RunView) -> str:
    return f"{run.run_id} {run.symbol} {run.status}: {run.message}"


def start(started: Started) -> Iterator[Block]:
    known = f"That key belongs to {started.run_id} ({started.status})."
    yield f"Queued {started.run_id}; `cortex research work` runs it." if started.created else known
    yield from (Problem(f"warning: {warning}") for warning in started.warnings)


def status(run: RunView) -> Iterator[Block]:
    yield headline(run)
    yield f"{run.asset_type}, as of {run.date}, {run.depth}, in {run.language}; analysts: {', '.join(run.analysts)}"
    moments = {"queued": run.created_at, "started": run.started_at, "finished": run.finished_at}
    yield ", ".join(f"{name} {wall_clock(moment)}" for name, moment in moments.items() if moment)


def result(run: Result) -> Iterator[Block]:
    yield f"{run.symbol} as of {run.date}: {_rating(run) if run.rating else 'no rating'}"
    yield from run.summary.splitlines()
    if run.why_no_signal:
        yield f"It makes no signal: {run.why_no_signal}."
    yield f"{run.model_calls} model calls. Files: {run.folder}"


def report(written: Report) -> Iterator[Block]:
    """A model wrote it, so it is not printed verbatim."""
    yield from written.markdown.expandtabs(4).splitlines()


def list_runs(page: Runs) -> Iterator[Block]:
    rows = [
        (run.run_id, wall_clock(run.created_at), run.symbol, str(run.date), run.depth, run.status, _rating(run))
        for run in page.runs
    ]
    yield Table(("Run", "Queued", "Symbol", "As of", "Depth", "Status", "Rating"), rows) if rows else "No runs."
    if page.next_offset is not None:
        yield f"There are more: --offset {page.next_offset}"
    yield from (Problem(f"warning: {warning}") for warning in page.warnings)


def cancel(run: RunView) -> Iterator[Block]:
    yield headline(run)


def delete(deleted: Deleted) -> Iterator[Block]:
    yield f"Deleted {deleted.run_id} and its files."


def capabilities(desk: Capabilities) -> Iterator[Block]:
    yield f"Backend: {desk.backend}, " + ("ready" if desk.ready else f"not ready: {desk.problem}")
    choices = {"Assets": desk.asset_types, "Depths": desk.depths, "Analysts": desk.analysts, "Ratings": desk.ratings}
    yield from (f"{name}: {', '.join(values)}" for name, values in choices.items())
    limits = desk.limits
    yield (
        f"Limits: {limits.max_queued} queued; {limits.timeout_seconds} s, {limits.max_model_calls} model calls "
        f"and {limits.max_attempts} attempts a run"
    )
