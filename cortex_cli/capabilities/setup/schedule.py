"""Timers for this home."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from cortex_cli.adapters.timers.cron import crontab
from cortex_cli.adapters.timers.plan import Plan, jobs, research_job, unit_prefix
from cortex_cli.adapters.timers.systemd import UserSystemd, units, write_units
from cortex_cli.app.home import Home
from cortex_cli.app.settings import active_profile
from cortex_cli.capabilities.base import Input, Output

_LINGER = "A user's timers stop at logout unless lingering is on: run `loginctl enable-linger` once."


class ScheduleInput(Input):
    systemd: bool = Field(False, description="Print systemd user units.")
    cron: bool = Field(False, description="Print crontab lines.")
    out: Path | None = Field(None, description="Write the systemd units into this folder.")
    install: bool = Field(False, description="Install the systemd user units and start their timers.")
    remove: bool = Field(False, description="Stop this home's timers and remove their units.")
    research: bool = Field(False, description="Also run `research work`, every minute.")

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        actions = [self.out is not None, self.install, self.remove]
        if self.cron == (self.systemd or any(actions)):
            raise ValueError("choose --systemd or --cron; --out, --install and --remove are for systemd")
        if sum(actions) > 1:
            raise ValueError("choose one of --out, --install and --remove")
        return self


class Schedule(Output):
    crontab: str | None = None
    units: dict[str, str] = Field(default_factory=dict)
    written: list[Path] = Field(default_factory=list)
    removed: list[Path] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


def schedule(home: Home, args: ScheduleInput) -> Schedule:
    """Make systemd user timers or crontab lines that run this home's ticks at the profile's cadence."""
    if args.remove:
        removed = UserSystemd(home.env).remove(unit_prefix(home.folder))
        note = "Nothing checks this home's stops now." if removed else "This home has no units installed."
        return Schedule(removed=removed, notes=[note])
    profile = active_profile(home).require_valid()
    wanted = [*jobs(profile), *([research_job(profile)] if args.research else [])]
    plan = Plan(sys.executable, home.folder, home.profile_option, wanted, profile.market_hours_only)
    notes = list(_notes(plan, cron=args.cron))
    if args.cron:
        return Schedule(crontab=crontab(plan), notes=notes)
    result = Schedule(units=units(plan), notes=[*notes, _LINGER])
    if args.install:
        result.written = UserSystemd(home.env).install(unit_prefix(home.folder), result.units)
        result.notes.insert(0, "The timers are started.")
    elif args.out:
        result.written = write_units(args.out.absolute(), result.units)
    return result


def _notes(plan: Plan, *, cron: bool) -> Iterator[str]:
    for job in plan.jobs:
        hours = "on weekdays from 09:00 to 17:00 in New York" if plan.keeps_market_hours(job) else "at all hours"
        seconds = job.cron_seconds if cron else job.seconds
        yield f"{job.name} runs every {seconds} s, {hours}."
        if seconds * 1000 != job.cadence_ms:
            floor = "cron runs nothing more often than once a minute; --systemd can"
            reason = floor if seconds > job.seconds else "a period is whole seconds that divide a minute or an hour"
            yield f"The profile asks for {job.cadence_ms / 1000:g} s, but {reason}."
    yield f"Timers do not see your shell's variables; they read {plan.env_file} if it exists."
