"""Builds the typer commands. The fields of a capability's input become its arguments and flags."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from cortex_cli import __version__
from cortex_cli.capabilities.catalog import Command
from cortex_cli.cli.invocation import COMMANDS, COMMON, flag_of, invoke, own_flag, positional_of

_SWITCH = " "  # Help would show `<bool>`, as if the flag took a value.
_METAVARS = {"int": "N", "float": "NUMBER", "Decimal": "NUMBER", "Path": "PATH", "date": "DATE", "datetime": "TIME"}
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


def _keyword(name: str, annotation: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(map(str, get_args(annotation)))
    if parts := get_args(annotation):
        return _metavar(parts[0])
    return _METAVARS.get(getattr(annotation, "__name__", ""), "TEXT")


def _parameter(name: str, field: FieldInfo) -> Parameter:
    """The typer argument or flag for an input field. It is taken as text, since the input model converts it."""
    kind = list[str] | None if get_origin(field.annotation) is list else str | None
    default = ... if field.is_required() else None
    help_text = field.description or ""
    if not field.is_required() and field.default not in (None, False, [], {}) and field.default_factory is None:
        help_text += f" Default: {field.default}."
    if positional := positional_of(field):
        return _keyword(name, kind, typer.Argument(default, metavar=positional.metavar, help=help_text))
    if field.annotation is bool:
        return _keyword(name, bool, typer.Option(False, flag_of(name), metavar=_SWITCH, help=help_text))
    return _keyword(
        name, kind, typer.Option(default, own_flag(name), metavar=_metavar(field.annotation), help=help_text)
    )


def _common_parameters() -> list[Parameter]:
    return [
        _keyword(
            f"common_{name}",
            kind,
            typer.Option(
                None, flag_of(name), metavar=metavar or _SWITCH, envvar=variable, help=text, rich_help_panel="Common"
            ),
        )
        for name, kind, metavar, variable, text in COMMON
    ]


def command_for(command: Command) -> Callable[..., int]:
    operation = command.load()
    model = operation.input_model

    def run(**given: Any) -> int:
        return invoke(command, operation, {name: given.pop(f"common_{name}") for name, *_ in COMMON}, given)

    parameters = [*(_parameter(name, field) for name, field in model.model_fields.items()), *_common_parameters()]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = operation.description
    return run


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


def single_app(command: Command) -> typer.Typer:
    """An app with only this command, so that no other command's module is imported."""
    app = _new_app()
    app.command()(command_for(command))
    return app


def full_app() -> typer.Typer:
    """An app with every command, for `cortex --help` and completion. It imports all of them, which is slow."""
    app = _new_app(completion=True)

    @app.callback(help=_ABOUT)
    def root(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, metavar=" ", help="Show the version.")
        ] = False,
    ) -> None:
        """Options of the program itself."""

    families: dict[str, list[Command]] = {}
    for command in COMMANDS.values():
        families.setdefault(command.id.partition(".")[0], []).append(command)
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
