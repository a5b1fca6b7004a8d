"""Whole processes, timed from outside."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CORTEX = str(Path(sys.executable).with_name("cortex"))
FLOOR = [sys.executable, "-c", "import typer, pydantic, filelock\nclass M(pydantic.BaseModel): a: int\nM(a=1)"]


@dataclass
class Cost:
    seconds: float
    mebibytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def once(command):
    """The launcher is a small process of its own, because a child's peak memory starts from its parent's."""
    launcher = [sys.executable, "-S", __file__, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, check=True)
    seconds, kibibytes, code = done.stdout.split()
    if int(code):
        raise SystemExit(f"{' '.join(map(str, command))} exited {code}: {done.stderr}")
    return Cost(float(seconds), int(kibibytes) / 1024)


def medians(jobs, rounds):
    """Each job returns its command, after any set-up. They take turns, so that noise falls on all alike."""
    costs = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            costs[name].append(once(job()))
    return {
        name: Cost(statistics.median(each.seconds for each in runs), statistics.median(each.mebibytes for each in runs))
        for name, runs in costs.items()
    }


if __name__ == "__main__":
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
    print(time.perf_counter() - started, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
