"""The `shadowalpha-portfolio` source: the entries and exits of followed portfolios."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from cortex_cli.adapters.shadowalpha.cache import Cache
from cortex_cli.adapters.shadowalpha.rows import read_rows, row_id, stock
from cortex_cli.adapters.shadowalpha.transport import PAGE, BadReply, Reply, Transport
from cortex_cli.adapters.shadowalpha.values import (
    FieldMap,
    Fields,
    listed,
    moment,
    number,
    pick,
    positive,
    section,
    text,
    whole,
)
from cortex_cli.domain.errors import ServiceError, excerpt, suggest
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.engine.ports import Poll, Store
from cortex_cli.profile.sources import PortfolioSource

_TOOL, _STRENGTH = "get_portfolio_signals", 0.8
_IDENTITY: FieldMap = {"portfolioId": ("id", whole), "portfolioName": ("name", text)}
_RECORD: FieldMap = {
    "portfolioWinRatePct": ("win_rate_pct", number),
    "portfolioReturnPct": ("total_return_pct", number),
}
_STATE: FieldMap = {
    "status": ("status", text),
    "openPositions": ("open_positions", whole),
    "latestTradeId": ("latest_trade_id", whole),
}
_TRADE: FieldMap = {"entryPrice": ("entry_price", positive), "quantity": ("quantity", positive)}


def list_portfolios(transport: Transport) -> dict[str, Fields]:
    """By id."""
    rows = listed("list_portfolios", transport.call("list_portfolios", {}), "portfolios")
    found = (
        pick(row, {**_IDENTITY, **_STATE}) | pick(section(row, "performance"), _RECORD)
        for row in rows
        if isinstance(row, dict)
    )
    return {str(each["portfolioId"]): each for each in found if "portfolioId" in each}


def _entry_for(wanted: str, listing: Mapping[str, Fields]) -> Fields:
    named = (each for each in listing.values() if str(each.get("portfolioName")).casefold() == wanted.casefold())
    return listing.get(wanted) or next(named, {})


class PortfolioFeed:
    """Each portfolio has its own cursor and batch, so one that fails costs only itself."""

    def __init__(self, settings: PortfolioSource, transport: Transport, store: Store) -> None:
        self.name, self._transport = settings.label, transport
        self._wanted = list(dict.fromkeys(map(str, settings.portfolios)))
        self._cache = Cache(store, settings, settings.list_refresh_minutes)
        # A fixture's trade ids say nothing of where a live portfolio stands.
        self._origin = settings.url if settings.transport == "live" else "fixture"

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        """Without the listing no cursor moves, so that trades arrive later with their portfolio's record."""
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
                if not isinstance(error, BadReply):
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
        shared = {name: entry[name] for name in (*_IDENTITY, *_RECORD) if name in entry}
        shared |= pick(section(reply, "portfolio"), _IDENTITY)
        place = f"{self.name}: portfolio {excerpt(wanted)}"
        poll.batches[key] = [
            *read_rows(f"{place}, entries", entries, lambda row: self._signals(row, shared, now, is_exit=False)),
            *read_rows(f"{place}, exits", exits, lambda row: self._signals(row, shared, now, is_exit=True)),
        ]
        poll.cursor[key] = _advanced(poll.cursor[key], section(reply, "cursors"), entries, exits, now)

    def _signals(self, row: Reply, shared: Fields, now: datetime, *, is_exit: bool) -> list[Signal]:
        symbol, side = stock(row), (text(row.get("direction")) or "bullish").lower()
        if not symbol or row.get("option_type"):
            return []
        if side not in ("bullish", "bearish"):
            raise ValueError(f"its direction is {excerpt(side)}, not bullish or bearish")
        status = "closed" if is_exit else text(row.get("status")) or "open"
        # Covering a short is no reason to buy, and neither is an entry that has been closed since.
        if (side == "bearish") if is_exit else (status == "closed"):
            return []
        stamp = moment((row.get("exit_date") if is_exit else None) or row.get("entry_date"))
        signal = Signal(
            f"{shared.get('portfolioId', '')}:{'exit' if is_exit else 'entry'}:{row_id(row)}",
            self.name,
            symbol,
            Direction.BEARISH if is_exit else Direction(side),
            min(stamp or now, now),
            "curation",
            _STRENGTH,
            fields={**shared, **pick(row, _TRADE), "upstreamStatus": status},
        )
        return [signal]


def _advanced(before: Mapping[str, Any], told: Reply, entries: list[Any], exits: list[Any], now: datetime) -> Reply:
    """Cursors never move back. After a full page only its rows count, since the service's may lie past the cut."""

    def marks(rows: list[Any], key: str, cursor_key: str) -> list[object]:
        own = [row.get(key) for row in rows if isinstance(row, dict)]
        return own if len(rows) >= PAGE else [*own, told.get(cursor_key)]

    after_id = max([before["after_id"], *filter(None, map(whole, marks(entries, "id", "last_id")))])
    exited_after = datetime.fromisoformat(before["exited_after"])
    for mark in marks(exits, "exit_date", "last_exit_date"):
        with suppress(ValueError):
            exited_after = max(exited_after, min(moment(mark) or exited_after, now))
    return {"after_id": after_id, "exited_after": exited_after.isoformat()}
