"""`conviction.*` and `predictions.*`: what ShadowAlpha knows of one symbol."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import BeforeValidator

from cortex_cli.adapters.common.rows import ServiceRow
from cortex_cli.adapters.shadowalpha.cache import ReplyCache
from cortex_cli.adapters.shadowalpha.rows import Fields, FieldsRow, Float, ShortText, rule_field
from cortex_cli.adapters.shadowalpha.transport import PAGE, Transport, listed, missing
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.signals import Scalar
from cortex_cli.engine.ports import Clock, Store
from cortex_cli.profile.schema import ShadowAlphaEnrichment
from cortex_cli.strategy.cards import Unavailable

ListLength = Annotated[int, BeforeValidator(lambda value: len(value) if isinstance(value, list) else None)]


class Conviction(FieldsRow):
    analyzed: bool | None = None
    bull_case: ListLength | None = rule_field("conviction.bullPoints")
    bear_case: ListLength | None = rule_field("conviction.bearPoints")
    consensus_count: Float | None = rule_field("conviction.consensusCount")
    avg_shadow_score: Float | None = rule_field("conviction.avgShadowScore")
    avg_confidence: Float | None = rule_field("conviction.avgConfidence")
    buy_zone_active: bool | None = rule_field("conviction.buyZoneActive")


class SymbolPrediction(ServiceRow):
    direction: ShortText = ""
    confidence: Float | None = None
    pnl_pct: Float | None = None


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return round(sum(present) / len(present), 2) if present else None


class ShadowAlphaFields:
    def __init__(self, transport: Transport, store: Store, clock: Clock, settings: ShadowAlphaEnrichment) -> None:
        self._transport, self._clock, self._days = transport, clock, settings.days_back
        self._cache = ReplyCache(store, settings, settings.cache_minutes)

    def fields(self, symbols: Collection[str], names: Collection[str]) -> dict[str, dict[str, Scalar | Unavailable]]:
        found: dict[str, dict[str, Scalar | Unavailable]] = {symbol: {} for symbol in symbols}
        groups = (
            ("conviction.", "conviction", self._conviction),
            ("predictions.", f"predictions-{self._days}", self._predictions),
        )
        for prefix, kind, fetch in groups:
            if wanted := [name for name in names if name.startswith(prefix)]:
                for symbol, values in self._cache.look_up(kind, symbols, fetch, self._clock.now()).items():
                    if isinstance(values, ServiceError):
                        found[symbol] |= dict.fromkeys(wanted, Unavailable(values.message, failed=True))
                    else:
                        absent = Unavailable(f"ShadowAlpha has none for {symbol}")
                        found[symbol] |= {name: values.get(name, absent) for name in wanted}
        return found

    def _conviction(self, symbol: str) -> Fields:
        reply = Conviction.read(self._transport.call("get_conviction", {"symbol": symbol}))
        if reply.analyzed is None:
            raise missing("get_conviction", "analyzed")
        return reply.rule_fields() if reply.analyzed else {}

    def _predictions(self, symbol: str) -> Fields:
        tool = "get_symbol_predictions"
        reply = self._transport.call(tool, {"symbol": symbol, "days_back": self._days, "limit": PAGE})
        rows = list(SymbolPrediction.readable(listed(tool, reply, "predictions")))
        values = {
            "count": len(rows),
            "bullishPct": _mean(100 * (row.direction.lower() == "bullish") for row in rows),
            "avgConfidence": _mean(row.confidence for row in rows),
            "avgLivePnlPct": _mean(row.pnl_pct for row in rows),
        }
        return {f"predictions.{name}": value for name, value in values.items() if value is not None}
