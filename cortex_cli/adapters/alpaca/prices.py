"""Quotes, splits and daily bars from Alpaca's market data."""

from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from cortex_cli.adapters.alpaca.api import AlpacaApi, AlpacaError, Params, unreadable
from cortex_cli.adapters.common.bars.remote import calendar_days, last_bars, read_bar
from cortex_cli.adapters.common.loose import member, moment, number, positive, text
from cortex_cli.adapters.common.quotes import choose_price, read_quote
from cortex_cli.domain.calendar import NEW_YORK, trading_date
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote, Quote, Quotes, Split
from cortex_cli.domain.times import rfc3339

BATCH_SYMBOLS = 100
HALVINGS_MAX = 24
FREE_PLAN_DELAY = timedelta(minutes=16)
"""The free plan may read all exchanges' history only when it is more than 15 minutes old."""
PROCESSING_GAP_MAX = timedelta(days=7)
"""Corporate actions may be selected by the day they were processed, which can differ from the ex-date."""


class AlpacaPrices:
    remote = True

    def __init__(self, api: AlpacaApi, age_max: timedelta) -> None:
        self.api, self.age_max = api, age_max

    def quotes(self, symbols: Collection[str]) -> Quotes:
        """An outage part of the way through keeps the prices read so far, so that their stops are still checked."""
        snapshots: dict[str, Any] = {}
        failed: Mapping[str, ServiceError]
        try:
            failed = _in_batches(
                symbols, lambda batch: snapshots.update(self.api.data("/v2/stocks/snapshots", {"symbols": batch}))
            )
        except ServiceError as error:
            if not snapshots:
                raise
            failed = {symbol: error for symbol in symbols if symbol not in snapshots}
        now = self.api.clock.now()
        return {
            symbol: NoQuote(failed[symbol].message) if symbol in failed else self._price(snapshots.get(symbol), now)
            for symbol in symbols
        }

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """An unreadable split is an error only if that costs no other split, which would then pass for a crash."""
        params: Params = {
            "types": "forward_split,reverse_split",
            "start": (since - PROCESSING_GAP_MAX).isoformat(),
            "end": (until + PROCESSING_GAP_MAX).isoformat(),
            "limit": 1000,
        }
        rows = [
            row
            for kind, row in self._rows("/v1/corporate-actions", "corporate_actions", symbols, params)
            if kind in ("forward_splits", "reverse_splits")
            and text(row, "symbol") in (None, *symbols)
            and since <= (_day(row, "ex_date") or since) <= until
        ]
        due = [split for split in dict.fromkeys(map(_split, rows)) if split and split.new != split.old]
        damaged = [text(row, "symbol") or "no symbol" for row in rows if _split(row) is None]
        if damaged and not due:
            raise unreadable(f"a split of {damaged[0]}")
        return sorted(due, key=lambda split: split.day)

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        if count < 1:
            return {}
        midnight = datetime.combine(before, time(), NEW_YORK)
        end = min(midnight - timedelta(seconds=1), self.api.clock.now() - FREE_PLAN_DELAY).replace(microsecond=0)
        start = end - timedelta(days=calendar_days(count))
        params: Params = {
            "timeframe": "1Day",
            "adjustment": "split",
            "feed": "sip",
            "start": rfc3339(start),
            "end": rfc3339(end),
            "limit": 10_000,
        }
        found: dict[str, list[Bar | None]] = {}
        for symbol, row in self._rows("/v2/stocks/bars", "bars", symbols, params):
            if symbol in symbols:
                found.setdefault(symbol, []).append(read_bar(_day(row, "t"), row, "ohlc", number(row, "v")))
        return {symbol: last for symbol, bars in found.items() if (last := last_bars(bars, count, before))}

    def _price(self, snapshot: object, now: datetime) -> Quote | NoQuote:
        if not snapshot:
            return NoQuote("Alpaca has no price for this symbol")
        trade, book = member(snapshot, "latestTrade"), member(snapshot, "latestQuote")
        bid, ask = read_quote(book, "bp", "t"), read_quote(book, "ap", "t")
        return choose_price(read_quote(trade, "p", "t"), bid, ask, now, self.age_max)

    def _rows(self, path: str, key: str, symbols: Collection[str], params: Params) -> list[tuple[str, Any]]:
        """Every row of a paged reply that holds named lists under `key`, with the name of its list."""
        rows: list[tuple[str, Any]] = []

        def read(batch: str) -> None:
            for page in self.api.data_pages(path, {**params, "symbols": batch}):
                groups = page.get(key) or {}
                if key not in page or not isinstance(groups, dict):
                    raise unreadable(f"a page of {key}")
                for name, group in groups.items():
                    # What is not a list counts as one unreadable row, and so costs only its own name.
                    listed = group if isinstance(group, list | None) else [None]
                    rows.extend((name, row) for row in listed or ())

        for error in _in_batches(symbols, read).values():
            if "symbol" not in error.reason.lower():
                raise error
        return rows


def _in_batches(symbols: Collection[str], read: Callable[[str], None]) -> dict[str, AlpacaError]:
    """Returns the refused symbols. One bad symbol may fail its whole batch, so a refused batch is halved."""
    names = sorted(set(symbols))
    batches = [names[start : start + BATCH_SYMBOLS] for start in range(0, len(names), BATCH_SYMBOLS)]
    refused: dict[str, AlpacaError] = {}
    halvings = 0
    while batches:
        batch = batches.pop()
        try:
            read(",".join(batch))
        except AlpacaError as error:
            if error.status not in (400, 422):
                raise
            if len(batch) > 1 and halvings < HALVINGS_MAX:
                halvings += 1
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            else:
                refused |= dict.fromkeys(batch, error)
    return refused


def _split(row: object) -> Split | None:
    symbol, day = text(row, "symbol"), _day(row, "ex_date")
    new, old = positive(row, "new_rate"), positive(row, "old_rate")
    return Split(symbol, day, new, old) if symbol and day and new and old else None


def _day(row: object, name: str) -> date | None:
    at = moment(row, name)
    return trading_date(at) if at else None
