"""ShadowAlpha's replies, cached on disk because each tick is a new process and calls are rate limited."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.adapters.shadowalpha.rows import Fields
from cortex_cli.adapters.shadowalpha.transport import ask_each
from cortex_cli.domain.errors import ServiceError
from cortex_cli.engine.ports import Document, Store
from cortex_cli.profile.schema import ShadowAlphaEnrichment
from cortex_cli.profile.sources import ShadowAlphaFeed


@dataclass(slots=True)
class CachedReply:
    at: datetime
    until: datetime
    values: dict[str, Fields]


@dataclass(slots=True)
class CachedReplies:
    kept: dict[str, CachedReply] = field(default_factory=dict)


REPLIES = Document("shadowalpha-cache", CachedReplies, cache=True)


class ReplyCache:
    """Caches live replies only, so an edited fixture shows at once and its values are never used as live ones."""

    def __init__(self, store: Store, settings: ShadowAlphaFeed | ShadowAlphaEnrichment, minutes: Decimal) -> None:
        self._store, self._url, self._life = store, settings.url, timedelta(minutes=float(minutes))
        self._on = settings.transport == "live" and minutes > 0

    def get(self, kind: str, now: datetime) -> dict[str, dict[str, Fields]]:
        """The fresh answers of one kind, by subject."""
        prefix = f"{self._url} {kind} "
        kept = self._store.read(REPLIES).kept if self._on else {}
        return {
            key.removeprefix(prefix): each.values
            for key, each in kept.items()
            if key.startswith(prefix) and each.at <= now < each.at + self._life
        }

    def put(self, kind: str, answers: dict[str, dict[str, Fields]], now: datetime) -> None:
        if self._on and answers:
            with self._store.transaction() as transaction:
                stored = transaction.edit(REPLIES)
                stored.kept = {key: each for key, each in stored.kept.items() if now < each.until} | {
                    f"{self._url} {kind} {subject}": CachedReply(now, now + self._life, values)
                    for subject, values in answers.items()
                }

    def look_up(
        self, kind: str, subjects: Iterable[str], fetch: Callable[[str], Fields], now: datetime
    ) -> dict[str, Fields | ServiceError]:
        """Each subject's fields or error. Errors are not cached."""
        known, wanted = self.get(kind, now), list(subjects)
        fetched = ask_each((subject for subject in wanted if subject not in known), fetch)
        self.put(kind, {subject: {subject: each} for subject, each in fetched.items() if isinstance(each, dict)}, now)
        return {each: known[each].get(each, {}) if each in known else fetched[each] for each in wanted}
