"""Recent headlines."""

import re
from datetime import datetime, timedelta

from cortex_cli.adapters.alpaca.api import AlpacaApi
from cortex_cli.adapters.alpaca.news import articles
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.times import rfc3339
from cortex_cli.research.evidence.record import us_stock
from cortex_cli.research.job import Request

SPAN = timedelta(days=14)
ARTICLES_MAX = 40
_COIN = re.compile(r"([A-Z0-9]{2,10}?)(?:[-/]?USD)?")


def headlines(api: AlpacaApi, request: Request, cutoff: datetime) -> list[dict[str, str]]:
    coin = _COIN.fullmatch(request.symbol) if request.asset_type == "crypto" else None
    symbol = f"{coin[1]}USD" if coin else us_stock(request)
    if symbol is None:
        raise ServiceError("it covers only US stocks and coins")
    return [
        {
            "at": rfc3339(article.created_at),
            "headline": article.headline[:300],
            "summary": article.summary[:1000],
            "source": article.source[:60],
        }
        for article in articles(api, symbol, cutoff - SPAN, cutoff, ARTICLES_MAX)
    ]
