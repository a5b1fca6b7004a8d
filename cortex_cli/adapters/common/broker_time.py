"""The time that a broker gives with each reply."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from threading import Lock

from cortex_cli.engine.ports import Clock

REPLY_AGE_MAX = timedelta(seconds=5)
_correcting = Lock()


def trust_date(clock: Clock, date_header: str | None, asked_at: datetime) -> None:
    """Show the clock a reply's time, unless the reply was slow: a suspended process would take it for the present."""
    with _correcting, suppress(ValueError, OverflowError):
        if date_header and abs(clock.now() - asked_at) <= REPLY_AGE_MAX:
            moment = parsedate_to_datetime(date_header)
            clock.trust(moment.replace(tzinfo=moment.tzinfo or UTC))
