"""What was said about a symbol lately: in the news, and by your own sources."""

import re
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from cortex_cli.adapters.alpaca.api import AlpacaApi
from cortex_cli.adapters.alpaca.news import articles
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.times import parse_time, rfc3339
from cortex_cli.research.job import Request

NEWS_SPAN = timedelta(days=14)
ARTICLES_MAX = 40
_COIN = re.compile(r"([A-Z0-9]{2,10}?)(?:[-/]?USD)?")
SIGNALS_SPAN = timedelta(days=30)
SIGNALS_MAX = 50
FIELDS_MAX = 12
TEXT_MAX = 300
_SHOWN = ("source", "type", "direction", "strength", "confidence")


def headlines(api: AlpacaApi, request: Request, cutoff: datetime) -> list[dict[str, str]]:
    coin = _COIN.fullmatch(request.symbol) if request.asset_type == "crypto" else None
    symbol = f"{coin[1]}USD" if coin else request.us_stock
    if symbol is None:
        raise ServiceError("it covers only US stocks and coins")
    return [
        {
            "at": rfc3339(article.created_at),
            "headline": article.headline[:300],
            "summary": article.summary[:1000],
            "source": article.source[:60],
        }
        for article in articles(api, symbol, cutoff - NEWS_SPAN, cutoff, ARTICLES_MAX)
    ]


def received(
    events: Iterable[dict[str, Any]], symbol: str, cutoff: datetime, ignored: Collection[str]
) -> list[dict[str, Any]]:
    """The signals received in the 30 days to `cutoff`. Their own timestamps are ignored, as a source can set any."""
    found: deque[dict[str, Any]] = deque(maxlen=SIGNALS_MAX)
    for event in events:
        data = event["data"]
        if data.get("symbol") != symbol or data.get("source") in ignored:
            continue
        with suppress(ValueError):
            if cutoff - SIGNALS_SPAN <= parse_time(str(event["ts"])) <= cutoff:
                fields = islice((data.get("fields") or {}).items(), FIELDS_MAX)
                shown = {name: _short(data.get(name)) for name in _SHOWN}
                found.append(shown | {"receivedAt": event["ts"], "fields": {_short(k): _short(v) for k, v in fields}})
    return list(found)


def _short(value: object) -> object:
    return value[:TEXT_MAX] if isinstance(value, str) else value
