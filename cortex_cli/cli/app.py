"""Find the command that was asked for, and turn every failure into a message and an exit code."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cortex_cli import __version__
from cortex_cli.capabilities.catalog import CATALOG, Capability, Effect
from cortex_cli.cli.commands import command_for
from cortex_cli.cli.output import print_error
from cortex_cli.domain.errors import BadInput, CortexError

# The server is a command but no capability: it is the other front end.
COMMANDS = CATALOG | {
    "mcp": Capability("mcp", "mcp_command:mcp", Effect.WRITE, "Serve an MCP client", "AI", package="cortex_cli.mcp")
}
_ABOUT = (
    "Cortex turns trade signals into guarded orders. Each command does one tick and exits. "
    "Start with `cortex demo`, then `cortex init`."
)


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
        version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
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
        summary = f"{first.title} ({', '.join(filter(None, words))})"
        app.add_typer(family, name=name, help=summary, rich_help_panel=first.group)
    return app


def _dispatch(argv: Sequence[str]) -> int:
    for length in (2, 1):
        capability = COMMANDS.get(".".join(argv[:length])) if len(argv) >= length else None
        if capability and "." not in argv[0]:
            app = _new_app()
            app.command()(command_for(capability))
            name = " ".join(["cortex", *argv[:length]])
            return int(app(list(argv[length:]), prog_name=name, standalone_mode=False) or 0)
    return int(full_app()(list(argv) or ["--help"], prog_name="cortex", standalone_mode=False) or 0)


def run(argv: Sequence[str]) -> int:
    try:
        return _dispatch(argv)
    except CortexError as error:
        failure = error
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        message = getattr(error, "format_message", error.__str__)()
        failure = BadInput(f"{message} (see `{context.command_path if context else 'cortex'} --help`)", code="usage")
    except typer.Abort:
        failure = BadInput("no answer was given", code="aborted")
    except OSError as error:
        failure = CortexError(f"{error.filename or 'a file'}: {error.strerror}", code="io_error")
    except Exception as error:
        if os.environ.get("CORTEX_DEBUG"):
            raise
        message = f"internal error ({type(error).__name__}: {error}); CORTEX_DEBUG=1 shows where"
        failure = CortexError(message, code="internal_error")
    print_error(failure, as_json="--json" in argv or "call" in argv[:1], quiet="--quiet" in argv)
    sys.stdout.flush()
    return failure.exit_code
