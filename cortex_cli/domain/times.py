"""Times as text."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cortex_cli.domain.calendar import NEW_YORK
from cortex_cli.domain.errors import excerpt


def parse_time(text: str) -> datetime:
    """An ISO 8601 time, as UTC. Without an offset it is New York time."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"{excerpt(text)} is not a time; write it like 2026-03-02T09:30:00-05:00") from None
    if not 1970 <= moment.year < 2100:
        raise ValueError(f"{excerpt(text)} is not between 1970 and 2099")
    return (moment if moment.tzinfo else moment.replace(tzinfo=NEW_YORK)).astimezone(UTC)


def rfc3339(moment: datetime) -> str:
    return _utc_text(moment.astimezone(UTC))


@lru_cache(maxsize=256)  # The events of one commit share their times.
def _utc_text(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def wall_clock(moment: datetime) -> str:
    return f"{moment.astimezone(NEW_YORK):%Y-%m-%d %H:%M} ET"


def duration(span: timedelta) -> str:
    seconds = int(abs(span).total_seconds())
    if seconds < 120:
        return f"{seconds} s"
    if seconds < 2 * 3600:
        return f"{seconds // 60} min"
    return f"{seconds // 3600} h" if seconds < 2 * 86400 else f"{seconds // 86400} days"
