"""The text of systemd user units."""

import re

from cortex_cli.adapters.timers.plan import HOURS, Plan, TimerJob, unit_prefix
from cortex_cli.domain.errors import ExitCode

_PLAIN = re.compile(r"[\w/.-]+", re.ASCII)
# Only what needs neither privileges nor user namespaces, which many small hosts deny to a user's units.
_HARDENING = """\
UMask=0077
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictNamespaces=yes
SystemCallArchitectures=native
"""


def units(plan: Plan) -> dict[str, str]:
    """The text of each service and timer, by file name."""
    return {
        f"{unit_prefix(plan.home)}-{job.name}.{kind}": text(plan, job)
        for job in plan.jobs
        for kind, text in (("service", _service), ("timer", _timer))
    }


def _quote(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$") + '"'


def _service(plan: Plan, job: TimerJob) -> str:
    # systemd refuses quotes and backslashes in a program's own path, but not in an argument.
    launcher = [] if _PLAIN.fullmatch(plan.python) else ["/bin/sh", "-c", 'exec "$0" "$@"']
    # EnvironmentFile takes no quotes, and is read as a glob.
    env_file = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", plan.env_file).replace("%", "%%")
    return f"""\
[Unit]
Description=Cortex: {job.purpose}
StartLimitIntervalSec=0

[Service]
Type=oneshot
EnvironmentFile=-{env_file}
ExecStart={" ".join(map(_quote, [*launcher, *plan.command(job)]))}
# {ExitCode.BUSY:d} means that the last tick is still running.
SuccessExitStatus={ExitCode.BUSY:d}
TimeoutStartSec={job.timeout_seconds}
{_HARDENING}"""


def _timer(plan: Plan, job: TimerJob) -> str:
    if job.seconds < 60:
        within_hour = f"*:00/{job.seconds}"
    else:
        within_hour = {60: "*:00", 3600: "00:00"}.get(job.seconds, f"00/{job.seconds // 60}:00")
    calendar = f"*-*-* *:{within_hour} UTC"
    if plan.keeps_market_hours(job):
        calendar = f"Mon..Fri *-*-* {HOURS[0]:02}..{HOURS[-1]}:{within_hour} America/New_York"
    return f"""\
[Unit]
Description=Cortex: {job.purpose} every {job.seconds} s

[Timer]
OnCalendar={calendar}
AccuracySec=1s

[Install]
WantedBy=timers.target
"""
