"""Quotes from a JSON or CSV file that something else keeps up to date."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from cortex_cli.adapters.tables import csv_rows, read_json, read_text
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.market import NoQuote, Quote, Quotes, Split
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.domain.times import parse_time
from cortex_cli.engine.ports import Clock


def by_symbol(path: Path, data: object) -> dict[str, Any]:
    """A JSON object keyed by our spelling of each symbol. Keys that are not symbols, such as comments, are left out."""
    if not isinstance(data, dict):
        raise ServiceError(f"{path}: expected a JSON object with a key for each symbol")
    entries = {}
    for key, entry in data.items():
        with suppress(ValueError):
            entries[normalize_symbol(key)] = entry
    return entries


def to_quote(place: str, price: object, as_of: datetime) -> Quote | NoQuote:
    number = to_decimal(price)
    if number is None or number <= 0:
        return NoQuote(f"{place}: the price is {'null or NaN' if price is None else excerpt(price)}, not above zero")
    return Quote(number, as_of)


class QuoteFile:
    def __init__(self, path: Path, clock: Clock) -> None:
        self._path, self._clock = path, clock

    def quotes(self, symbols: Collection[str]) -> Quotes:
        path, text = self._path, read_text(self._path)
        # Under a simulated clock the file can be newer than now, which only means that it is fresh.
        saved_at = min(datetime.fromtimestamp(path.stat().st_mtime, UTC), self._clock.now())
        if text.lstrip().startswith(("{", "[")):
            entries = by_symbol(path, read_json(path, text))
        else:
            rows = ({key.lower(): cell for key, cell in row.cells.items()} for row in csv_rows(path, text) if row.cells)
            entries = by_symbol(path, {row.get("symbol", ""): row for row in rows})
        return {
            symbol: _quote(f"{path}: {symbol}", entries[symbol], saved_at)
            if symbol in entries
            else NoQuote(f"{path} has no quote for {symbol}")
            for symbol in symbols
        }

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        """A quote file reports none; `cortex split` does."""
        return []


def _quote(place: str, entry: Any, saved_at: datetime) -> Quote | NoQuote:
    if not isinstance(entry, dict):
        return to_quote(place, entry, saved_at)
    cells = {key.lower().replace("_", ""): value for key, value in entry.items()}
    stamps = [cells[key] for key in ("asof", "timestamp", "time") if key in cells]
    try:
        return to_quote(place, cells.get("price"), parse_time(str(stamps[0])) if stamps else saved_at)
    except ValueError as error:
        return NoQuote(f"{place}: asOf {error}")
