"""`conviction.*` and `predictions.*`: what ShadowAlpha knows of one symbol."""

from collections.abc import Collection

from cortex_cli.adapters.shadowalpha.cache import Cache
from cortex_cli.adapters.shadowalpha.transport import PAGE, Transport
from cortex_cli.adapters.shadowalpha.values import FieldMap, Fields, flag, listed, mean, missing, number, pick, text
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.signals import Scalar
from cortex_cli.engine.ports import Clock, Store
from cortex_cli.profile.schema import ShadowAlphaEnrichment
from cortex_cli.strategy.cards import Unavailable


def _length(value: object) -> int | None:
    return len(value) if isinstance(value, list) else None


_CONVICTION: FieldMap = {
    "conviction.bullPoints": ("bull_case", _length),
    "conviction.bearPoints": ("bear_case", _length),
    "conviction.consensusCount": ("consensus_count", number),
    "conviction.avgShadowScore": ("avg_shadow_score", number),
    "conviction.avgConfidence": ("avg_confidence", number),
    "conviction.buyZoneActive": ("buy_zone_active", flag),
}


class ShadowAlphaFields:
    def __init__(self, transport: Transport, store: Store, clock: Clock, settings: ShadowAlphaEnrichment) -> None:
        self._transport, self._clock, self._days = transport, clock, settings.days_back
        self._cache = Cache(store, settings, settings.cache_minutes)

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
        reply = self._transport.call("get_conviction", {"symbol": symbol})
        if flag(reply.get("analyzed")) is None:
            raise missing("get_conviction", "analyzed")
        return pick(reply, _CONVICTION) if reply["analyzed"] else {}

    def _predictions(self, symbol: str) -> Fields:
        tool = "get_symbol_predictions"
        reply = self._transport.call(tool, {"symbol": symbol, "days_back": self._days, "limit": PAGE})
        rows = [row for row in listed(tool, reply, "predictions") if isinstance(row, dict)]
        values = {
            "count": len(rows),
            "bullishPct": mean(100 * ((text(row.get("direction")) or "").lower() == "bullish") for row in rows),
            "avgConfidence": mean(number(row.get("confidence")) for row in rows),
            "avgLivePnlPct": mean(number(row.get("pnl_pct")) for row in rows),
        }
        return {f"predictions.{name}": value for name, value in values.items() if value is not None}
