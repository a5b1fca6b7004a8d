"""Credentials that people write into a profile, which tools read and whose edits are logged."""

import re
from typing import Any

from cortex_cli.domain.secrets import remember_secret, scrub

_FREE_FORM = ("arguments", "options", "config")
_SECRET_NAME = re.compile(r"(token|secret|password|authorization|(api|access|private|secret).?key)$", re.IGNORECASE)
_IN_URL = re.compile(r"://[^/@:]*:([^/@]+)@|\?([^#]+)")


def remember_embedded(data: Any, key: str = "", *, free_form: bool = False) -> None:
    """From `Profile.as_data`: the query or password of a URL, and what a free-form mapping calls a secret."""
    if isinstance(data, dict):
        for name, value in data.items() if key != "fields" or free_form else ():  # Those name a row's columns.
            remember_embedded(value, name, free_form=free_form or key in _FREE_FORM)
    elif isinstance(data, list):
        for value in data:
            remember_embedded(value, key, free_form=free_form)
    elif isinstance(data, str) and key.lower().endswith("url"):
        remember_secret(*(password or query for password, query in _IN_URL.findall(data)))
    elif isinstance(data, str) and free_form and _SECRET_NAME.search(key):
        remember_secret(data)


def unscrubbed(draft: Any, written: Any) -> Any:
    """A draft made from what a tool showed, with each hidden value put back where it still stands."""
    if isinstance(draft, dict) and isinstance(written, dict):
        return {key: unscrubbed(value, written.get(key)) for key, value in draft.items()}
    if isinstance(draft, list) and isinstance(written, list):
        return [*map(unscrubbed, draft, written), *draft[len(written) :]]
    return written if isinstance(written, str) and draft == scrub(written) else draft
