"""Invented daily bars that always end on the last trading day, so that a demonstration works on any date."""

from collections.abc import Collection
from datetime import date
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

from cortex_cli.adapters.files.quotes import read_by_symbol
from cortex_cli.domain.calendar import Calendar
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar
from cortex_cli.domain.money import to_decimal

BARS_MAX = 10_000
_STEP = Decimal("0.0001")
_WICK = Decimal("0.005")


class BarFixture:
    """Each symbol has waypoints, `[trading days ago, close]`, joined by straight lines. 1 is the last trading day."""

    remote = False

    def __init__(self, path: Path, calendar: Calendar) -> None:
        self._path, self._calendar = path, calendar

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        scripts = read_by_symbol(self._path)
        found: dict[str, list[Bar]] = {}
        for symbol in symbols:
            if symbol in scripts and count > 0:
                closes = _closes(self._waypoints(symbol, scripts[symbol]))
                day, bars = before, []
                for close, opening in list(pairwise([*closes, closes[-1]]))[:count]:
                    day = self._calendar.previous_trading_day(day)
                    high, low = max(opening, close) * (1 + _WICK), min(opening, close) * (1 - _WICK)
                    bars.append(Bar(day, opening, high, low, close))
                found[symbol] = bars[::-1]
        return found

    def _waypoints(self, symbol: str, script: object) -> list[tuple[int, Decimal]]:
        points: dict[int, Decimal] = {}
        for point in script if isinstance(script, list) else ():
            ago, close = point if isinstance(point, list) and len(point) == 2 else (None, None)
            price = to_decimal(close)
            if not (isinstance(ago, int) and 1 <= ago <= BARS_MAX and price and price >= _STEP):
                points.clear()
                break
            points[ago] = price
        if 1 not in points:
            raise ServiceError(
                f"{self._path}: {symbol} must be a list of [trading days ago, close], with days from 1 to {BARS_MAX} "
                "and a close for day 1, such as [[250, 80], [1, 100]]"
            )
        return sorted(points.items())


def _closes(points: list[tuple[int, Decimal]]) -> list[Decimal]:
    """The close of every day, newest first, on straight lines between the points."""
    closes = [
        (near + (far - near) * step / (end - start)).quantize(_STEP)
        for (start, near), (end, far) in pairwise(points)
        for step in range(end - start)
    ]
    return [*closes, points[-1][1]]
