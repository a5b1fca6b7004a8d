"""Whether a home needs attention. It takes no lock, calls no service and changes nothing."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Literal

from pydantic import Field

from cortex_cli.adapters.paper.broker import PAPER_ACCOUNT
from cortex_cli.adapters.timers.environment import read_env_file
from cortex_cli.adapters.timers.plan import ENV_FILE, hours_began, jobs
from cortex_cli.app.credentials import missing_credentials
from cortex_cli.app.home import Home
from cortex_cli.app.last_ticks import TICKS
from cortex_cli.app.settings import SETTINGS, ActiveProfile, active_profile, read_profile_text
from cortex_cli.capabilities.base import Data, Input, Output
from cortex_cli.capabilities.strategy.validate import judge
from cortex_cli.domain.book import Book
from cortex_cli.domain.errors import BadInput, CortexError, DamagedState, ExitCode
from cortex_cli.domain.orders import IN_DOUBT, OrderStatus
from cortex_cli.domain.times import duration, wall_clock
from cortex_cli.engine.documents import INTAKE, book_document, seen_document
from cortex_cli.engine.ports import Document
from cortex_cli.profile.findings import dotted
from cortex_cli.store.files import parse_line
from cortex_cli.store.verify import verify

_TAIL_LINES = 200
_GRACE = timedelta(minutes=2)
_IN_DOUBT_MAX = timedelta(minutes=5)
_UNFILLED_MAX = timedelta(minutes=15)
_SOURCE_OUTAGE_MAX = timedelta(minutes=15)
_FREE_BYTES_MIN = 50 << 20
_ALERTS_WITH_OWN_CHECK = ("unprotected", "order_unknown")
_MILD_ALERTS = ("no_atr",)


class DoctorInput(Input):
    strict: bool = Field(False, description="Exit 1 on warnings too.")
    verify: bool = Field(False, description="Check the whole audit log and each book against it, not just its tail.")


class Diagnosis(Data):
    check: str
    severity: Literal["error", "warning"]
    message: str
    fix: str


class Health(Output):
    ok: bool
    findings: list[Diagnosis]

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.DONE if self.ok else ExitCode.FAILED


@dataclass(frozen=True, slots=True)
class Fault:
    message: str
    fix: str
    warning: bool = False


@dataclass
class Exam:
    """What the checks share. What cannot be read is absent here, and is reported once, by its own check."""

    home: Home
    now: datetime
    whole_log: bool

    @cached_property
    def chosen(self) -> ActiveProfile | None:
        with suppress(CortexError, OSError):
            return active_profile(replace(self.home, simulated_now=None))
        return None

    @cached_property
    def book(self) -> Book:
        with suppress(CortexError, OSError):
            if self.chosen and self.chosen.book:
                return self.home.store.read(book_document(self.chosen.book))
        return Book()

    def run(self, *words: str) -> str:
        return f"run `{self.home.command(*words)}`"


def _profile(exam: Exam) -> Iterator[Fault]:
    try:
        path = exam.home.profile_file()
        verdict = judge(exam.home, read_profile_text(path), str(path), offline=True)
    except BadInput as error:
        yield Fault(error.message, "give the home one readable profile, or point --home at the right folder")
        return
    for each in verdict.findings:
        yield Fault(each.describe(str(path)), f"edit the profile, then {exam.run('validate')}", each.warning)


def _state(exam: Exam) -> Iterator[Fault]:
    store, sources = exam.home.store, exam.chosen.profile.sources if exam.chosen else []
    books, seen = map(book_document, store.book_names()), (seen_document(each.label) for each in sources)
    opened = [book_document(exam.chosen.book)] if exam.chosen and exam.chosen.book else []
    documents: list[Document[Any]] = [SETTINGS, INTAKE, PAPER_ACCOUNT, *opened, *books, *seen]
    for document in documents:
        try:
            store.read(document)
        except DamagedState as error:
            yield Fault(error.message, exam.run("recover"))


def _log(exam: Exam) -> Iterator[Fault]:
    store = exam.home.store
    fix = f"{exam.run('audit', '--verify')} for the extent, and restore state/ from your backup"
    if exam.whole_log:
        yield from (Fault(problem, fix) for problem in verify(store)[1])
        return
    committed = store.last_committed_seq()  # Read first, so that a tick running now can only put the log ahead.
    events = [parse_line(line) for line in islice(store.lines_backwards(), _TAIL_LINES)]
    numbers = [event["seq"] for event in events if event and isinstance(event["seq"], int)]
    if len(numbers) < len(events) or any(newer != older + 1 for newer, older in pairwise(numbers)):
        yield Fault("the end of the audit log has a damaged, missing or repeated line", fix)
    elif (last := max(numbers, default=0)) < committed:
        yield Fault(f"the audit log ends at seq {last}, but {committed} were committed", fix)


def _permissions(exam: Exam) -> Iterator[Fault]:
    home = exam.home
    saved = sorted(home.credentials.folder.glob("*.json"))
    for path in (home.state, home.folder / ENV_FILE, *saved):
        if path.exists() and path.stat().st_mode & 0o077:
            readable_only = path == home.state and not path.stat().st_mode & 0o022
            yield Fault(f"{path} is open to other users", f"run `chmod go= {shlex.quote(str(path))}`", readable_only)
    if exam.chosen and exam.chosen.written and (path := home.profile_file()).stat().st_mode & 0o002:
        yield Fault(f"any user can edit {path}", f"run `chmod o-w {shlex.quote(str(path))}`")
    if home.state.is_dir():
        for path in (home.state, *home.state.iterdir()):
            if not os.access(path, os.R_OK | os.W_OK) and path.exists():
                yield Fault(f"{path} cannot be read and written", "give it to the ticks' user with chown and chmod")


def _disk(exam: Exam) -> Iterator[Fault]:
    if exam.home.state.is_dir() and (free := shutil.disk_usage(exam.home.state).free) < _FREE_BYTES_MIN:
        yield Fault(f"only {free >> 20} MiB is free for {exam.home.state}", "free some space on that disk")


def _credentials(exam: Exam) -> Iterator[Fault]:
    """Judged as a timer would see them: from the env file and what is saved, without this shell's variables."""
    home, path = exam.home, exam.home.folder / ENV_FILE
    try:
        variables = read_env_file(path)
    except BadInput as error:
        yield Fault(error.message, "write each line as NAME='value', without `export`")
        return
    if exam.chosen:
        anywhere = list(missing_credentials(replace(home, env={**home.env, **variables}), exam.chosen.profile))
        fix = f"save it with `{home.command('connect', 'NAME')}`, or put its variables in {path}"
        yield from (Fault(f"{dotted(each.path)}: {each.message}", fix, each.warning) for each in anywhere)
        for each in missing_credentials(replace(home, env=variables), exam.chosen.profile):
            if each not in anywhere:
                message = f"{dotted(each.path)}: its credential is only in this shell, which timers do not see"
                yield Fault(message, fix, warning=True)


