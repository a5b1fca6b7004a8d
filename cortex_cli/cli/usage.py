"""Typer's side of the command line: flags, arguments, help, completion and usage errors."""

from collections.abc import Sequence
from typing import Annotated

import typer

from cortex_cli import __version__
from cortex_cli.capabilities.catalog import Capability
from cortex_cli.cli.commands import command_for
from cortex_cli.cli.invocation import COMMANDS, find_command
from cortex_cli.domain.errors import BadInput, suggest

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
    capability, rest = find_command(words)
    if capability is None:
        return int(full_app()(list(words), prog_name="cortex", standalone_mode=False) or 0)
    app = _new_app()
    app.command()(command_for(capability))
    return int(app([*common, *rest], prog_name=f"cortex {capability.id.replace('.', ' ')}", standalone_mode=False) or 0)


def run_with_typer(common: Sequence[str], words: Sequence[str]) -> int:
    try:
        return _dispatch(common, words)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        message = getattr(error, "format_message", error.__str__)()
        command = context.command_path if context else "cortex"
        raise BadInput(f"{message} (see `{command} --help`)", code="usage") from None
    except typer.Abort:
        raise BadInput("no answer was given", code="aborted") from None
