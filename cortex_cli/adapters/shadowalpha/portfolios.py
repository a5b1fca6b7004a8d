"""The `shadowalpha-portfolio` source: the entries and exits of followed portfolios."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import Field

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
from cortex_cli.adapters.shadowalpha.transport import PAGE, Reply, ToolFailed, Transport, listed
from cortex_cli.domain.errors import ServiceError, excerpt, suggest
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.engine.ports import Poll, Store
from cortex_cli.profile.sources import PortfolioSource

_TOOL, _STRENGTH = "get_portfolio_signals", 0.8
_SIGNAL_FIELDS = ("portfolioId", "portfolioName", "portfolioWinRatePct", "portfolioReturnPct")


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
    """Each portfolio has its own cursor and batch, so one that fails does not hold up the others."""

    def __init__(self, settings: PortfolioSource, transport: Transport, store: Store) -> None:
        self.name, self._transport = settings.label, transport
        self._wanted = list(dict.fromkeys(map(str, settings.portfolios)))
        self._cache = ReplyCache(store, settings, settings.list_refresh_minutes)
        # Cursors are kept for each origin, because a fixture's trade ids mean nothing to the live service.
        self._origin = settings.url if settings.transport == "live" else "fixture"

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        """Each portfolio's new trades. If the listing fails no cursor moves, so none arrives without its record."""
        listing = self._listing(now)
        keys = {f"{self._origin} {wanted}": wanted for wanted in self._wanted}
        poll = Poll(
            {key: None for key in cursor if key not in keys}, {key: cursor[key] for key in keys if key in cursor}
        )
        for key, wanted in keys.items():
            entry = _entry_for(wanted, listing)
            poll.cursor.setdefault(key, {"after_id": entry.get("latestTradeId", 0), "exited_after": now.isoformat()})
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

    def _listing(self, now: datetime) -> dict[str, Fields]:
        listing = self._cache.get("portfolios", now).get("all")
        if listing is None:
            listing = list_portfolios(self._transport)
            self._cache.put("portfolios", {"all": listing}, now)
        return listing

    def _follow(self, poll: Poll, key: str, wanted: str, entry: Fields, now: datetime) -> None:
        reply = self._transport.call(_TOOL, {"portfolio": wanted, "limit": PAGE, **poll.cursor[key]})
        entries, exits = listed(_TOOL, reply, "new_entries"), listed(_TOOL, reply, "new_exits")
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
        stamp = read_time((row.exit_date if is_exit else None) or row.entry_date)
        signal = Signal(
            f"{shared.get('portfolioId', '')}:{'exit' if is_exit else 'entry'}:{row.required_id()}",
            self.name,
            symbol,
            Direction.BEARISH if is_exit else Direction(side),
            min(stamp or now, now),
            "curation",
            _STRENGTH,
            fields={**shared, **row.rule_fields(), "upstreamStatus": status},
        )
        return [signal]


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
