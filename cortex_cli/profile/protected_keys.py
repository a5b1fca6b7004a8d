"""The keys that a tool may not change, because they decide what Cortex loads, runs, reads or sends a secret to."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PLUGIN_PREFIX, SHADOWALPHA_URL
from cortex_cli.profile.syntax import Path
from cortex_cli.profile.validation import Finding

# The keys that a tool may change. Any other is protected, including one added later.
_OPEN_KEYS = {
    *("scenario", "mode", "liveBroker", "execution", "decider", "marketHoursOnly", "marketClosures", "quoteSource"),
    *("signalTtlMinutes", "signalTtlClock", "dedupeWindowMinutes", "cadence", "caps", "sizing", "executionBehavior"),
    *("entry", "exit", "paper", "claude", "sources", "enrichment", "agent"),
}
_PROTECTED_SOURCE_KEYS = ("type", "url", "secret", "tool", "arguments", "path", "plugin", "options", "transport")
_MESSAGE = "decides what is loaded, run or read, or where a secret goes, so only an edit of the file can change it"


def _access_of(source: dict[str, object]) -> str | None:
    """A source's protected keys as text. None if it reads only the inbox, ShadowAlpha's own host or nothing."""
    access = {key: source[key] for key in _PROTECTED_SOURCE_KEYS if key in source}
    parts = PurePosixPath(str(access.get("path", ""))).parts
    if access.keys() == {"type"} or (parts[:1] == ("inbox",) and ".." not in parts):
        return None
    if str(access["type"]).startswith("shadowalpha") and access["url"] == SHADOWALPHA_URL:
        return None
    return json.dumps(access, sort_keys=True)


def protected_changes(old: Profile, new: Profile) -> Iterator[Finding]:
    before, after = old.as_data(), new.as_data()
    changed: list[Path] = [(key,) for key in after if key not in _OPEN_KEYS and after[key] != before[key]]
    changed += [
        (key,)
        for key in ("decider", "quoteSource")
        if after[key] != before[key] and after[key].startswith(PLUGIN_PREFIX)
    ]
    was, now = old.enrichment.shadowalpha, new.enrichment.shadowalpha
    if now.url != was.url:
        changed.append(("enrichment", "shadowalpha", "url"))
    if (was.transport, now.transport) == ("fixture", "live") and new.shadowalpha_data_url != SHADOWALPHA_URL:
        changed.append(("enrichment", "shadowalpha", "transport"))
    known = {None, *map(_access_of, before["sources"])}
    changed += [("sources", index) for index, source in enumerate(after["sources"]) if _access_of(source) not in known]
    return (Finding(path, _MESSAGE) for path in changed)
