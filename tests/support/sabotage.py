"""Run `cortex` with a fault: FAULT=kill:N dies at its Nth write, full:N finds the disk full from then on, and
hang:FILE stalls in the file source until FILE, which it creates, is removed."""

import errno
import os
import signal
import time
from pathlib import Path

from cortex_cli.adapters.files.signals import FileSignals
from cortex_cli.cli.main import main

kind, _, argument = os.environ["FAULT"].partition(":")
writes = 0


def faulty(operation):
    def wrapper(*args):
        global writes
        writes += 1
        if writes >= int(argument):
            if kind == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return operation(*args)

    return wrapper


def hang(*args, poll=FileSignals.poll):
    flag, deadline = Path(argument), time.monotonic() + 60
    flag.touch()
    while flag.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    return poll(*args)


if kind == "hang":
    FileSignals.poll = hang
else:
    os.replace, os.fsync = faulty(os.replace), faulty(os.fsync) if kind == "full" else os.fsync
main()
