"""Price files as vendors and spreadsheets write them."""

import operator
import re
from contextlib import suppress
from datetime import UTC, date
from functools import lru_cache
from itertools import pairwise, repeat

from cortex_cli.adapters.common.bars.series import PRICE_MAX, PRICE_MIN, Series
from cortex_cli.adapters.common.tables import cells
from cortex_cli.adapters.common.tables import text as tables
from cortex_cli.domain.errors import ServiceError, excerpt
from cortex_cli.domain.symbols import normalize_symbol

PLAIN_HEADER = "Date,Open,High,Low,Close,Volume"
_PLAIN_HEADERS = (PLAIN_HEADER, "Date,Open,High,Low,Close,Adj Close,Volume")
_TITLE_ROWS_MAX = 50
_PRICES = ("open", "high", "low", "close")
_HEADINGS = {
    "date": ("date", "day", "tradedate", "timestamp", "datetime", "time", "t"),
    "open": ("open", "openprice", "o"),
    "high": ("high", "highprice", "h"),
    "low": ("low", "lowprice", "l"),
    "close": ("close", "closelast", "closeprice", "last", "price", "c"),
    "volume": ("volume", "vol", "v"),
    "symbol": ("symbol", "ticker"),
}
_MONTH_FIRST_VENDORS = ({"closelast"}, {"price", "vol", "change"})
"""Headings that only Nasdaq.com and Investing.com use."""
_BLANKS = frozenset(("", "null", "nan", "n/a", "na", "none", "-", "--"))
_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}

Rows = list[tuple[int, list[str]]]
Columns = dict[str, int]
Values = tuple[float, float, float, float, int | None]

_iso_day = lru_cache(maxsize=32768)(date.fromisoformat)


def read_plain(text: str) -> Series | None:
    """The quick way for a faultless file in Yahoo's or Stooq's layout. Anything else is None, and left to BarTable."""
    header, _, body = text.partition("\n")
    if header not in _PLAIN_HEADERS or "_" in body:  # Python's own numbers may hold underscores.
        return None
    width = header.count(",") + 1
    lines = body.rstrip("\n").split("\n") if body.count("\n") < tables.LINES_MAX else []
    if "null" in body:
        lines = [line for line in lines if not line.endswith(",null" * (width - 1))]
    if set(map(str.count, lines, repeat(","))) != {width - 1}:
        return None
    flat = ",".join(lines).split(",")
    try:
        days = list(map(_iso_day, flat[::width]))
        opens, highs, lows, closes = (list(map(float, flat[start::width])) for start in range(1, 5))
        volumes = list(map(int, flat[width - 1 :: width]))
    except ValueError:
        return None
    is_sound = (
        all(min(column) >= PRICE_MIN and sum(column) < PRICE_MAX for column in (opens, highs, lows, closes))
        and all(map(operator.lt, days, days[1:]))
        and all(map(operator.ge, highs, lows))
        and min(volumes) >= 0
        and 1900 <= days[0].year <= days[-1].year < 2100
        and _is_daily(days)
    )
    return Series(days, opens, highs, lows, closes, list(volumes)) if is_sound else None


def _is_daily(days: list[date]) -> bool:
    return len(days) < 10 or any((later - day).days < 4 for day, later in pairwise(days))


def _key(heading: str) -> str:
    return re.sub(r"\(.*?\)|[^a-z]", "", heading.lower())


def _symbol(text: str) -> str:
    return normalize_symbol(text.upper().removesuffix(".US"))


