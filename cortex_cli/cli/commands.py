"""A capability as a typer command: the fields of its input become arguments and flags."""

import os
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from cortex_cli.capabilities.base import Input, Positional
from cortex_cli.capabilities.catalog import Capability
from cortex_cli.capabilities.home import Home
from cortex_cli.cli.console import Terminal
from cortex_cli.cli.output import print_result
from cortex_cli.domain.errors import BadInput, excerpt
from cortex_cli.domain.times import parse_time

_COMMON: list[tuple[str, Any, str | None, str | None, str]] = [
    ("home", str | None, "DIR", "CORTEX_HOME", "The folder with the profile and state/. Default: the current one."),
    ("profile", str | None, "FILE", "CORTEX_PROFILE", "Default: cortex.yaml, cortex.yml or cortex.json in the home."),
    ("json", bool, None, None, "Print exactly one JSON object."),
    ("quiet", bool, None, None, "Print only what needs attention."),
    ("now", str | None, "TIME", "CORTEX_NOW", "Run at a simulated time (New York, if no offset). Not in live mode."),
]
_SWITCH = " "  # Help would show `<bool>`, as if the flag took a value.
_METAVARS = {"int": "N", "float": "NUMBER", "Decimal": "NUMBER", "Path": "PATH", "date": "DATE", "datetime": "TIME"}
_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "date": "a date; write it like 2026-03-02",
}


def split_common(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The common options that stand before the command's name, and the rest."""
    takes_value = {f"--{name}": kind is not bool for name, kind, *_ in _COMMON}
    count = 0
    while count < len(argv) and argv[count].partition("=")[0] in takes_value:
        count += 2 if takes_value.get(argv[count]) else 1
    return argv[:count], argv[count:]


def _keyword(name: str, annotation: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def _own_flag(name: str) -> str:
    """`--profile` is a common option, so an input of that name needs another spelling."""
    return "--profile-json" if name == "profile" else _flag(name)


def _positional(field: FieldInfo) -> Positional | None:
    return next((mark for mark in field.metadata if isinstance(mark, Positional)), None)


def _metavar(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(map(str, get_args(annotation)))
    if parts := get_args(annotation):
        return _metavar(parts[0])
    return _METAVARS.get(getattr(annotation, "__name__", ""), "TEXT")


def _parameter(name: str, field: FieldInfo) -> Parameter:
    """Values stay text here. The input model alone converts and checks them, as it does for every front end."""
    kind = list[str] | None if get_origin(field.annotation) is list else str | None
    default = ... if field.is_required() else None
    help_text = field.description or ""
    if not field.is_required() and field.default not in (None, False, [], {}) and field.default_factory is None:
        help_text += f" Default: {field.default}."
    if positional := _positional(field):
        return _keyword(name, kind, typer.Argument(default, metavar=positional.metavar, help=help_text))
    if field.annotation is bool:
        return _keyword(name, bool, typer.Option(False, _flag(name), metavar=_SWITCH, help=help_text))
    return _keyword(
        name, kind, typer.Option(default, _own_flag(name), metavar=_metavar(field.annotation), help=help_text)
    )


def _common_parameters() -> list[Parameter]:
    return [
        _keyword(
            f"common_{name}",
            kind,
            typer.Option(
                None, _flag(name), metavar=metavar or _SWITCH, envvar=variable, help=text, rich_help_panel="Common"
            ),
        )
        for name, kind, metavar, variable, text in _COMMON
    ]


def _absolute(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))


def _home(folder: str | None, profile: str | None, now: str | None) -> Home:
    try:
        moment = parse_time(now) if now else None
    except ValueError as error:
        raise BadInput(f"--now: {error}", code="usage") from None
    actor = os.environ.get("CORTEX_ACTOR", "")[:80] or "cli"
    path = _absolute(folder or ".")
    if path.is_file():
        raise BadInput(f"{path} is a file; --home takes a folder, and --profile a file", code="usage")
    return Home(path, _absolute(profile) if profile else None, moment, actor, console=Terminal())


def _fault(kind: str, message: str, given: object) -> str:
    wanted = _WANTED.get(kind.partition("_")[0])
    if wanted and kind.endswith("_parsing"):
        return f"{excerpt(given)} is not {wanted}"
    return message.removeprefix("Value error, ").replace("Input should", f"{excerpt(given)} should", 1)


def _parse(model: type[Input], given: dict[str, Any]) -> Input:
    try:
        return model.model_validate({name: value for name, value in given.items() if value not in (None, [], ())})
    except ValidationError as failure:
        labels: dict[object, str] = {}
        for name, field in model.model_fields.items():
            mark = _positional(field)
            labels[name] = labels[field.alias] = mark.metavar if mark else _own_flag(name)
        faults = [
            ": ".join(
                [*(labels[step] for step in error["loc"][:1]), _fault(error["type"], error["msg"], error["input"])]
            )
            for error in failure.errors()
        ]
        raise BadInput("; ".join(faults), code="usage") from None


def command_for(capability: Capability) -> Callable[..., int]:
    model = capability.input_model

    def command(**given: Any) -> int:
        folder, profile, as_json, quiet, now = (given.pop(f"common_{option[0]}") for option in _COMMON)
        result = capability.function(_home(folder, profile, now), _parse(model, given))
        print_result(capability, result, as_json=bool(as_json), quiet=bool(quiet))
        return result.exit_code

    parameters = [*(_parameter(name, field) for name, field in model.model_fields.items()), *_common_parameters()]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = capability.description
    return command
