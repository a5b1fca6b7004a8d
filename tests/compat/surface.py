"""The public contract as a flat list. `python -m tests.compat.surface` adds what is new to surface.txt."""

import dataclasses
import inspect
from pathlib import Path

from cortex_cli import plugin
from cortex_cli.cli.app import COMMANDS, command_for
from cortex_cli.domain.errors import ExitCode
from cortex_cli.domain.events import Event
from cortex_cli.mcp.tools import BINDINGS
from cortex_cli.profile.schema import Profile

SNAPSHOT = Path(__file__).with_name("surface.txt")


def keys(schema, root=None, prefix=""):
    """Each leaf's path, with its JSON types or its choices."""
    root = root or schema
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        yield from () if name == "JsonValue" else keys(root["$defs"][name], root, prefix)
        return
    for option in schema.get("anyOf", schema.get("oneOf", [])):
        yield from keys(option, root, prefix)
    for name, part in schema.get("properties", {}).items():
        yield from keys(part, root, f"{prefix}.{name}".lstrip("."))
    for key, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            yield from keys(schema[key], root, prefix + step)
    choices = schema.get("enum", [schema["const"]] if "const" in schema else [])
    yield from (f"{prefix}={choice}" for choice in choices)
    if (
        not choices
        and prefix
        and schema.get("type") not in ("object", "array", "null")
        and not schema.keys() & {"anyOf", "oneOf"}
    ):
        yield f"{prefix}:{schema.get('type', 'any')}"


def surface():
    """What each subject offers. A later release may add to any line, and take from none."""
    found = {"exit codes": {f"{code.name}={code.value}" for code in ExitCode}, "events": set(map(str, Event))}
    found["profile"] = set(keys(Profile.model_json_schema()))
    found["mcp tools"] = {f"{name}={binding.capability}" for name, binding in BINDINGS.items()}
    for name, command in COMMANDS.items():
        parameters = [each.default for each in inspect.signature(command_for(command)).parameters.values()]
        found[f"flags of {name}"] = {(getattr(each, "param_decls", None) or [each.metavar])[0] for each in parameters}
        found[f"input of {name}"] = set(keys(command.load().input_model.model_json_schema()))
        found[f"output of {name}"] = set(keys(command.load().output_model.model_json_schema(mode="serialization")))
    found["plugin api"] = set(plugin.__all__)
    for name in plugin.__all__:
        if dataclasses.is_dataclass(kind := getattr(plugin, name)):
            found["plugin api"] |= {f"{name}.{field.name}" for field in dataclasses.fields(kind)}
    return found


def snapshot():
    lines = (line.partition(": ") for line in SNAPSHOT.read_text().splitlines()) if SNAPSHOT.exists() else ()
    return {subject: set(members.split()) for subject, _, members in lines}


if __name__ == "__main__":
    old, new = snapshot(), surface()
    merged = {subject: old.get(subject, set()) | new.get(subject, set()) for subject in sorted(old | new)}
    SNAPSHOT.write_text("".join(f"{subject}: {' '.join(sorted(each))}\n" for subject, each in merged.items() if each))