def _cadence(exam: Exam) -> Iterator[Fault]:
    if exam.chosen is None:
        return
    profile, marks = exam.chosen.profile, exam.home.store.read(TICKS).last
    began = hours_began(exam.now) if profile.market_hours_only else None
    scheduled = began is not None or not profile.market_hours_only
    fix = f"{exam.run('schedule', '--install')} and `loginctl enable-linger`, or check your crontab"
    for job in jobs(profile):
        last = marks[job.name].at if job.name in marks else None
        since = max(filter(None, (last, began)), default=None)
        allowed = timedelta(seconds=job.cron_seconds) + _GRACE
        overdue = scheduled and (since is None or exam.now - since > allowed)
        if last is None:
            yield Fault(f"{job.name} has never run", fix, warning=not overdue)
        elif overdue:
            yield Fault(f"{job.name} is overdue: it last ran {duration(exam.now - last)} ago", fix)


def _last_ticks(exam: Exam) -> Iterator[Fault]:
    for name, mark in exam.home.store.read(TICKS).last.items():
        if mark.exit_code:
            message = f"{name} exited {mark.exit_code} at {wall_clock(mark.at)}: {'; '.join(mark.problems)}"
            mild = mark.exit_code == ExitCode.BUSY or (mark.exit_code == ExitCode.DEGRADED and name != "manage")
            yield Fault(message, f"remove the cause, then {exam.run(name, '--dry-run')} to check", mild)


def _arming(exam: Exam) -> Iterator[Fault]:
    if (chosen := exam.chosen) is None:
        return
    if hold := chosen.posture.on_all:
        yield Fault(hold.message, exam.run("arm"), warning=chosen.profile.execution == "off")
    if (hold := chosen.posture.on_buys) and not chosen.invalid:
        yield Fault(hold.message, f"undo the edit, or {exam.run('arm')}")


