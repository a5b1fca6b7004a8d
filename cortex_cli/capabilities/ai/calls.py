"""The catalog itself: listing it, and calling anything in it with JSON."""

from typing import Annotated, Any

from pydantic import Field, ValidationError

from cortex_cli.app.home import Home
from cortex_cli.capabilities.base import Data, Input, Output, Positional
from cortex_cli.capabilities.catalog import CATALOG
from cortex_cli.capabilities.plugins import plugin_capabilities
from cortex_cli.domain.errors import BadInput, excerpt, suggest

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
    views = []
    for each in (*(command.load() for command in CATALOG.values()), *added.values()):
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
    operation = CATALOG[args.id].load() if args.id in CATALOG else added.get(args.id)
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
