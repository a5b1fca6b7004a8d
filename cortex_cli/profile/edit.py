"""Changing a profile's data, and writing it back in its own format with its comments."""

import io
import json
import re
from copy import deepcopy
from typing import Any

from cortex_cli.domain.errors import BadInput, excerpt
from cortex_cli.profile.syntax import Path

_STEP = re.compile(r"\[(\d{1,6})\]|([^.\[\]]+)")


def parse_path(key: str) -> Path:
    """The steps of a key such as `entry.rules[0].label` or `entry.rules.0.label`."""
    steps = (index or name for index, name in _STEP.findall(key.strip()))
    return tuple(int(step) if step.isdecimal() and len(step) < 7 else step for step in steps)


def with_changes(data: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A copy with a value set at each path. The index just past a list's end adds to it."""
    data = deepcopy(data)
    for key, value in changes.items():
        holder: Any = data
        try:
            *steps, last = parse_path(key)
            for step in steps:
                is_key = isinstance(holder, dict) and isinstance(step, str)
                holder = holder.setdefault(step, {}) if is_key else holder[step]
            if isinstance(holder, list) and last == len(holder):
                holder.append(value)
            elif isinstance(holder, dict) and isinstance(last, int):
                raise KeyError(last)
            else:
                holder[last] = value
        except (IndexError, KeyError, TypeError, ValueError):
            raise BadInput(f"{excerpt(key)}: the profile has no such place; set the whole list instead") from None
    return data


def rewritten(text: str, old: dict[str, Any], new: dict[str, Any], *, as_json: bool) -> str:
    """`text` with its data changed from `old` to `new`. What is unchanged keeps its spelling and its comments."""
    if as_json:
        return json.dumps(new, indent=2, ensure_ascii=False) + "\n"
    from ruamel.yaml import YAML

    yaml, out = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    dashes_are_indented = re.search(r"^( *)[^\s#-].*:.*\n(?: *(?:#.*)?\n)*\1 +- ", text, re.MULTILINE)
    yaml.indent(mapping=2, sequence=4 if dashes_are_indented else 2, offset=2 if dashes_are_indented else 0)
    yaml.dump(_updated(yaml.load(text), old, new), out)
    return out.getvalue()


def _updated(node: Any, old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            del node[key]
        for key, value in new.items():
            node[key] = _updated(node[key], old[key], value) if key in old else value
    elif isinstance(old, list) and isinstance(new, list):
        for index in reversed(range(len(new), len(old))):
            del node[index]
        for index, (before, after) in enumerate(zip(old, new, strict=False)):
            node[index] = _updated(node[index], before, after)
        node.extend(new[len(old) :])
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        return new
    return node
