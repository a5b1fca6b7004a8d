"""Find the command that was asked for, and turn every failure into a message and an exit code."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from cortex_cli.cli.invocation import find_command, invoke, only_common, split_common
from cortex_cli.cli.output import print_error
from cortex_cli.domain.errors import CortexError, ExitCode

INTERRUPTED = 130


def _dispatch(common: Sequence[str], words: Sequence[str]) -> int:
    """Loading typer is a tenth of a tick, so a command with nothing but common options goes without it."""
    capability, rest = find_command(words)
    if capability and (options := only_common([*common, *rest])):
        fields = capability.input_model.model_fields.values()
        if not any(field.is_required() for field in fields):
            return invoke(capability, options, {})
    from cortex_cli.cli.usage import run_with_typer

    return run_with_typer(common, words)


def run(argv: Sequence[str]) -> int:
    common, words = split_common(argv)
    failure: CortexError | None = None
    try:
        # Typer turns Ctrl-C into this code, and says nothing.
        if (code := _dispatch(common, words)) != INTERRUPTED:
            return code
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:  # The reader has seen enough, as with `| head`.
        return ExitCode.FAILED
    except CortexError as error:
        failure = error
    except OSError as error:
        cause = f"{error.filename or 'a file or the output'}: {error.strerror or error}"
        failure = CortexError(f"{cause}; check the path, its permissions and the free space", code="io_error")
    except Exception as error:
        if os.environ.get("CORTEX_DEBUG"):
            raise
        message = f"internal error ({type(error).__name__}: {error}); CORTEX_DEBUG=1 shows where"
        failure = CortexError(message, code="internal_error")
    shown = failure or CortexError("interrupted; `cortex status` shows how things stand", code="interrupted")
    with suppress(OSError):
        print_error(shown, as_json="--json" in argv or "call" in words[:1], quiet="--quiet" in argv)
        sys.stdout.flush()
    return failure.exit_code if failure else INTERRUPTED
