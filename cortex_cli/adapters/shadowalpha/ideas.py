"""The `shadowalpha` source: stock ideas, and the buzz around them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import AliasPath, Field

from cortex_cli.adapters.shadowalpha.rows import Float, ShortText, SignalRow, read_rows, read_time, rule_field
from cortex_cli.adapters.shadowalpha.transport import Transport, listed
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import rfc3339
from cortex_cli.engine.ports import Poll
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import IdeasSource

_BUZZ_FROM, _FULL_BUZZ = 6, 20


class Idea(SignalRow):
    opp: Float | None = rule_field("opp")
    opp_as_sent: object = Field("", validation_alias=AliasPath("opp"))
    buzz: Float | None = rule_field("buzz")
    sector: ShortText | None = rule_field("sector")
    spike_ratio: Float | None = rule_field("spikeRatio")
    bullish_count: Float | None = rule_field("bullishCount")
    bearish_count: Float | None = rule_field("bearishCount")
    avg_confidence: Float | None = rule_field("avgConfidence")
    avg_analyst_rating: Float | None = rule_field("analystRating")
    recent_3d_sources: Float | None = rule_field("recent3dSources")
    day_pct: Float | None = rule_field("dayPct")
    buy_zone_active: bool | None = rule_field("buyZone")
    is_new_entrant: bool | None = rule_field("isNewEntrant")
    most_recent: object = None
    timestamp: object = None


def _direction(lean: float) -> Direction:
    return Direction.BULLISH if lean > 0 else Direction.BEARISH


class IdeasFeed:
    def __init__(self, settings: IdeasSource, transport: Transport, profile: Profile) -> None:
        self.name, self._floor = settings.label, float(settings.min_strength)
        self._transport, self._bucket_seconds = transport, float(profile.dedupe_window_minutes) * 60

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        rows = listed("get_stock_ideas", self._transport.call("get_stock_ideas", {}), "ideas")
        return Poll({"ideas": read_rows(f"{self.name}: ideas", rows, lambda row: self._signals(Idea.read(row), now))})

    def _signals(self, row: Idea, now: datetime) -> list[Signal]:
        symbol, opp = row.stock(), row.opp
        if opp is None and row.opp_as_sent is not None:
            raise ValueError("its `opp` is missing or is not a number")
        if not symbol or not opp:
            return []
        fields, stamp = row.rule_fields(), read_time(row.most_recent or row.timestamp)
        version = rfc3339(stamp) if stamp else f"bucket {now.timestamp() // self._bucket_seconds:.0f}"
        assumed = 0.9 if row.buy_zone_active else 0.6
        confidence = assumed if row.avg_confidence is None else min(1.0, max(0.0, row.avg_confidence))
        made: list[tuple[str, Direction, float, float | None]] = [
            ("consensus", _direction(opp), abs(opp) / 100, confidence)
        ]
        if (spike := row.spike_ratio or 0) >= _BUZZ_FROM:
            lead = (row.bullish_count or 0) - (row.bearish_count or 0)
            made.append(("buzz", _direction(lead or opp), spike / _FULL_BUZZ, None))
        at = min(stamp or now, now)
        return [
            Signal(f"{symbol}:{kind}:{version}", self.name, symbol, way, at, kind, min(1.0, size), sure, dict(fields))
            for kind, way, size, sure in made
            if size >= self._floor
        ]
