"""The errors and warnings about a profile."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cortex_cli.domain.errors import excerpt, suggest
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.syntax import Path


@dataclass(frozen=True, slots=True)
class Finding:
    path: Path
    message: str
    warning: bool = False
    line: int | None = None

    def without_line(self) -> "Finding":
        return Finding(self.path, self.message, self.warning)

    def describe(self, file: str) -> str:
        place = f"{file}:{self.line}" if self.line else file
        return f"{place}: {dotted(self.path)}: {self.message}" if self.path else f"{place}: {self.message}"


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def from_schema_errors(failure: ValidationError, data: dict[str, Any]) -> list[Finding]:
    """Pydantic's errors in the profile's own terms, one for each place."""
    findings: dict[Path, Finding] = {}
    for error in failure.errors(include_url=False):
        path, model = _locate(error, data)
        if error["type"].startswith("union_tag"):
            path = (*path, "type")
        findings.setdefault(path, Finding(path, _explain(error, path, model)))
    return list(findings.values())


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for part in getattr(annotation, "__args__", ()) for section in _sections_in(part)]


def _keys(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _locate(error: ErrorDetails, data: Any) -> tuple[Path, type[BaseModel]]:
    """The error's path without pydantic's names for union members, and the section that holds its last key."""
    path: list[str | int] = []
    holder: type[BaseModel] = Profile
    sections = [holder]
    for position, step in enumerate(error["loc"], 1):
        if isinstance(data, list) and isinstance(step, int):
            data = data[step]
        elif len(sections) > 1:
            sections = [each for each in sections if step in getattr(_keys(each)["type"], "__args__", ())]
            continue
        elif isinstance(data, dict) and (step in data or position == len(error["loc"])):
            data = data.get(step)
            if sections:
                holder = sections[0]
                sections = _sections_in(_keys(holder).get(str(step)))
        else:
            continue
        path.append(step)
    return tuple(path), holder


def _explain(error: ErrorDetails, path: Path, holder: type[BaseModel]) -> str:
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return "unknown key." + _hint_for_key(str(path[-1]), holder)
    if kind in ("missing", "union_tag_not_found"):
        return "this key is required"
    if kind in ("literal_error", "union_tag_invalid"):
        choices = str(context.get("expected") or context["expected_tags"]).replace("'", "").replace(" or ", ", ")
        word = context.get("tag", given)
        return f"{excerpt(word)} is not one of {choices}." + suggest(str(word), choices.split(", "))
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        return "must be a mapping of keys to values; leave it out to accept the defaults"
    if kind == "string_pattern_mismatch":
        return f"{excerpt(given)} has a character or a length that is not allowed here ({context['pattern']})"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if isinstance(given, dict | list) or message.startswith(("'", '"')):
        return message
    return f"{message}, not {'null' if given is None else excerpt(given)}"


def _hint_for_key(key: str, holder: type[BaseModel]) -> str:
    elsewhere = [
        f"{name}.{key}"
        for name, annotation in _keys(Profile).items()
        if any(key in _keys(section) for section in _sections_in(annotation))
    ]
    if key in _keys(Profile) and holder is not Profile:
        return f" `{key}` belongs at the top level."
    if holder is Profile and len(elsewhere) == 1:
        return f" Did you mean `{elsewhere[0]}`?"
    return suggest(key, _keys(holder)) or f" The keys here are {', '.join(_keys(holder))}."
