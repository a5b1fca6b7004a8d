"""Quotes, splits and daily bars from Alpaca's market data."""

from collections.abc import Callable, Collection
from datetime import date, datetime, time, timedelta
from typing import Any

from cortex_cli.adapters.alpaca.api import AlpacaApi, AlpacaError, Params, unreadable
from cortex_cli.adapters.alpaca.values import member, moment, number, positive, text
from cortex_cli.adapters.prices.choice import choose_price
from cortex_cli.domain.calendar import NEW_YORK, trading_date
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
        snapshots: dict[str, Any] = {}
        refused = _in_batches(
            symbols, lambda batch: snapshots.update(self.api.data("/v2/stocks/snapshots", {"symbols": batch}))
        )
        now = self.api.clock.now()
        return {
            symbol: NoQuote(refused[symbol].message) if symbol in refused else self._price(snapshots.get(symbol), now)
            for symbol in symbols
        }

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        params: Params = {
            "types": "forward_split,reverse_split",
            "start": (since - PROCESSING_GAP_MAX).isoformat(),
            "end": (until + PROCESSING_GAP_MAX).isoformat(),
            "limit": 1000,
        }
        found = dict.fromkeys(
            _split(row)
            for kind, row in self._rows("/v1/corporate-actions", "corporate_actions", symbols, params)
            if kind in ("forward_splits", "reverse_splits")
        )
        due = (each for each in found if each.symbol in symbols and since <= each.day <= until and each.new != each.old)
        return sorted(due, key=lambda split: split.day)

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        if count < 1:
            return {}
        midnight = datetime.combine(before, time(), NEW_YORK)
        end = min(midnight - timedelta(seconds=1), self.api.clock.now() - FREE_PLAN_DELAY).replace(microsecond=0)
        # A year has about 1.45 days for each trading day. The rest covers a run of holidays.
        start = end - timedelta(days=count * 3 // 2 + 10)
        params: Params = {
            "timeframe": "1Day",
            "adjustment": "split",
            "feed": "sip",
            "start": rfc3339(start),
            "end": rfc3339(end),
            "limit": 10_000,
        }
        found: dict[str, dict[date, Bar]] = {}
        for symbol, row in self._rows("/v2/stocks/bars", "bars", symbols, params):
            if symbol in symbols and (bar := _bar(symbol, row)).day < before:
                found.setdefault(symbol, {})[bar.day] = bar
        return {symbol: [days[day] for day in sorted(days)[-count:]] for symbol, days in found.items()}

    def _price(self, snapshot: object, now: datetime) -> Quote | NoQuote:
        if not snapshot:
            return NoQuote("Alpaca has no price for this symbol")
        trade, book = member(snapshot, "latestTrade"), member(snapshot, "latestQuote")
        return choose_price(_quote(trade, "p"), _quote(book, "bp"), _quote(book, "ap"), now, self.age_max)

    def _rows(self, path: str, key: str, symbols: Collection[str], params: Params) -> list[tuple[str, Any]]:
        """Every row of a paged reply that holds named lists under `key`, with the name of its list."""
        rows: list[tuple[str, Any]] = []

        def read(batch: str) -> None:
            for page in self.api.data_pages(path, {**params, "symbols": batch}):
                groups = page.get(key) or {}
                if key not in page or not isinstance(groups, dict):
                    raise unreadable(f"a page of {key}")
                for name, group in groups.items():
                    if not isinstance(group, list | None):
                        raise unreadable(f"a page of {key}")
                    rows.extend((name, row) for row in group or ())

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


def _quote(row: object, name: str) -> Quote | None:
    price, as_of = positive(row, name), moment(row, "t")
    return Quote(price, as_of) if price and as_of else None


def _split(row: object) -> Split:
    symbol, day = text(row, "symbol"), moment(row, "ex_date")
    new, old = positive(row, "new_rate"), positive(row, "old_rate")
    if not (symbol and day and new and old):
        raise unreadable("a split")
    return Split(symbol, trading_date(day), new, old)


def _bar(symbol: str, row: object) -> Bar:
    start, volume = moment(row, "t"), number(row, "v")
    opening, high, low, close = (positive(row, name) for name in "ohlc")
    if not (start and opening and high and low and close):
        raise unreadable(f"a bar for {symbol}")
    return Bar(trading_date(start), opening, high, low, close, None if volume is None else int(volume))
