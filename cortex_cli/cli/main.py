"""The `cortex` program."""

import gc
import sys


def main() -> None:
    # A command lives for a moment and makes few cycles, so collecting them while modules load is wasted time.
    gc.set_threshold(200_000, 50, 100)
    from cortex_cli.cli.app import run

    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
