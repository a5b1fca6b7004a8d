"""Collects a run's evidence. This part has the data credentials, so that the analysis itself needs none."""

from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial
from pathlib import Path

from cortex_cli.app.home import Home
from cortex_cli.app.market import Market
from cortex_cli.domain.calendar import DAY, NEW_YORK, trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.events import Event
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import ShadowAlphaFeed
from cortex_cli.research.evidence.edgar import reported
from cortex_cli.research.evidence.prices import BARS_READ, bars_from_files, describe_bars
from cortex_cli.research.evidence.recent import headlines, received
from cortex_cli.research.evidence.record import Evidence
from cortex_cli.research.evidence.supplied import supplied
from cortex_cli.research.job import Analyst, Request


def gather(home: Home, profile: Profile, request: Request, folder: Path) -> None:
    """Writes `data/ANALYST.json` for each analyst. A source that fails is noted there, and stops nothing."""
    if profile.research.backend == "tradingagents":
        Evidence(notes=["TradingAgents fetches its own data; calls.jsonl has what its models saw"]).save(folder, "all")
        return
    market, now = Market(home, profile, home.store), home.clock.now()
    cutoff = min(now, datetime.combine(request.date, time(23, 59, 59), NEW_YORK))
    with market.resources:
        sources = _Sources(home, profile, market, request, trading_date(now), cutoff)
        for analyst in request.analysts:
            sources.evidence(analyst).save(folder, analyst)


@dataclass(frozen=True)
class _Sources:
    home: Home
    profile: Profile
    market: Market
    request: Request
    today: date
    cutoff: datetime

    def evidence(self, analyst: Analyst) -> Evidence:
        evidence = Evidence()
        if analyst == "market":
            provider = self.profile.enrichment.ta.provider
            if provider not in ("fixture", "file"):
                evidence.add(f"{provider} prices", partial(self._provider_bars, provider))
            if not evidence.sources:
                evidence.add("price files", self._file_bars)
        elif analyst == "social":
            evidence.add("signals", self._signals)
        elif analyst == "news":
            evidence.add("Alpaca news", lambda: headlines(self.market.alpaca, self.request, self.cutoff))
        else:
            evidence.add("EDGAR", lambda: reported(self.profile.research.edgar, self._stock(), self.request.date))
        root = self.home.path(self.profile.research.data_dir)
        evidence.add("files", lambda: supplied(root, self.request, analyst, self.today, evidence.notes))
        return evidence

    def _stock(self) -> str:
        if symbol := self.request.us_stock:
            return symbol
        raise ServiceError("only US stocks are covered")

    def _provider_bars(self, provider: str) -> object:
        """Today's bar may be unfinished, so it is left out."""
        symbol, before = self._stock(), min(self.request.date + DAY, self.today)
        bars = self.market.remote_history(provider).bars([symbol], BARS_READ, before).get(symbol, [])
        return describe_bars(bars, self.request.date)

    def _file_bars(self) -> object:
        paths, day = self.profile.paths, self.request.date
        bars = bars_from_files(self.home.path(paths.prices_dir), paths.prices_date_order, self.request, day + DAY)
        return describe_bars(bars, day)

    def _signals(self) -> object:
        """The signals received, except from fixtures, watchlists and earlier research, which are not evidence."""
        ignored = [
            source.label
            for source in self.profile.sources
            if source.type in ("research", "watchlist")
            or (isinstance(source, ShadowAlphaFeed) and source.transport == "fixture")
        ]
        return received(self.home.store.events(Event.SIGNAL_RECEIVED), self._stock(), self.cutoff, ignored)
