"""Nested payloads as flat rows, without the secrets that webhook messages carry."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cortex_cli.adapters.common.tables.sheets import COLUMNS_MAX, fold
from cortex_cli.adapters.common.tables.text import TableRow
from cortex_cli.domain.text import NESTING_MAX, parse_json

TEXT_MAX = 2000
_SECRET_ENDINGS = ("passphrase", "password", "secret", "token", "apikey", "secretkey", "authorization", "cookie")
_KEY = re.compile(r"(?i:(?<![a-z])key)$|[a-z]Key$")
_SECRET_IN_TEXT = re.compile(
    r"""pass(?:phrase|word)|\bbearer\s|(?:secret|token|(?<![a-z])key|(?:api|secret)key|(?-i:Key))[\\"'\u201d\s]*[:=>]""",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def is_secret(key: str) -> bool:
    return any(fold(part).endswith(_SECRET_ENDINGS) or _KEY.search(part.strip()) for part in key.split("."))


def safe_text(text: str) -> str:
    """Free text, cut where it names a secret, since nothing says where that secret's value ends."""
    text = text[:TEXT_MAX]
    if found := _SECRET_IN_TEXT.search(text):
        text = text[: found.start()] + "[secret]"
    return text if text.isascii() else text.replace("\u00a0", " ").encode(errors="replace").decode()


@lru_cache(maxsize=256)
def _keys_if_plain(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    return None if len(keys) > COLUMNS_MAX or any(map(is_secret, keys)) else keys


def plain_row(number: int, item: dict[str, Any]) -> TableRow:
    """A quicker `flat_row` for an object that is known to have nothing nested."""
    if keys := _keys_if_plain(tuple(item)):
        return TableRow(number, keys, [value.strip() if type(value) is str else value for value in item.values()])
    return flat_row(number, item.items(), ())


def flat_row(number: int, pairs: Iterable[tuple[str, Any]], wanted: Collection[str]) -> TableRow:
    """Objects, also those sent as JSON text, become `a.b` keys. A list is entered only if a `wanted` key is in it."""
    flat: dict[str, Any] = {}
    try:
        _flatten(pairs, "", 1, wanted, flat)
    except ValueError as error:
        return TableRow(number, (), list(flat.values()), str(error))
    return TableRow(number, tuple(flat), list(flat.values()))


def _flatten(
    pairs: Iterable[tuple[str, Any]], prefix: str, depth: int, wanted: Collection[str], flat: dict[str, Any]
) -> None:
    if depth > NESTING_MAX:
        raise ValueError(f"it is nested over the limit of {NESTING_MAX} levels")
    for key, given in pairs:
        if is_secret(key):
            continue
        value = given.strip() if isinstance(given, str) else given
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError):
                value = parse_json(value)
        if isinstance(value, dict):
            _flatten(value.items(), f"{prefix}{key}.", depth + 1, wanted, flat)
        elif not isinstance(value, list):
            flat[prefix + key] = value
        elif any(path.startswith(fold(f"{prefix}{key}.")) for path in wanted):
            _flatten(((str(at), item) for at, item in enumerate(value)), f"{prefix}{key}.", depth + 1, wanted, flat)
        if len(flat) > COLUMNS_MAX:
            raise ValueError(f"it is over the limit of {COLUMNS_MAX:,} keys")
