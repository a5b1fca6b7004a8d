"""The `cortex` program. A tick is mostly start-up, so this trims what a short process does not need."""

import gc
import os
import sys
from contextlib import suppress
from enum import EnumType


def main() -> None:
    gc.set_threshold(200_000, 50, 100)
    if "__getattr__" in vars(EnumType):  # Python 3.12 dropped it: it is not needed, and slows every `Action.BUY`.
        delattr(EnumType, "__getattr__")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Finding them means reading every installed package.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller, as with `>&-`.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        from cortex_cli.cli.app import run

        code = run(sys.argv[1:], owns_process=True)
    except KeyboardInterrupt:  # Before anything is loaded that could report it.
        code = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is committed and closed by now, so skip the interpreter's slow shutdown.
    os._exit(code)
