"""Validates a profile's text, and gives the profile with every error and warning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from cortex_cli.profile.embedded import remember_embedded
from cortex_cli.profile.findings import Finding, from_schema_errors
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.syntax import Parsed, Path, Unreadable, parse

Checks = Callable[[Profile], Iterable[Finding]]

_INHERITED_TOP_KEYS = ("ui",)
_INHERITED_PATH_KEYS = ("stateFile", "stateDir", "auditLog", "auditFile", "auditLogFile", "robinhoodOauth")


@dataclass(slots=True)
class Validation:
    """`profile` is None exactly when there is an error."""

    file: str
    profile: Profile | None = None
    findings: list[Finding] = field(default_factory=list)
    parsed: Parsed = field(default_factory=Parsed)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.warning]

    def explain(self) -> str:
        return "\n".join(finding.describe(self.file) for finding in self.errors)


def validate_text(text: str, file: str, checks: Checks) -> Validation:
    try:
        parsed = parse(text, as_json=file.lower().endswith(".json"))
    except Unreadable as error:
        return Validation(file, findings=[Finding((), str(error), line=error.line)])
    return validate_parsed(parsed, file, checks)


def validate_parsed(parsed: Parsed, file: str, checks: Checks) -> Validation:
    findings = [Finding(path, "this key is repeated", line=line) for path, line in parsed.repeated]
    data = _drop_inherited_keys(parsed.data, findings)
    profile = None
    try:
        profile = Profile.model_validate(data)
    except ValidationError as failure:
        errors = from_schema_errors(failure, data)
        findings += errors + _check_the_rest(data, [error.path for error in errors], checks)
    else:
        remember_embedded(profile.as_data())
        findings += checks(profile)
    located = [replace(finding, line=finding.line or parsed.line_of(finding.path)) for finding in findings]
    is_valid = all(finding.warning for finding in findings)
    return Validation(file, profile if is_valid else None, sorted(located, key=lambda each: each.line or 0), parsed)


def _drop_inherited_keys(data: dict[str, Any], findings: list[Finding]) -> dict[str, Any]:
    """The data without the Shadow Cortex keys that have no effect here. Each adds a warning, not an error."""
    paths = data.get("paths")
    inherited: list[Path] = [(key,) for key in _INHERITED_TOP_KEYS if key in data]
    inherited += [("paths", key) for key in _INHERITED_PATH_KEYS if isinstance(paths, dict) and key in paths]
    findings += [Finding(path, "is a Shadow Cortex key with no effect here", warning=True) for path in inherited]
    kept: dict[str, Any] = _without(data, {*inherited, ("$schema",)}, (), {})
    return kept


def _without(data: Any, unwanted: set[Path], path: Path, origins: dict[Path, Path], new_path: Path = ()) -> Any:
    """A copy without the `unwanted` paths. `origins` is filled with the original path of each path in the copy."""
    origins[new_path] = path
    if isinstance(data, dict):
        keys = [key for key in data if (*path, key) not in unwanted]
        return {key: _without(data[key], unwanted, (*path, key), origins, (*new_path, key)) for key in keys}
    if isinstance(data, list):
        kept = enumerate(index for index in range(len(data)) if (*path, index) not in unwanted)
        return [_without(data[old], unwanted, (*path, old), origins, (*new_path, new)) for new, old in kept]
    return data


def _check_the_rest(data: dict[str, Any], faulty: list[Path], checks: Checks) -> list[Finding]:
    """Run the cross-checks on what is left without the faulty places, so that one pass shows every error."""
    unwanted = set(faulty)
    origins: dict[Path, Path] = {}

    def origin(path: Path) -> Path:
        return origins[path] if path in origins else (*origin(path[:-1]), path[-1])

    for _ in range(4):
        origins.clear()
        rest = _without(data, unwanted, (), origins)
        try:
            profile = Profile.model_validate(rest)
        except ValidationError as failure:
            unwanted |= {origin(error.path[:-1]) for error in from_schema_errors(failure, rest)}
            continue
        lost_source = any(path[:1] == ("sources",) and len(path) <= 2 for path in unwanted)
        return [
            replace(finding, path=origin(finding.path))
            for finding in checks(profile)
            if origin(finding.path) not in unwanted and not (lost_source and finding.path[0] == "entry")
        ]
    return []
