"""The allow-list of endpoints. The file that the agent is shown is the one that is enforced."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from cortex_cli.desk.findings import AuditFinding, Place, finding
from cortex_cli.desk.scan import STATE_KEYS, names_a_credential, names_signing

_BLANKS = {r"\{symbol\}": r"(?P<symbol>[A-Za-z][A-Za-z0-9.-]{0,11})", r"\{cik\}": r"\d{10}"}
_URL = re.compile(r"[!-\[\]-~]{1,2000}")


def resource(name: str) -> str:
    return files("cortex_cli.desk").joinpath(name).read_text(encoding="utf-8")


@cache
def policy() -> dict[str, Any]:
    return {**json.loads(resource("endpoint_policy.json")), "hard_forbidden_state_keys": list(STATE_KEYS)}


@cache
def families() -> dict[str, dict[str, Any]]:
    return {entry["family"]: entry for entry in policy()["allowed_market_context_families"]}


class Endpoint:
    """A bare path or a URL, as one item gives it."""

    def __init__(self, text: object, family: str | None) -> None:
        self._family = families().get(family or "")
        self._url = _split(text)
        self._query = parse_qsl(self._url.query, keep_blank_values=True)
        self.listed: str | None = None
        """The allow-list's entry for it."""
        self.symbols = [value for key, value in self._query if key.lower() == "symbol"]
        for template in self._family["endpoints"] if self._family else ():
            if found := re.fullmatch(_pattern(template), self._url.path):
                self.listed = template
                self.symbols += found.groups()

    def faults(self, place: Place) -> Iterator[AuditFinding]:
        url, segments = self._url, set(self._url.path.lower().split("/"))
        if not self.listed:
            for category in policy()["hard_forbidden_endpoint_categories"]:
                if segments & {example.rpartition("/")[2].lower() for example in category["examples"]}:
                    yield finding("forbidden_endpoint", place, category["reason"], "safety")
            allowed = f"; use {' or '.join(self._family['endpoints'])}" if self._family else ""
            yield finding("endpoint_not_allowlisted", place, f"this is not listed for the item's family{allowed}")
        if self._family and (url.scheme or url.netloc):
            hosts = self._family["hosts"]
            if url.scheme != "https" or url.netloc.lower().removesuffix(":443") not in hosts:
                yield finding("foreign_host", place, f"a URL must be https, at {' or '.join(hosts)}", "safety")
        names = [key for key, _ in self._query]
        if any(map(names_signing, names)):
            yield finding("signed_request_forbidden", place, "the query is that of a signed request", "safety")
        if any(names_a_credential(name) or name.lower() in ("key", "auth", "sig") for name in names):
            yield finding("credential_material_forbidden", place, "the query carries a credential", "safety")


def _split(text: object) -> SplitResult:
    try:
        return urlsplit(text if isinstance(text, str) and _URL.fullmatch(text) else "")
    except ValueError:
        return urlsplit("")


def _pattern(template: str) -> str:
    pattern = re.escape(template)
    for blank, filling in _BLANKS.items():
        pattern = pattern.replace(blank, filling)
    return pattern
