"""Every credential that this process has read, so that no message or audit line can carry one out."""

import json

_SHORTEST = 6
_known: set[str] = set()


def remember_secret(*values: str) -> None:
    for value in values:
        if len(value) >= _SHORTEST:
            _known.update((value, json.dumps(value)[1:-1]))


def scrub(text: str) -> str:
    """Services echo requests in their errors, and libraries put URLs in theirs."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text


def mask(account_number: str) -> str:
    return f"****{account_number[-4:]}" if len(account_number) > 4 else "****"
