"""The `shadowalpha-predictions` source: single analysts' calls, with their track records."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from cortex_cli.adapters.shadowalpha.cache import ReplyCache
from cortex_cli.adapters.shadowalpha.rows import (
    Fields,
    FieldsRow,
    Float,
    PositiveFloat,
    ShortText,
    SignalRow,
    read_rows,
    read_time,
    rule_field,
)
from cortex_cli.adapters.shadowalpha.transport import PAGE, Transport, listed, missing
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.engine.admission import fresh_since
from cortex_cli.engine.ports import BadRow, Poll, Store
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PredictionsSource


class Prediction(SignalRow):
    channel_handle: ShortText | None = rule_field("analystHandle")
    specificity_tier: Float | None = rule_field("specificityTier")
    target_price: PositiveFloat | None = rule_field("targetPrice")
    entry_price: PositiveFloat | None = rule_field("entryPrice")
    direction: ShortText = ""
    confidence: Float | None = None
    post_timestamp: object = None


class AnalystRecord(FieldsRow):
    rating_score: Float | None = rule_field("analystRatingScore")
    blended_win_rate: Float | None = rule_field("analystBlendedWinRate")


class PredictionsFeed:
    def __init__(self, settings: PredictionsSource, transport: Transport, store: Store, profile: Profile) -> None:
        self.name, self._settings, self._transport, self._profile = settings.label, settings, transport, profile
        self._cache = ReplyCache(store, settings, settings.stats_refresh_minutes)
        cards = [card for card in profile.entry.rules if card.source in (None, self.name)]
        record = {field.serialization_alias for field in AnalystRecord.model_fields.values()}
        self._needs_record = bool(cards) and all(
            any(each.field in record for each in card.constraints) for card in cards
        )

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        since = now.date() - timedelta(days=self._settings.lookback_days)
        query = {"date_from": since.isoformat(), "sort_by": "date_desc", "limit": PAGE}
        listing = listed("search_predictions", self._transport.call("search_predictions", query), "predictions")
        rows = read_rows(f"{self.name}: predictions", listing, lambda row: self._signals(Prediction.read(row), now))
        failures = self._join_records(rows, now) if self._settings.join_analyst_stats else []
        return Poll({"predictions": rows}, failures=failures)

    def _signals(self, row: Prediction, now: datetime) -> list[Signal]:
        symbol, direction = row.stock(), row.direction.lower()
        if not symbol or direction not in ("bullish", "bearish"):
            return []
        fields = row.rule_fields() | {"hasTargetPrice": row.target_price is not None}
        confidence = None if row.confidence is None else min(1.0, max(0.0, row.confidence))
        at, strength = min(read_time(row.post_timestamp) or now, now), 0.5 if confidence is None else confidence
        key = row.required_id()
        return [Signal(key, self.name, symbol, Direction(direction), at, "prediction", strength, confidence, fields)]

    def _join_records(self, rows: list[Signal | BadRow], now: datetime) -> list[str]:
        """Add each analyst's record to their fresh signals, and return the lookups that failed.

        A signal is judged only once, so if every card needs the record, one without it waits for the next poll.
        """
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
        return AnalystRecord.read(analyst).rule_fields()
