"""ShadowAlpha's feeds as signals: stock ideas, single analysts' predictions, and followed portfolios' trades."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import AliasPath, Field

from cortex_cli.adapters.common.rows import ServiceRow
from cortex_cli.adapters.shadowalpha.cache import ReplyCache
from cortex_cli.adapters.shadowalpha.rows import (
    Fields,
    FieldsRow,
    Float,
    Integer,
    PositiveFloat,
    ShortText,
    SignalRow,
    read_rows,
    read_time,
    rule_field,
)
from cortex_cli.adapters.shadowalpha.transport import PAGE, Reply, ToolFailed, Transport, listed, missing
from cortex_cli.domain.errors import ServiceError, excerpt, suggest
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.domain.times import rfc3339
from cortex_cli.engine.admission import fresh_since
from cortex_cli.engine.ports import BadRow, Poll, Source, Store
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import IdeasSource, PortfolioSource, PredictionsSource, ShadowAlphaFeed

_BUZZ_FROM, _FULL_BUZZ = 6, 20
_TRADES, _TRADE_STRENGTH = "get_portfolio_signals", 0.8
_SIGNAL_FIELDS = ("portfolioId", "portfolioName", "portfolioWinRatePct", "portfolioReturnPct")


def feed_for(settings: ShadowAlphaFeed, transport: Transport, store: Store, profile: Profile) -> Source:
    if isinstance(settings, PortfolioSource):
        return PortfolioFeed(settings, transport, store)
    if isinstance(settings, PredictionsSource):
        return PredictionsFeed(settings, transport, store, profile)
    assert isinstance(settings, IdeasSource)
    return IdeasFeed(settings, transport, profile)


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
    """The `shadowalpha` source: stock ideas, and the buzz around them."""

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
    """The `shadowalpha-predictions` source: single analysts' calls, with their track records."""

    def __init__(self, settings: PredictionsSource, transport: Transport, store: Store, profile: Profile) -> None:
        self.name, self._settings, self._transport, self._profile = settings.label, settings, transport, profile
        self._cache = ReplyCache(store, settings, settings.stats_refresh_minutes)
        cards = [card for card in profile.entry.rules if card.source in (None, self.name)]
        record = {field.serialization_alias for field in AnalystRecord.model_fields.values()}
        self._needs_record = bool(cards) and all(record & {each.field for each in card.constraints} for card in cards)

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


class PortfolioName(FieldsRow):
    id: Integer | None = rule_field("portfolioId")
    name: ShortText | None = rule_field("portfolioName")


class PortfolioRecord(FieldsRow):
    win_rate_pct: Float | None = rule_field("portfolioWinRatePct")
    total_return_pct: Float | None = rule_field("portfolioReturnPct")


class ListedPortfolio(PortfolioName):
    status: ShortText | None = rule_field("status")
    open_positions: Integer | None = rule_field("openPositions")
    latest_trade_id: Integer | None = rule_field("latestTradeId")
    performance: PortfolioRecord = Field(default_factory=PortfolioRecord)


class PortfolioTrade(SignalRow):
    entry_price: PositiveFloat | None = rule_field("entryPrice")
    quantity: PositiveFloat | None = rule_field("quantity")
    direction: ShortText = "bullish"
    status: ShortText = "open"
    option_type: object = None
    entry_date: object = None
    exit_date: object = None


class TradeCursor(ServiceRow):
    id: Integer = 0
    exit_date: object = None


class ReplyCursor(TradeCursor, alias_generator=lambda name: f"last_{name}"):
    """The last entry's id and the last exit's date, as the reply states them."""


def list_portfolios(transport: Transport) -> dict[str, Fields]:
    """Each portfolio's fields, by its id."""
    rows = ListedPortfolio.readable(listed("list_portfolios", transport.call("list_portfolios", {}), "portfolios"))
    return {str(row.id): row.rule_fields() | row.performance.rule_fields() for row in rows if row.id is not None}


def _entry_for(wanted: str, listing: Mapping[str, Fields]) -> Fields:
    named = (each for each in listing.values() if str(each.get("portfolioName")).casefold() == wanted.casefold())
    return listing.get(wanted) or next(named, {})


