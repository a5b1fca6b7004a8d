"""Reported figures from SEC EDGAR's company facts."""

from collections.abc import Collection
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cortex_cli.adapters.common.net.web import BadReply, Web
from cortex_cli.adapters.common.rows import Number, ServiceRow
from cortex_cli.domain.errors import ServiceError

DEADLINE_SECONDS = 30.0
REPLY_BYTES_MAX = 64 << 20
IsoDate = Annotated[date, BeforeValidator(lambda day: date.fromisoformat(str(day)))]


class Fact(ServiceRow):
    """One reported figure, for the period from `start` to `end`. A balance has no `start`."""

    concept: str
    unit: str
    start: IsoDate | None
    end: IsoDate
    value: Number = Field(alias="val")
    form: str = ""
    filed: IsoDate


class EdgarApi:
    """The SEC refuses requests whose User-Agent names no contact."""

    def __init__(self, user_agent: str, tickers_url: str, facts_url: str) -> None:
        self._headers, self._tickers_url, self._facts_url = {"User-Agent": user_agent.strip()}, tickers_url, facts_url
        self._web = Web(deadline_seconds=DEADLINE_SECONDS, bytes_max=REPLY_BYTES_MAX)

    def close(self) -> None:
        self._web.close()

    def facts(self, symbol: str, concepts: Collection[str]) -> tuple[str, list[Fact]]:
        """The company's name, and every filing's value for each of the concepts."""
        body = self._get(f"{self._facts_url.rstrip('/')}/CIK{self._cik(symbol):010d}.json")
        try:
            found = [
                {"start": None, **row, "concept": concept, "unit": unit}
                for taxonomy in body["facts"].values()
                for concept in concepts
                if concept in taxonomy
                for unit, rows in taxonomy[concept]["units"].items()
                for row in rows
                if isinstance(row, dict)
            ]
        except (KeyError, TypeError, AttributeError):
            raise BadReply("EDGAR sent company facts that cannot be read") from None
        return str(body.get("entityName") or ""), list(Fact.readable(found))

    def _cik(self, symbol: str) -> int:
        ticker = symbol.replace(".", "-")
        for row in self._get(self._tickers_url).values():
            if isinstance(row, dict) and row.get("ticker") == ticker and isinstance(cik := row.get("cik_str"), int):
                return cik
        raise ServiceError(f"EDGAR lists no company with the ticker {ticker}")

    def _get(self, url: str) -> dict[str, Any]:
        reply = self._web.request("GET", url, headers=self._headers)
        if not reply.ok:
            hint = "; research.edgar.userAgent must give a name and an email address" if reply.status == 403 else ""
            raise ServiceError(f"EDGAR answered HTTP {reply.status}{hint}")
        if not isinstance(body := reply.json(), dict):
            raise BadReply("EDGAR sent a reply that cannot be read")
        return body
