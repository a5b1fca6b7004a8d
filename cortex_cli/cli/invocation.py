"""Turns the parsed options into one call of a capability, and prints its result."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from cortex_cli.app.home import Home
from cortex_cli.capabilities.base import Input, Positional
from cortex_cli.capabilities.catalog import CATALOG, Command, Effect, Operation
from cortex_cli.cli.console import Terminal
from cortex_cli.cli.output import print_result
from cortex_cli.domain.errors import BadInput, excerpt
from cortex_cli.domain.times import parse_time

# `cortex mcp` is not in the catalog, so that no client can start a server through `cortex call`.
COMMANDS = CATALOG | {
    "mcp": Command("mcp", "mcp.command:mcp", Effect.WRITE, "Serve an MCP client", "AI", package="cortex_cli")
}
COMMON: list[tuple[str, Any, str | None, str | None, str]] = [
    ("home", str | None, "DIR", "CORTEX_HOME", "The folder with the profile and state/. Default: the current one."),
    ("profile", str | None, "FILE", "CORTEX_PROFILE", "Default: cortex.yaml, cortex.yml or cortex.json in the home."),
    ("json", bool, None, None, "Print exactly one JSON object."),
    ("quiet", bool, None, None, "Print only what needs attention."),
    ("now", str | None, "TIME", "CORTEX_NOW", "Run at a simulated time (New York, if no offset). Not in live mode."),
]
_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "date": "a date; write it like 2026-03-02",
}


def flag_of(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")


def own_flag(name: str) -> str:
    """The flag for an input field. `--profile` is taken by a common option, so that field is `--profile-json`."""
    return "--profile-json" if name == "profile" else flag_of(name)


def positional_of(field: FieldInfo) -> Positional | None:
    return next((mark for mark in field.metadata if isinstance(mark, Positional)), None)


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


def _describe_error(error: ErrorDetails, labels: dict[object, str]) -> str:
    """Pydantic's error in the words of the command line, starting with the flag or argument that it is about."""
    given, wanted = excerpt(error["input"]), _WANTED.get(error["type"].partition("_")[0])
    if wanted and error["type"].endswith("_parsing"):
        cause = f"{given} is not {wanted}"
    else:
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", f"{given} should", 1)
    return f"{labels[error['loc'][0]]}: {cause}" if error["loc"] else cause


def _parse(model: type[Input], given: dict[str, Any]) -> Input:
    try:
        return model.model_validate({name: value for name, value in given.items() if value not in (None, [], ())})
    except ValidationError as failure:
        labels: dict[object, str] = {}
        for name, field in model.model_fields.items():
            mark = positional_of(field)
            labels[name] = labels[field.alias] = mark.metavar if mark else own_flag(name)
        raise BadInput("; ".join(_describe_error(error, labels) for error in failure.errors()), code="usage") from None


def invoke(command: Command, operation: Operation, common: dict[str, Any], given: dict[str, Any]) -> int:
    home = _home(common["home"], common["profile"], common["now"])
    result = operation.function(home, _parse(operation.input_model, given))
    print_result(command, result, as_json=bool(common["json"]), quiet=bool(common["quiet"]))
    return result.exit_code
