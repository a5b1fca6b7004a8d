"""Headlines from Alpaca's news feed."""

from datetime import datetime
from itertools import islice
from typing import NamedTuple

from cortex_cli.adapters.alpaca.api import AlpacaApi, Params, unreadable
from cortex_cli.adapters.common.loose import member, moment, text
from cortex_cli.domain.times import rfc3339

PAGES_MAX = 4


class Article(NamedTuple):
    created_at: datetime
    headline: str
    summary: str
    source: str


def articles(api: AlpacaApi, symbol: str, start: datetime, end: datetime, count: int) -> list[Article]:
    """Newest first. Only an article's latest text is served, so one that was edited after `end` is left out."""
    params: Params = {"symbols": symbol, "start": rfc3339(start), "end": rfc3339(end), "sort": "desc", "limit": 50}
    found: dict[str, Article] = {}
    for page in islice(api.data_pages("/v1beta1/news", params), PAGES_MAX):
        if not isinstance(page.get("news"), list):
            raise unreadable("a page of news")
        for row in page["news"]:
            created, updated, headline = moment(row, "created_at"), moment(row, "updated_at"), text(row, "headline")
            if created and updated and headline and start <= created and max(created, updated) <= end:
                article = Article(created, headline, text(row, "summary") or "", text(row, "source") or "")
                found.setdefault(str(member(row, "id") or headline), article)
        if len(found) >= count:
            break
    return sorted(found.values(), reverse=True)[:count]
