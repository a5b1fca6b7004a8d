"""YAML or JSON text as plain data, with the line of every key."""

import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cortex_cli.domain.text import NESTING_MAX

if TYPE_CHECKING:
    import yaml

Path = tuple[str | int, ...]

VALUES_MAX = 100_000
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30})")
_DECIMAL = re.compile(r"[-+]?([0-9][0-9_]*\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\]]|[^\s{}\[\],:"]+')


class Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Parsed:
    data: Any = None
    lines: dict[Path, int] = field(default_factory=dict)
    repeated: list[tuple[Path, int]] = field(default_factory=list)

    def line_of(self, path: Path) -> int | None:
        """The line of a key, or else of its nearest parent that is in the file."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path)

    def note(self, path: Path, line: int) -> None:
        if len(path) > NESTING_MAX or len(self.lines) + len(self.repeated) > VALUES_MAX:
            raise Unreadable(f"a profile may hold {VALUES_MAX:,} values, nested {NESTING_MAX} deep", line)
        self.lines[path] = line


def parse(text: str, *, as_json: bool) -> Parsed:
    parsed = _parse_json(text) if as_json else _parse_yaml(text)
    if parsed.data is None:
        raise Unreadable("the profile is empty; write {} to accept every default")
    if not isinstance(parsed.data, dict):
        raise Unreadable("a profile is a mapping of keys to values, such as `execution: confirm`", 1)
    return parsed


def _parse_json(text: str) -> Parsed:
    try:
        parsed = Parsed(json.loads(text) if text.strip() else None)
    except json.JSONDecodeError as error:
        raise Unreadable(f"not valid JSON: {error.msg} at column {error.colno}", error.lineno) from None
    except (RecursionError, ValueError):
        raise Unreadable("not valid JSON: a value is far too deep or too long") from None
    if isinstance(parsed.data, dict):
        _locate_json(text, parsed)
    return parsed


def _locate_json(text: str, parsed: Parsed) -> None:
    """Note the line of each key in valid JSON, and each repeated key. The json module reports neither."""
    tokens: list[tuple[str, int]] = [
        (token, number) for number, line in enumerate(text.split("\n"), 1) for token in _JSON_TOKEN.findall(line)
    ]
    tokens.reverse()

    def walk(path: Path) -> None:
        opener, _ = tokens.pop()
        if opener not in ("{", "["):
            return
        keys: set[str | int] = set()
        while tokens[-1][0] not in ("}", "]"):
            line = tokens[-1][1]
            key = json.loads(tokens.pop()[0]) if opener == "{" else len(keys)
            if key in keys:
                parsed.repeated.append(((*path, key), line))
            keys.add(key)
            parsed.note((*path, key), line)
            walk((*path, key))
        tokens.pop()

    walk(())


def compose_yaml(text: str) -> "yaml.Node | None":
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # The C composer recurses, so depth is checked before it runs.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > NESTING_MAX:
                raise Unreadable(f"a profile may be nested {NESTING_MAX} deep")
        root: yaml.Node | None = yaml.compose(text, loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = " (indent with spaces, not tabs)" if line and "\t" in "".join(text.split("\n")[line - 1 : line]) else ""
        raise Unreadable(f"not valid YAML: {error.problem}{hint}", line) from None
    except yaml.YAMLError as error:
        raise Unreadable(f"not valid YAML: {str(error).splitlines()[0]}") from None
    return root


def _parse_yaml(text: str) -> Parsed:
    parsed = Parsed()

    def build(node: "yaml.Node", path: Path) -> Any:
        if isinstance(node.value, str):
            return node.value if getattr(node, "style", None) else plain_scalar(node.value, path)
        is_list = getattr(node, "id", None) == "sequence"
        built: dict[Any, Any] = {}
        for index, child in enumerate(node.value):
            marker, value = (child, child) if is_list else child
            key, line = index if is_list else str(marker.value), marker.start_mark.line + 1
            if key in built:
                parsed.repeated.append(((*path, key), line))
            parsed.note((*path, key), line)
            built[key] = build(value, (*path, key))
        return list(built.values()) if is_list else built

    root = compose_yaml(text)
    parsed.data = None if root is None else build(root, ())
    return parsed


def plain_scalar(text: str, path: Path) -> Any:
    """An unquoted value as YAML 1.2 reads it: `off`, `no` and `ON` are text. So is any value under a symbol key."""
    if {"symbol", "symbols", "symbolBlocklist"}.intersection(path[-2:]) and text not in ("", "null", "~"):
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text.replace("_", "")) if _DECIMAL.fullmatch(text) else text
