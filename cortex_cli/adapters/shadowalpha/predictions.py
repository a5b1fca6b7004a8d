"""The `shadowalpha-predictions` source: single analysts' calls, with their track records."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from cortex_cli.adapters.shadowalpha.cache import Cache
from cortex_cli.adapters.shadowalpha.rows import read_rows, row_id, stock
from cortex_cli.adapters.shadowalpha.transport import PAGE, Reply, Transport
from cortex_cli.adapters.shadowalpha.values import (
    FieldMap,
    Fields,
    fraction,
    listed,
    missing,
    moment,
    number,
    pick,
    positive,
    text,
)
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.engine.admission import fresh_since
from cortex_cli.engine.ports import BadRow, Poll, Store
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PredictionsSource

_FIELDS: FieldMap = {
    "analystHandle": ("channel_handle", text),
    "specificityTier": ("specificity_tier", number),
    "targetPrice": ("target_price", positive),
    "entryPrice": ("entry_price", positive),
}
_RECORD: FieldMap = {
    "analystRatingScore": ("rating_score", number),
    "analystBlendedWinRate": ("blended_win_rate", number),
}


class PredictionsFeed:
    def __init__(self, settings: PredictionsSource, transport: Transport, store: Store, profile: Profile) -> None:
        self.name, self._settings, self._transport, self._profile = settings.label, settings, transport, profile
        self._cache = Cache(store, settings, settings.stats_refresh_minutes)
        cards = [card for card in profile.entry.rules if card.source in (None, self.name)]
        self._needs_record = bool(cards) and all(
            any(each.field in _RECORD for each in card.constraints) for card in cards
        )

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        since = now.date() - timedelta(days=self._settings.lookback_days)
        query = {"date_from": since.isoformat(), "sort_by": "date_desc", "limit": PAGE}
        listing = listed("search_predictions", self._transport.call("search_predictions", query), "predictions")
        rows = read_rows(f"{self.name}: predictions", listing, lambda row: self._signals(row, now))
        failures = self._join_records(rows, now) if self._settings.join_analyst_stats else []
        return Poll({"predictions": rows}, failures=failures)

    def _signals(self, row: Reply, now: datetime) -> list[Signal]:
        symbol, direction = stock(row), (text(row.get("direction")) or "").lower()
        if not symbol or direction not in ("bullish", "bearish"):
            return []
        fields, confidence = pick(row, _FIELDS), fraction(row.get("confidence"))
        fields["hasTargetPrice"] = "targetPrice" in fields
        at, strength = min(moment(row.get("post_timestamp")) or now, now), 0.5 if confidence is None else confidence
        return [
            Signal(row_id(row), self.name, symbol, Direction(direction), at, "prediction", strength, confidence, fields)
        ]

    def _join_records(self, rows: list[Signal | BadRow], now: datetime) -> list[str]:
        """A signal arrives only once, so one that no card could match without its record waits for the next poll."""
        cutoff = fresh_since(self._profile, now)
        fresh = [
            (row, str(row.fields["analystHandle"]))
            for row in rows
            if isinstance(row, Signal) and row.timestamp >= cutoff and "analystHandle" in row.fields
        ]
        records = self._cache.look_up("analyst", (handle for _, handle in fresh), self._record, now)
        for signal, handle in fresh:
            if not isinstance(record := records[handle], ServiceError):
                signal.fields |= record
            elif self._needs_record and signal.direction is Direction.BULLISH:
                rows.remove(signal)
        return list(dict.fromkeys(each.message for each in records.values() if isinstance(each, ServiceError)))

    def _record(self, handle: str) -> Fields:
        analyst = self._transport.call("get_analyst", {"handle": handle}).get("analyst")
        if not isinstance(analyst, dict):
            raise missing("get_analyst", "analyst")
        return pick(analyst, _RECORD)
