"""Queues and sends notices, under a lock that no trading work waits for."""

from contextlib import suppress
from datetime import datetime, timedelta

from cortex_cli.adapters.notify.sender import Message, plain_text, send, split_urls
from cortex_cli.app.home import Home
from cortex_cli.app.notices.builder import NoticeBuilder, TimedEvent, failure_notice, unseen_events
from cortex_cli.app.notices.outbox import Notice, Outbox, OutboxFile, url_hash
from cortex_cli.app.notices.unrecorded import send_unrecorded
from cortex_cli.app.protection import problems_of, stored_book
from cortex_cli.app.settings import ActiveProfile
from cortex_cli.domain.errors import Busy, CortexError
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine.context import minutes
from cortex_cli.engine.protection import Problem
from cortex_cli.profile.schema import Profile

_MESSAGE_CHARACTERS = 1800
_MESSAGES_PER_TICK = 3
_LATE = timedelta(minutes=5)


def title(home: Home, chosen: ActiveProfile | None = None) -> str:
    mode = f" ({chosen.profile.mode})" if chosen else ""
    return plain_text(f"Cortex {home.folder.name}{mode}")


def notify(
    home: Home,
    tick: str,
    chosen: ActiveProfile | None,
    error: Exception | None,
    first_seq: int,
) -> list[str]:
    """Send what is due, and return warnings. A new or damaged outbox starts at `first_seq`, where this tick began."""
    found = home.credentials.find("notify")
    urls, now = split_urls(found.values[0] if found else ""), home.clock.now()
    failure = failure_notice(tick, error, now) if error else None
    profile = chosen.profile if chosen else Profile()
    try:
        with home.store.exclusive("notify", overtake=True):
            file = OutboxFile(home.store)
            outbox = file.outbox
            if outbox.cursor is None:
                outbox.cursor = first_seq
            # Read the log before the book, or a proposal that another tick has just made would look closed.
            events = unseen_events(home.store.log, outbox, now)
            book = stored_book(home, chosen)
            builder = NoticeBuilder(home, profile, book, outbox, now)
            problems = problems_of(home, chosen, book) if chosen and book and tick == "manage" else []
            _collect(builder, events, tick, failure, problems, urls)
            warnings = _send_due(builder, urls, title(home, chosen)) if file.save() else []
            file.save()
            return warnings
    except Busy:
        return []
    except OSError as fault:
        warning = f"notifications are held up: {fault.filename or home.state}: {fault.strerror}"
        if "faults" in profile.notify.events:
            message = Message(title(home, chosen), failure.text if failure else plain_text(warning))
            send_unrecorded(home, tick, urls, message, now, minutes(profile.notify.repeat_minutes))
        return [warning]


def _collect(
    builder: NoticeBuilder,
    events: list[TimedEvent],
    tick: str,
    failure: Notice | None,
    problems: list[Problem],
    urls: list[str],
) -> None:
    notices = [failure] if failure and builder.may_report(failure.key) else []
    notices += [
        *builder.unprotected(problems),
        *builder.from_log(events),
        *builder.stops(),
        *(builder.summary() if tick == "manage" else ()),
    ]
    wanted = [each for each in notices if each.kind in builder.profile.notify.events]
    for notice in wanted:
        notice.owed = [url_hash(url) for url in urls]
    if builder.book is not None:
        still_open = {None, *builder.pending()}
        builder.outbox.notices = [each for each in builder.outbox.notices if each.proposal_id in still_open]
    builder.outbox.add(wanted, builder.now)


def _send_due(builder: NoticeBuilder, urls: list[str], heading: str) -> list[str]:
    outbox, now = builder.outbox, builder.now
    ready = [each for each in outbox.notices if each.proposal_id is None or builder.book is not None]
    ready.sort(key=lambda each: not each.urgent)
    due = {
        url: batches
        for url, name in zip(urls, map(url_hash, urls), strict=True)
        if not outbox.is_backing_off(name, now) and (batches := _batches([each for each in ready if name in each.owed]))
    }
    if not due:
        return []
    deliveries = send({url: [Message(heading, _body(each, now)) for each in batches] for url, batches in due.items()})
    warnings = []
    for url, delivery in deliveries.items():
        _mark_sent(outbox, url_hash(url), due[url][: delivery.sent])
        if delivery.fault:
            outbox.back_off(url_hash(url), now)
            warnings.append(f"notification URL {urls.index(url) + 1} {delivery.fault}; a later tick will try again")
    return warnings


def _mark_sent(outbox: Outbox, name: str, sent: list[list[Notice]]) -> None:
    for batch in sent:
        outbox.retries.pop(name, None)
        for notice in batch:
            notice.owed.remove(name)
    outbox.notices = [each for each in outbox.notices if each.owed]


def _batches(notices: list[Notice]) -> list[list[Notice]]:
    batches: list[list[Notice]] = []
    room = 0
    for notice in notices:
        size = len(notice.text) + len("0000-00-00 00:00:00 EST: \n\n")
        if size > room:
            batches.append([])
            room = _MESSAGE_CHARACTERS
        batches[-1].append(notice)
        room -= size
    return batches[:_MESSAGES_PER_TICK]


def _body(notices: list[Notice], now: datetime) -> str:
    return "\n\n".join(
        f"{wall_clock(each.at)}: {each.text}" if now - each.at > _LATE else each.text for each in notices
    )


def start_from_now(home: Home) -> None:
    """Skip past events and clear the retry delays. Called when new URLs are saved."""
    with suppress(CortexError, OSError), home.store.exclusive("notify"):
        file = OutboxFile(home.store)
        file.outbox.cursor, file.outbox.retries = home.store.log.last_seq(), {}
        file.save()