class PortfolioFeed:
    """The `shadowalpha-portfolio` source. Each portfolio has its own cursor and batch, so each fails alone."""

    def __init__(self, settings: PortfolioSource, transport: Transport, store: Store) -> None:
        self.name, self._transport = settings.label, transport
        self._wanted = list(dict.fromkeys(map(str, settings.portfolios)))
        self._cache = ReplyCache(store, settings, settings.list_refresh_minutes)
        # Cursors are kept for each origin, because a fixture's trade ids mean nothing to the live service.
        self._origin = settings.url if settings.transport == "live" else "fixture"

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        """Each portfolio's new trades. If the listing fails no cursor moves, so none arrives without its record."""
        if (listing := self._cache.get("portfolios", now).get("all")) is None:
            listing = list_portfolios(self._transport)
            self._cache.put("portfolios", {"all": listing}, now)
        keys = {f"{self._origin} {wanted}": wanted for wanted in self._wanted}
        poll = Poll({key: None for key in cursor if key not in keys})
        for key, wanted in keys.items():
            latest = _entry_for(wanted, listing).get("latestTradeId", 0)
            poll.cursor[key] = cursor.get(key, {"after_id": latest, "exited_after": now.isoformat()})
        for key, wanted in keys.items():
            entry = _entry_for(wanted, listing)
            try:
                self._follow(poll, key, wanted, entry, now)
            except ServiceError as error:
                hint = "" if entry else suggest(wanted, (str(each.get("portfolioName")) for each in listing.values()))
                poll.failures.append(f"portfolio {excerpt(wanted)}: {error.message}{hint and '.'}{hint}")
                if not entry and key not in cursor:
                    del poll.cursor[key]
                if not isinstance(error, ToolFailed):
                    break
        return poll

    def _follow(self, poll: Poll, key: str, wanted: str, entry: Fields, now: datetime) -> None:
        reply = self._transport.call(_TRADES, {"portfolio": wanted, "limit": PAGE, **poll.cursor[key]})
        entries, exits = listed(_TRADES, reply, "new_entries"), listed(_TRADES, reply, "new_exits")
        shared = {name: entry[name] for name in _SIGNAL_FIELDS if name in entry}
        shared |= PortfolioName.read(reply.get("portfolio")).rule_fields()
        place = f"{self.name}: portfolio {excerpt(wanted)}"
        poll.batches[key] = [
            *read_rows(f"{place}, entries", entries, lambda row: self._signals(row, shared, now, is_exit=False)),
            *read_rows(f"{place}, exits", exits, lambda row: self._signals(row, shared, now, is_exit=True)),
        ]
        poll.cursor[key] = _advanced(poll.cursor[key], ReplyCursor.read(reply.get("cursors")), entries, exits, now)

    def _signals(self, raw: Reply, shared: Fields, now: datetime, *, is_exit: bool) -> list[Signal]:
        row = PortfolioTrade.read(raw)
        symbol, side = row.stock(), row.direction.lower()
        if not symbol or row.option_type:
            return []
        if side not in ("bullish", "bearish"):
            raise ValueError(f"its direction is {excerpt(side)}, not bullish or bearish")
        status = "closed" if is_exit else row.status
        # Covering a short is no reason to buy, and neither is an entry that has been closed since.
        if (side == "bearish") if is_exit else (status == "closed"):
            return []
        at = min(read_time((row.exit_date if is_exit else None) or row.entry_date) or now, now)
        key = f"{shared.get('portfolioId', '')}:{'exit' if is_exit else 'entry'}:{row.required_id()}"
        direction = Direction.BEARISH if is_exit else Direction(side)
        fields = shared | row.rule_fields() | {"upstreamStatus": status}
        return [Signal(key, self.name, symbol, direction, at, "curation", _TRADE_STRENGTH, fields=fields)]


def _advanced(before: Reply, stated: ReplyCursor, entries: list[Any], exits: list[Any], now: datetime) -> Reply:
    """The next cursor, which never moves back. After a full page, `stated` is ignored: it may skip unsent rows."""

    def cursors(rows: list[Any]) -> list[TradeCursor]:
        return [*TradeCursor.readable(rows), *([stated] if len(rows) < PAGE else [])]

    after_id = max([before["after_id"], *(each.id for each in cursors(entries))])
    exited_after = datetime.fromisoformat(before["exited_after"])
    for each in cursors(exits):
        with suppress(ValueError):
            exited_after = max(exited_after, min(read_time(each.exit_date) or exited_after, now))
    return {"after_id": after_id, "exited_after": exited_after.isoformat()}
