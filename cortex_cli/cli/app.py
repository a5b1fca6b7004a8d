"""Find the command that was asked for, and turn every failure into a message and an exit code."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from cortex_cli.capabilities.catalog import Command
from cortex_cli.cli.commands import full_app, single_app
from cortex_cli.cli.invocation import COMMANDS, COMMON
from cortex_cli.cli.output import print_error
from cortex_cli.domain.errors import BadInput, CortexError, ExitCode, suggest

INTERRUPTED = 130


def _find_command(words: Sequence[str]) -> tuple[Command | None, Sequence[str]]:
    """The command that the words start with, and the words after its name."""
    for length in (2, 1):
        if len(words) >= length and "." not in words[0] and (found := COMMANDS.get(".".join(words[:length]))):
            return found, words[length:]
    return None, words


def _split_common(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The common options that stand before the command's name, and the rest."""
    takes_value = {f"--{name}": kind is not bool for name, kind, *_ in COMMON}
    count = 0
    while count < len(argv) and argv[count].partition("=")[0] in takes_value:
        count += 2 if takes_value.get(argv[count]) else 1
    return argv[:count], argv[count:]


def _require_subcommand(words: Sequence[str]) -> None:
    """Raise an error that lists the subcommands if one is missing or misspelt. Typer's own error lists none."""
    known = [name.partition(".")[2] for name in COMMANDS if name.startswith(f"{words[0]}.")]
    given = words[1] if words[1:] and not words[1].startswith("-") else ""
    if known and given not in known and (given or words[0] not in COMMANDS) and not {"-h", "--help"} & set(words):
        message = f"`cortex {words[0]}` takes a subcommand: {', '.join(known)}.{suggest(given, known)}"
        raise BadInput(message, code="usage")


def _dispatch(common: Sequence[str], words: Sequence[str]) -> int:
    if common and not words:
        raise BadInput(f"{common[0]} needs a command; `cortex --help` lists them", code="usage")
    if not words or words[0] == "help":
        words = [*words[1:], "--help"]
    if "--json" in (*common, *words) and words[0] in ("--help", "--version"):
        raise BadInput("--json needs a command; `cortex capabilities --json` lists them", code="usage")
    _require_subcommand(words)
    command, rest = _find_command(words)
    if command is None:
        return int(full_app()(list(words), prog_name="cortex", standalone_mode=False) or 0)
    name = f"cortex {command.id.replace('.', ' ')}"
    return int(single_app(command)([*common, *rest], prog_name=name, standalone_mode=False) or 0)


def run(argv: Sequence[str]) -> int:
    common, words = _split_common(argv)
    failure: CortexError | None = None
    try:
        # Typer turns Ctrl-C into this code, and says nothing.
        if (code := _dispatch(common, words)) != INTERRUPTED:
            return code
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:  # The reader closed the pipe, as `| head` does.
        return ExitCode.FAILED
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        message = getattr(error, "format_message", error.__str__)()
        failure = BadInput(f"{message} (see `{context.command_path if context else 'cortex'} --help`)", code="usage")
    except typer.Abort:
        failure = BadInput("no answer was given", code="aborted")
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
