"""Headlines from Alpaca's news feed."""

from datetime import datetime
from itertools import islice

from cortex_cli.adapters.alpaca.api import AlpacaApi, Params, unreadable
from cortex_cli.adapters.common.rows import ServiceRow, Text, Time
from cortex_cli.domain.times import rfc3339

PAGES_MAX = 4


class Article(ServiceRow):
    id: object = None
    created_at: Time
    updated_at: Time
    headline: Text
    summary: str = ""
    source: str = ""


def articles(api: AlpacaApi, symbol: str, start: datetime, end: datetime, count: int) -> list[Article]:
    """Newest first. Only an article's latest text is served, so one that was edited after `end` is left out."""
    params: Params = {"symbols": symbol, "start": rfc3339(start), "end": rfc3339(end), "sort": "desc", "limit": 50}
    found: dict[str, Article] = {}
    for page in islice(api.data_pages("/v1beta1/news", params), PAGES_MAX):
        if not isinstance(page.get("news"), list):
            raise unreadable("a page of news")
        for article in Article.readable(page["news"]):
            if start <= article.created_at <= end and article.updated_at <= end:
                found.setdefault(str(article.id or article.headline), article)
        if len(found) >= count:
            break
    return sorted(found.values(), key=lambda each: (each.created_at, each.headline), reverse=True)[:count]
