"""Whether a profile's steady calls to ShadowAlpha fit the budget."""

from collections.abc import Iterator
from math import ceil

from cortex_cli.adapters.shadowalpha.live import CALLS_PER_MINUTE, KEPT_FOR_EXITS
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PortfolioSource, ShadowAlphaFeed
from cortex_cli.profile.validation import Finding

_MINUTE_MS = 60_000
_POSITIONS_IF_UNCAPPED = 5
_FOR_FEEDS = CALLS_PER_MINUTE - KEPT_FOR_EXITS


def _calls_per_poll(feed: ShadowAlphaFeed) -> int:
    """The calls that one poll makes. The portfolio listing counts only if it is cached for under a minute."""
    return len(feed.portfolios) + (feed.list_refresh_minutes < 1) if isinstance(feed, PortfolioSource) else 1


def _per_minute(calls: int, every_ms: int) -> int:
    return calls * ceil(_MINUTE_MS / every_ms)


def _fitting(calls: int, every_ms: int, room: int) -> int:
    """`every_ms` if it makes at most `room` calls a minute, else the shortest whole-second interval that does."""
    return every_ms if _per_minute(calls, every_ms) <= room else ceil(60 / (room // calls)) * 1000


def check_cadence(profile: Profile) -> Iterator[Finding]:
    live = (each for each in profile.sources if isinstance(each, ShadowAlphaFeed) and each.transport == "live")
    feeds, cap = sum(map(_calls_per_poll, live)), profile.caps.max_open_positions
    quotes = (_POSITIONS_IF_UNCAPPED if cap is None else cap) if profile.quote_service == "shadowalpha" else 0
    intake_ms, manage_ms = profile.cadence.intake_poll_ms, profile.cadence.management_poll_ms
    for_feeds, for_quotes = _per_minute(feeds, intake_ms), _per_minute(quotes, manage_ms)
    if for_feeds <= _FOR_FEEDS and for_feeds + for_quotes <= CALLS_PER_MINUTE:
        return
    problem = (
        f"this makes up to {for_feeds} ShadowAlpha calls a minute for feeds and {for_quotes} for quotes, "
        f"but the budget is {CALLS_PER_MINUTE}, of which feeds may use {_FOR_FEEDS}"
    )
    if feeds > _FOR_FEEDS or feeds + quotes > CALLS_PER_MINUTE:
        remedy = "follow fewer portfolios, lower caps.maxOpenPositions or use another quoteSource"
        yield Finding(("cadence",), f"{problem}. No cadence would do: {remedy}")
        return
    new_intake = _fitting(feeds, intake_ms, min(_FOR_FEEDS, CALLS_PER_MINUTE - quotes))
    new_manage = _fitting(quotes, manage_ms, CALLS_PER_MINUTE - _per_minute(feeds, new_intake))
    changes = {
        key: new
        for key, old, new in (("intakePollMs", intake_ms, new_intake), ("managementPollMs", manage_ms, new_manage))
        if new != old
    }
    remedy = " and ".join(f"{key}: {value}" for key, value in changes.items())
    yield Finding(("cadence", next(iter(changes))), f"{problem}. {remedy} would do")
