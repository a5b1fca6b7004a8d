"""The `shadowalpha` source: stock ideas, and the buzz around them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from cortex_cli.adapters.shadowalpha.rows import read_rows, stock
from cortex_cli.adapters.shadowalpha.transport import Reply, Transport
from cortex_cli.adapters.shadowalpha.values import FieldMap, flag, fraction, listed, moment, number, pick, text
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import rfc3339
from cortex_cli.engine.ports import Poll
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import IdeasSource

_BUZZ_FROM, _FULL_BUZZ = 6, 20
_FIELDS: FieldMap = {
    "opp": ("opp", number),
    "buzz": ("buzz", number),
    "sector": ("sector", text),
    "spikeRatio": ("spike_ratio", number),
    "bullishCount": ("bullish_count", number),
    "bearishCount": ("bearish_count", number),
    "avgConfidence": ("avg_confidence", number),
    "analystRating": ("avg_analyst_rating", number),
    "recent3dSources": ("recent_3d_sources", number),
    "dayPct": ("day_pct", number),
    "buyZone": ("buy_zone_active", flag),
    "isNewEntrant": ("is_new_entrant", flag),
}


def _direction(lean: float) -> Direction:
    return Direction.BULLISH if lean > 0 else Direction.BEARISH


class IdeasFeed:
    def __init__(self, settings: IdeasSource, transport: Transport, profile: Profile) -> None:
        self.name, self._floor = settings.label, float(settings.min_strength)
        self._transport, self._bucket_seconds = transport, float(profile.dedupe_window_minutes) * 60

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        rows = listed("get_stock_ideas", self._transport.call("get_stock_ideas", {}), "ideas")
        return Poll({"ideas": read_rows(f"{self.name}: ideas", rows, lambda row: self._signals(row, now))})

    def _signals(self, row: Reply, now: datetime) -> list[Signal]:
        symbol, opp = stock(row), number(row.get("opp"))
        if opp is None and row.get("opp", "") is not None:
            raise ValueError("its `opp` is missing or is not a number")
        if not symbol or not opp:
            return []
        fields, stamp = pick(row, _FIELDS), moment(row.get("most_recent") or row.get("timestamp"))
        version = rfc3339(stamp) if stamp else f"bucket {now.timestamp() // self._bucket_seconds:.0f}"
        confidence = fraction(row.get("avg_confidence"))
        if confidence is None:
            confidence = 0.9 if fields.get("buyZone") else 0.6
        made: list[tuple[str, Direction, float, float | None]] = [
            ("consensus", _direction(opp), abs(opp) / 100, confidence)
        ]
        if (spike := number(row.get("spike_ratio")) or 0) >= _BUZZ_FROM:
            lead = (number(row.get("bullish_count")) or 0) - (number(row.get("bearish_count")) or 0)
            made.append(("buzz", _direction(lead or opp), spike / _FULL_BUZZ, None))
        at = min(stamp or now, now)
        return [
            Signal(f"{symbol}:{kind}:{version}", self.name, symbol, way, at, kind, min(1.0, size), sure, dict(fields))
            for kind, way, size, sure in made
            if size >= self._floor
        ]