def _halts(exam: Exam) -> Iterator[Fault]:
    if halt := exam.book.halted(exam.now):
        what = "all orders, stops included," if halt.all_orders else "entries"
        fix = exam.run("resume") if exam.book.halt else "wait for the next trading day"
        yield Fault(f"{what} are halted: {halt.reason}", fix, warning=not halt.all_orders)


def _holdings(exam: Exam) -> Iterator[Fault]:
    for symbol, position in exam.book.positions.items():
        if position.unprotected:
            fix = f"get it a fresh quote from `quoteSource`, or {exam.run('close', symbol)}"
            yield Fault(f"{symbol} is unprotected: {position.unprotected}", fix)


def _orders(exam: Exam) -> Iterator[Fault]:
    if exam.chosen is None:
        return
    for order in exam.book.orders.values():
        name, age = f"order {order.id} ({order.action} {order.symbol})", exam.now - order.created_at
        if order.status in IN_DOUBT:
            if age > _IN_DOUBT_MAX:
                resolve = exam.run("orders", "resolve", order.id)
                fix = f"look in the broker's app, then {resolve}, adding --filled N --price P if it filled"
                yield Fault(f"{name} has been unknown for {duration(age)}", fix)
        elif order.status is OrderStatus.AWAITING_APPROVAL:
            yield Fault(f"{name} awaits your approval", "answer it in the broker's app", order.action == "buy")
        elif order.is_open and not order.stop_price:
            waited = exam.chosen.profile.calendar.open_time_between(order.created_at, exam.now)
            if waited > _UNFILLED_MAX:
                message = f"{name} is unfilled after {duration(waited)} of open market"
                yield Fault(message, "check it in the broker's app, and cancel it there if it is stuck")


def _alerts(exam: Exam) -> Iterator[Fault]:
    for alert in exam.book.alerts.values():
        if alert.kind not in _ALERTS_WITH_OWN_CHECK:
            fix = f"remove the cause; {exam.run('why', alert.symbol) if alert.symbol else exam.run('audit')} for more"
            if alert.kind == "login_lost":
                fix = exam.run("connect", str((exam.chosen and exam.chosen.profile.live_broker) or "NAME"))
            passing = alert.kind.startswith("source ") and exam.now - alert.since < _SOURCE_OUTAGE_MAX
            yield Fault(f"since {wall_clock(alert.since)}: {alert.message}", fix, passing or alert.kind in _MILD_ALERTS)


CHECKS: list[tuple[str, Callable[[Exam], Iterator[Fault]]]] = [
    ("profile", _profile),
    ("state", _state),
    ("log", _log),
    ("permissions", _permissions),
    ("disk", _disk),
    ("credentials", _credentials),
    ("cadence", _cadence),
    ("ticks", _last_ticks),
    ("arming", _arming),
    ("halts", _halts),
    ("holdings", _holdings),
    ("orders", _orders),
    ("alerts", _alerts),
]


def doctor(home: Home, args: DoctorInput) -> Health:
    """Check the profile, state, log, permissions, credentials, ticks, holdings and orders. Exit 1 if action is due."""
    exam = Exam(home, home.clock.now(), args.verify)
    if home.simulated_now and exam.chosen and exam.chosen.profile.mode == "live":
        raise BadInput("--now and CORTEX_NOW are refused in live mode", code="now_in_live_mode")
    findings: dict[str, Diagnosis] = {}
    for name, check in CHECKS:
        for fault in _faults(check, exam):
            severity: Literal["error", "warning"] = "warning" if fault.warning else "error"
            found = Diagnosis(check=name, severity=severity, message=fault.message, fix=fault.fix)
            findings.setdefault(fault.message, found)
    ordered = sorted(findings.values(), key=lambda each: each.severity != "error")
    return Health(ok=not any(args.strict or each.severity == "error" for each in ordered), findings=ordered)


def _faults(check: Callable[[Exam], Iterator[Fault]], exam: Exam) -> Iterator[Fault]:
    """A check that cannot finish is a finding, and does not stop the others."""
    try:
        yield from check(exam)
    except CortexError as error:
        yield Fault(error.message, exam.run("recover" if isinstance(error, DamagedState) else "validate"))
    except OSError as error:
        yield Fault(f"{error.filename} cannot be read: {error.strerror}", "check its type, owner and mode")
