"""A capability as a typer command: the fields of its input become arguments and flags."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from cortex_cli.capabilities.catalog import Capability
from cortex_cli.cli.invocation import COMMON, flag_of, invoke, own_flag, positional_of

_SWITCH = " "  # Help would show `<bool>`, as if the flag took a value.
_METAVARS = {"int": "N", "float": "NUMBER", "Decimal": "NUMBER", "Path": "PATH", "date": "DATE", "datetime": "TIME"}


def _keyword(name: str, annotation: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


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


def command_for(capability: Capability) -> Callable[..., int]:
    model = capability.input_model

    def command(**given: Any) -> int:
        return invoke(capability, {name: given.pop(f"common_{name}") for name, *_ in COMMON}, given)

    parameters = [*(_parameter(name, field) for name, field in model.model_fields.items()), *_common_parameters()]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = capability.description
    return command
