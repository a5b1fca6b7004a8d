"""What a profile lets Cortex load, run, read or send a secret to. An edit through a tool may not extend it."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

from cortex_cli.profile.findings import Finding
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PLUGIN_PREFIX, SHADOWALPHA_URL
from cortex_cli.profile.syntax import Path

# A list of what is open, so that a key added later is closed until someone decides otherwise.
_OPEN_KEYS = {
    *("scenario", "mode", "liveBroker", "execution", "decider", "marketHoursOnly", "marketClosures", "quoteSource"),
    *("signalTtlMinutes", "signalTtlClock", "dedupeWindowMinutes", "cadence", "caps", "sizing", "executionBehavior"),
    *("entry", "exit", "paper", "claude", "sources", "enrichment", "agent"),
}
_REACHING_SOURCE_KEYS = ("type", "url", "secret", "tool", "arguments", "path", "plugin", "options", "transport")
_MESSAGE = "decides what is loaded, run or read, or where a secret goes, so only an edit of the file can change it"


def _reach_of(source: dict[str, object]) -> str | None:
    """None for a source that reaches only the inbox, ShadowAlpha's own host or nothing."""
    reach = {key: source[key] for key in _REACHING_SOURCE_KEYS if key in source}
    parts = PurePosixPath(str(reach.get("path", ""))).parts
    if reach.keys() == {"type"} or (parts[:1] == ("inbox",) and ".." not in parts):
        return None
    if str(reach["type"]).startswith("shadowalpha") and reach["url"] == SHADOWALPHA_URL:
        return None
    return json.dumps(reach, sort_keys=True)


def extensions_of_reach(old: Profile, new: Profile) -> Iterator[Finding]:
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
    known = {None, *map(_reach_of, before["sources"])}
    changed += [("sources", index) for index, source in enumerate(after["sources"]) if _reach_of(source) not in known]
    return (Finding(path, _MESSAGE) for path in changed)
