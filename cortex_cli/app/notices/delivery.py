"""Filling the outbox and emptying it, under a lock that no trading work waits for."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from cortex_cli.adapters.notify.plain import plain_text
from cortex_cli.adapters.notify.sender import Message, send, split_urls
from cortex_cli.app.home import Home
from cortex_cli.app.notices.news import Dated, News, failure_notice, unseen_events
from cortex_cli.app.notices.outbox import Notice, Outbox, address, load, save
from cortex_cli.app.settings import ActiveProfile
from cortex_cli.domain.book import Book
from cortex_cli.domain.errors import Busy, CortexError
from cortex_cli.domain.times import wall_clock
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
    read_book: Callable[[], Book | None],
    error: Exception | None,
    first_seq: int,
) -> list[str]:
    """Returns warnings. An outbox that is new or damaged starts after `first_seq`, where this tick began."""
    found = home.credentials.find("notify")
    urls, now = split_urls(found.values[0] if found else ""), home.clock.now()
    failure = failure_notice(tick, error, now) if error else None
    try:
        with home.store.exclusive("notify"):
            outbox = load(home.store)
            if outbox.cursor is None:
                outbox.cursor = first_seq
            # The log first: a book older than it would make another tick's new proposal look closed.
            events = unseen_events(home.store.log, outbox, now)
            news = News(home, chosen.profile if chosen else Profile(), read_book(), outbox, now)
            _collect(news, events, tick, failure, urls)
            save(home.store, outbox)
            warnings = _send_due(news, urls, title(home, chosen))
            save(home.store, outbox)
            return warnings
    except Busy:
        return []
    except OSError as fault:
        # With nowhere to note what has been said, only the clock can keep a failure from being told every minute.
        if failure and now.minute == 0:
            send({url: [Message(title(home, chosen), failure.text)] for url in urls})
        return [f"notifications are held up: {fault.filename or home.state}: {fault.strerror}"]


def _collect(news: News, events: list[Dated], tick: str, failure: Notice | None, urls: list[str]) -> None:
    notices = [failure] if failure and news.is_fresh(failure.key) else []
    notices += [*news.from_log(events), *news.stops(), *(news.summary() if tick == "manage" else ())]
    wanted = [each for each in notices if each.kind in news.profile.notify.events]
    for notice in wanted:
        notice.owed = [address(url) for url in urls]
    if news.book is not None:
        still_open = {None, *news.pending()}
        news.outbox.notices = [each for each in news.outbox.notices if each.proposal_id in still_open]
    news.outbox.add(wanted, news.now)


def _send_due(news: News, urls: list[str], heading: str) -> list[str]:
    outbox, now = news.outbox, news.now
    ready = [each for each in outbox.notices if each.proposal_id is None or news.book is not None]
    ready.sort(key=lambda each: not each.urgent)
    due = {
        url: batches
        for url, name in zip(urls, map(address, urls), strict=True)
        if not outbox.is_resting(name, now) and (batches := _batches([each for each in ready if name in each.owed]))
    }
    if not due:
        return []
    deliveries = send({url: [Message(heading, _body(each, now)) for each in batches] for url, batches in due.items()})
    warnings = []
    for url, delivery in deliveries.items():
        _settle(outbox, address(url), due[url][: delivery.sent])
        if delivery.fault:
            outbox.back_off(address(url), now)
            warnings.append(f"notification URL {urls.index(url) + 1} {delivery.fault}; a later tick will try again")
    return warnings


def _settle(outbox: Outbox, name: str, sent: list[list[Notice]]) -> None:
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
    """For new URLs: what happened before is not theirs to hear, and no earlier failure counts against them."""
    with suppress(CortexError, OSError), home.store.exclusive("notify"):
        outbox = load(home.store)
        outbox.cursor, outbox.retries = home.store.log.last_seq(), {}
        save(home.store, outbox)
