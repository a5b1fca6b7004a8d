"""Find the command that was asked for, and turn every failure into a message and an exit code."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from cortex_cli import __version__
from cortex_cli.capabilities.catalog import CATALOG, Capability, Effect
from cortex_cli.cli.commands import command_for, split_common
from cortex_cli.cli.output import print_error
from cortex_cli.domain.errors import BadInput, CortexError, suggest

# The server is a command but no capability: it is the other front end.
COMMANDS = CATALOG | {
    "mcp": Capability("mcp", "mcp_command:mcp", Effect.WRITE, "Serve an MCP client", "AI", package="cortex_cli.mcp")
}
_ABOUT = (
    "Cortex turns trade signals into guarded orders. Each command does one tick and exits. "
    "Start with `cortex demo`, then `cortex init`."
)
_FAMILIES = {
    "profile": "Read, check and save the profile as data",
    "research": "Queue and read long analyses of one symbol",
    "agent": "Let an outside agent trade on paper",
    "indicator": "Write your own indicators, run in a sandbox",
}
INTERRUPTED = 130


def _new_app(*, completion: bool = False) -> typer.Typer:
    return typer.Typer(
        add_completion=completion,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cortex {__version__}")
        raise typer.Exit


def full_app() -> typer.Typer:
    """Every command, for help and completion. It is too slow to build for a tick."""
    app = _new_app(completion=True)

    @app.callback(help=_ABOUT)
    def root(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, metavar=" ", help="Show the version.")
        ] = False,
    ) -> None:
        """Options of the program itself."""

    families: dict[str, list[Capability]] = {}
    for capability in COMMANDS.values():
        families.setdefault(capability.id.partition(".")[0], []).append(capability)
    for name, members in families.items():
        first = members[0]
        if len(members) == 1 and first.id == name:
            app.command(name, short_help=first.title, rich_help_panel=first.group)(command_for(first))
            continue
        family, words = _new_app(), [member.id.partition(".")[2] for member in members]
        for word, member in zip(words, members, strict=True):
            if word:
                family.command(word, short_help=member.title)(command_for(member))
            else:
                family.callback(invoke_without_command=True)(command_for(member))
        summary = f"{_FAMILIES.get(name, first.title)} ({', '.join(filter(None, words))})"
        app.add_typer(family, name=name, help=summary, rich_help_panel=first.group)
    return app


def _require_subcommand(words: Sequence[str]) -> None:
    """Typer would say only that one is missing, and takes a misspelt `orders resolve` for a stray argument."""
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
    for length in (2, 1):
        capability = COMMANDS.get(".".join(words[:length])) if len(words) >= length else None
        if capability and "." not in words[0]:
            app = _new_app()
            app.command()(command_for(capability))
            name = " ".join(["cortex", *words[:length]])
            return int(app([*common, *words[length:]], prog_name=name, standalone_mode=False) or 0)
    return int(full_app()(list(words), prog_name="cortex", standalone_mode=False) or 0)


def run(argv: Sequence[str]) -> int:
    common, words = split_common(argv)
    failure: CortexError | None = None
    try:
        # Typer turns Ctrl-C into this code, and says nothing.
        if (code := _dispatch(common, words)) != INTERRUPTED:
            return code
    except KeyboardInterrupt:
        pass
    except CortexError as error:
        failure = error
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        message = getattr(error, "format_message", error.__str__)()
        failure = BadInput(f"{message} (see `{context.command_path if context else 'cortex'} --help`)", code="usage")
    except typer.Abort:
        failure = BadInput("no answer was given", code="aborted")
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