class BarTable:
    """A file split into the columns and rows of each symbol. Raises ServiceError."""

    def __init__(self, name: str, text: str, own_symbol: str | None, date_order: str | None) -> None:
        self._name, self._order = name, date_order
        self._parts: dict[str, tuple[Columns, Rows]] = {}
        self._strays: list[str] = []
        rows = tables.split_csv(name, text)
        at = self._find_header(rows)
        line, header = rows[at]
        keys = [_key(heading) for heading in header]
        self._width = max(index for index, heading in enumerate(header, 1) if heading)
        self._has_commas = len(header) <= text.split("\n", line)[line - 1].count(",") + 1
        if any(vendor <= set(keys) for vendor in _MONTH_FIRST_VENDORS):
            self._order = "mdy"
        beside = [row for _, row in rows[max(0, at - 1) : at + 2] if _key(row[0]) == "ticker" and row is not header]
        if beside and keys[0] == "price":
            body = [row for row in rows[at + 1 :] if _key(row[1][0]) not in ("ticker", "date", "datetime")]
            self._split_by_column(line, keys, beside[0], body)
        elif "symbol" in (columns := self._columns(line, keys)):
            self._split_by_row(columns, rows[at + 1 :])
        elif own_symbol:
            self._parts[own_symbol] = columns, rows[at + 1 :]
        else:
            raise ServiceError(f"{name}: neither its name nor a column gives the symbol; name it like AAPL.csv")

    @property
    def symbols(self) -> list[str]:
        return list(self._parts)

    def _find_header(self, rows: Rows) -> int:
        known = {heading for headings in _HEADINGS.values() for heading in headings}
        counts = [len(known.intersection(map(_key, row))) for _, row in rows[:_TITLE_ROWS_MAX]]
        if max(counts, default=0) < 2:
            raise ServiceError(f"{self._name}: no header was found; it needs the columns {PLAIN_HEADER}")
        return counts.index(max(counts))

    def _columns(self, line: int, keys: list[str]) -> Columns:
        columns: Columns = {}
        for role, headings in _HEADINGS.items():
            heading = next((each for each in headings if each in keys), None)
            if heading and keys.count(heading) > 1:
                raise ServiceError(f"{self._name}:{line}: there is more than one `{heading}` column")
            if heading:
                columns[role] = keys.index(heading)
            elif role in ("date", *_PRICES):
                raise ServiceError(f"{self._name}:{line}: the header has no `{role.title()}` column")
        return columns

    def _split_by_column(self, line: int, keys: list[str], tickers: list[str], body: Rows) -> None:
        """yfinance: a `Ticker` row says whose each column is, and the dates are under `Price`."""
        for ticker in dict.fromkeys(filter(None, tickers[1:])):
            own = [key if owner == ticker else "" for key, owner in zip(keys[1:], tickers[1:], strict=False)]
            columns = self._columns(line, ["date", *own])
            try:
                self._parts[_symbol(ticker)] = columns, body
            except ValueError as error:
                self._strays.append(f"{self._name}:{line}: {error}")
        self._require_symbols()

    def _split_by_row(self, columns: Columns, body: Rows) -> None:
        for line, row in body:
            try:
                symbol = _symbol(row[columns["symbol"]] if columns["symbol"] < len(row) else "")
                if any(map(str.isdigit, "".join(row))):  # A repeated header or a note names no symbol.
                    self._parts.setdefault(symbol, (columns, []))[1].append((line, row))
            except ValueError as error:
                self._strays.append(f"{self._name}:{line}: {error}")
        self._require_symbols()

    def _require_symbols(self) -> None:
        if not self._parts:
            raise ServiceError(self._strays[0] if self._strays else f"{self._name}: it has no rows of prices")

    def series(self, symbol: str) -> Series:
        series = Series([], [], [], [], [], [], list(self._strays))
        for day, values in sorted(self._read_rows(*self._parts[symbol], series).items()):
            series.days.append(day)
            series.opens.append(values[0])
            series.highs.append(values[1])
            series.lows.append(values[2])
            series.closes.append(values[3])
            series.volumes.append(values[4])
        if not series.days:
            raise ServiceError(series.problems[0] if series.problems else f"{self._name}: it has no rows of prices")
        if not _is_daily(series.days):
            raise ServiceError(f"{self._name}: its rows are a week or more apart; export daily prices")
        return series

    def _read_rows(self, columns: Columns, rows: Rows, series: Series) -> dict[date, Values]:
        whole = [row for _, row in rows if len(row) >= self._width]
        order = cells.date_order(row[columns["date"]] for row in whole) or self._order
        mark = self._decimal_mark([row[columns[role]] for row in whole for role in _PRICES])
        found: dict[date, Values] = {}
        clashes: set[date] = set()
        day, undated = None, None
        for line, row in rows:
            try:
                day = self._day(line, row[columns["date"]] if columns["date"] < len(row) else "", order)
                if undated:
                    series.gaps[day], undated = undated, None
                values = self._values(row, columns, mark)
                if values and found.setdefault(day, values)[:4] != values[:4]:
                    clashes.add(day)
                    raise ValueError(f"{day} is listed again with other prices; there must be one row for each day")
            except ValueError as error:
                series.problems.append(problem := f"{self._name}:{line}: {error}")
                if sum(any(map(str.isdigit, cell)) for cell in row) < 2:  # A note, which costs no bar.
                    continue
                if day:
                    series.gaps[day] = problem
                else:
                    undated = problem
        return {day: values for day, values in found.items() if day not in clashes}

    def _decimal_mark(self, texts: list[str]) -> str | None:
        """Where commas part the cells and no price holds one, `1.234` is no thousand."""
        if self._has_commas and not any("," in text for text in texts):
            return "."
        return cells.decimal_mark(texts)

    def _day(self, line: int, text: str, order: str | None) -> date:
        """The date as written. Midnight in UTC or New York, the open and the close all fall on it in either zone."""
        try:
            return cells.read_time(text, order, UTC).date()
        except cells.AmbiguousError:
            fault = f"is not in {order} order" if order else "may have the day or the month first"
            fix = "write dates like 2026-03-02" + ("" if order else ", or set paths.pricesDateOrder to mdy or dmy")
            raise ServiceError(f"{self._name}:{line}: {excerpt(text)} {fault}; {fix}") from None
        except ValueError:
            raise ValueError(f"{excerpt(text)} is not a date; write it like 2026-03-02") from None

    def _values(self, row: list[str], columns: Columns, mark: str | None) -> Values | None:
        """None for a day with no prices at all, which is how vendors mark a halt."""
        if all(row[columns[role]].lower() in _BLANKS for role in _PRICES if columns[role] < len(row)):
            return None
        if len(row) < self._width or any(row[self._width :]):
            raise ValueError(f"it has {len(row)} cells, but the header has {self._width}")
        opening, high, low, close = (_price(role, row[columns[role]], mark) for role in _PRICES)
        if high < low:
            raise ValueError(f"the high of {high} is below the low of {low}")
        return opening, high, low, close, _volume(row[columns["volume"]], mark) if "volume" in columns else None


def _price(role: str, text: str, mark: str | None) -> float:
    try:
        price = float(cells.read_number(text, mark))
    except cells.AmbiguousError:
        raise ValueError(f"the {role} {excerpt(text)} may mark thousands or decimals; write it like 1234.50") from None
    except ValueError as error:
        raise ValueError(f"the {role} {error}") from None
    if not PRICE_MIN <= price < PRICE_MAX:
        raise ValueError(f"the {role} {excerpt(text)} is not a usable price")
    return price


def _volume(text: str, mark: str | None) -> int | None:
    """No indicator needs the volume, so an unreadable one does not cost the bar."""
    scale = _SCALES.get(text[-1:].lower(), 1)
    with suppress(ValueError):
        if (volume := cells.read_number(text[:-1] if scale > 1 else text, mark)) >= 0:
            return int(volume * scale)
    return None
