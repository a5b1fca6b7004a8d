"""The catalog itself: listing it, and calling anything in it with JSON."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, ValidationError

from cortex_cli.app.home import Home
from cortex_cli.capabilities.ai.extensions import plugin_capabilities
from cortex_cli.capabilities.base import Data, Input, Output, Positional
from cortex_cli.capabilities.catalog import CATALOG, Operation
from cortex_cli.domain.errors import BadInput, CortexError, excerpt, suggest
from cortex_cli.domain.events import Event, Record

INPUT_CHARACTERS_MAX = 16 << 20


class CapabilitiesInput(Input):
    schemas: bool = Field(False, description="Include the JSON Schemas of each input and output.")


class CapabilityView(Data):
    id: str
    version: int
    title: str
    description: str
    effect: str
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None


class Capabilities(Output):
    capabilities: list[CapabilityView]
    problems: list[str]


def capabilities(home: Home, args: CapabilitiesInput) -> Capabilities:
    """List every operation with its effect, those of enabled plugins included."""
    added, problems = plugin_capabilities(home)
    operations: list[Operation] = [*CATALOG.values(), *added.values()]
    views = []
    for each in operations:
        view = CapabilityView(
            id=each.id, version=each.version, title=each.title, description=each.description, effect=each.effect
        )
        if args.schemas:
            view.input_schema = each.input_model.model_json_schema()
            view.output_schema = each.output_model.model_json_schema(mode="serialization")
        views.append(view)
    return Capabilities(capabilities=views, problems=problems)


class CallInput(Input):
    id: Annotated[str, Positional("ID")] = Field(description="As `cortex capabilities` lists it.")
    input: Annotated[str, Positional("JSON")] = Field("{}", description="Its input as a JSON object, or - for stdin.")


def call(home: Home, args: CallInput) -> Output:
    """Run one capability with JSON input, and print its output as JSON."""
    added, problems = plugin_capabilities(home) if args.id not in CATALOG else ({}, [])
    operation: Operation | None = CATALOG.get(args.id) or added.get(args.id)
    if operation is None:
        hint = suggest(args.id, [*CATALOG, *added]) or " `cortex capabilities` lists them."
        message = f"no capability is called {excerpt(args.id)}.{hint}"
        raise BadInput("\n".join([message, *problems]), code="unknown_capability")
    text = home.console.read(INPUT_CHARACTERS_MAX + 1) if args.input == "-" else args.input
    try:
        if len(text) > INPUT_CHARACTERS_MAX:
            raise ValueError(f"it is over the limit of {INPUT_CHARACTERS_MAX:,} characters")
        given = operation.input_model.model_validate_json(text)
    except ValidationError as failure:
        faults = (": ".join(filter(None, (".".join(map(str, each["loc"])), each["msg"]))) for each in failure.errors())
        raise BadInput(f"the input of {args.id}: {'; '.join(faults)}", code="invalid_input") from None
    except ValueError as error:
        raise BadInput(f"the input of {args.id}: {error}", code="invalid_input") from None
    return operation.function(home, given)


def record_call(home: Home, actor: str, tool: str, exit_code: int) -> None:
    """Put an MCP client's call on record, reads too. The call is over, so a failure here must not hide its result."""
    with suppress(CortexError):
        if not home.state.is_dir():
            home.profile_file()
        with home.store.transaction() as transaction:
            data = {"tool": tool, "exit_code": exit_code, "message": f"{actor} called {tool} (exit {exit_code:d})"}
            transaction.record(Record(home.clock.now(), Event.TOOL_CALLED, actor, data))
