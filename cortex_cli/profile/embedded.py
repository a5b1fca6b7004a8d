"""Credentials written into a profile. They are hidden from tool output and from the log of edits."""

import re
from typing import Any

from cortex_cli.domain.secrets import remember_secret, scrub

_FREE_FORM = ("arguments", "options", "config")
_SECRET_NAME = re.compile(r"(token|secret|password|authorization|(api|access|private|secret).?key)$", re.IGNORECASE)
_IN_URL = re.compile(r"://[^/@:]*:([^/@]+)@|\?([^#]+)")


def remember_embedded(data: Any, key: str = "", *, free_form: bool = False) -> None:
    """Mark as secret each URL's query and password in `Profile.as_data`, and free-form keys named like secrets."""
    if isinstance(data, dict):
        for name, value in data.items() if key != "fields" or free_form else ():  # `fields` holds only column names.
            remember_embedded(value, name, free_form=free_form or key in _FREE_FORM)
    elif isinstance(data, list):
        for value in data:
            remember_embedded(value, key, free_form=free_form)
    elif isinstance(data, str) and key.lower().endswith("url"):
        remember_secret(*(password or query for password, query in _IN_URL.findall(data)))
    elif isinstance(data, str) and free_form and _SECRET_NAME.search(key):
        remember_secret(data)


def unscrubbed(draft: Any, written: Any) -> Any:
    """`draft` with each masked secret replaced by its real value from `written`, the profile on disk."""
    if isinstance(draft, dict) and isinstance(written, dict):
        return {key: unscrubbed(value, written.get(key)) for key, value in draft.items()}
    if isinstance(draft, list) and isinstance(written, list):
        return [*map(unscrubbed, draft, written), *draft[len(written) :]]
    return written if isinstance(written, str) and draft == scrub(written) else draft
