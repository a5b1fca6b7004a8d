"""Sectors and earnings dates from Robinhood, each read once a day."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta

from cortex_cli.adapters.common.daily import DayCache, Pace
from cortex_cli.adapters.common.side_by_side import batches
from cortex_cli.adapters.robinhood.api import RobinhoodApi, rows_in
from cortex_cli.adapters.robinhood.replies import EarningsResult, FundamentalsResult
from cortex_cli.domain.fields import SECTOR

SECTOR_BATCH = 10
CALENDAR_DAYS = 30
CALENDAR_CALLS = 4
"""Together they reach past a quarter, so that a company which has just reported has its next date."""


class RobinhoodCompanies:
    def __init__(self, api: RobinhoodApi, cache: DayCache, pace: Pace, today: date) -> None:
        self._api, self._cache, self._pace, self._today = api, cache, pace, today

    def values(self, symbols: Collection[str], name: str) -> Mapping[str, str | int]:
        """`sector` or `daysToEarnings`. A symbol that Robinhood has none for is left out."""
        known = self._sectors(symbols) if name == SECTOR else self._days_to_earnings()
        return {symbol: known[symbol] for symbol in symbols if known.get(symbol, "") != ""}

    def _sectors(self, symbols: Collection[str]) -> Mapping[str, str | int]:
        known: dict[str, str] = kept if isinstance(kept := self._cache.get("sectors"), dict) else {}
        missing = [symbol for symbol in symbols if symbol not in known]
        for number, batch in enumerate(batches(missing, SECTOR_BATCH)):
            self._pace.wait(f"the sectors of {len(missing) - number * SECTOR_BATCH} symbol(s)")
            rows, _ = self._api.results("get_equity_fundamentals", batch, {})
            known |= dict.fromkeys(batch, "") | {row.symbol: row.sector for row in FundamentalsResult.readable(rows)}
            self._cache.put("sectors", known)
        return known

    def _days_to_earnings(self) -> Mapping[str, str | int]:
        """From the whole market's calendar, which takes a few calls where asking by symbol would take one each."""
        if isinstance(kept := self._cache.get("earnings"), dict):
            return kept
        known: dict[str, int] = {}
        for number in range(CALENDAR_CALLS):
            self._pace.wait("the earnings dates")
            start = self._today + timedelta(days=number * CALENDAR_DAYS)
            data = self._api.read("get_earnings_calendar", {"start_date": str(start), "days": CALENDAR_DAYS + 1})
            for row in EarningsResult.readable(rows_in(data, "results")):
                if (days := (row.day - self._today).days) >= 0:
                    known[row.symbol] = min(days, known.get(row.symbol, days))
        self._cache.put("earnings", known)
        return known
