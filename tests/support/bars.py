"""Invented bars for tests."""

import random
from datetime import date
from decimal import Decimal

from cortex_cli.domain.calendar import Calendar
from cortex_cli.domain.market import Bar

TODAY = date(2026, 3, 2)
HEADER = "Date,Open,High,Low,Close,Volume\n"


def bars_of(closes, before=TODAY):
    """Each bar reaches a dollar either side of its close. The last is on the trading day before `before`."""
    bars = []
    for close in map(Decimal, map(str, reversed(closes))):
        before = Calendar().previous_trading_day(before)
        bars.append(Bar(before, close, close + 1, close - 1, close, 1000))
    return bars[::-1]


def walk(count, seed):
    chance, closes = random.Random(seed), [200.0]
    while len(closes) < count:
        closes.append(round(closes[-1] * chance.uniform(0.98, 1.021), 2))
    return [
        bar._replace(high=bar.high + chance.randrange(3), low=bar.low - chance.randrange(3)) for bar in bars_of(closes)
    ]


def as_csv(bars):
    return HEADER + "".join(",".join(map(str, bar)) + "\n" for bar in bars)
