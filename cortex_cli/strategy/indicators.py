"""The `ta.*` fields, from completed daily bars.

A smoothed indicator depends on where its history starts. Each name therefore uses a fixed number of bars, so that its
value is the same whether a hundred bars are at hand or ten years of them.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from math import fsum, sqrt
from typing import Any, NamedTuple

from cortex_cli.domain.market import Bar
from cortex_cli.strategy.cards import Unavailable

_NAME = re.compile(r"ta\.([A-Za-z]+?)([1-9]\d*)?(Pct)?")
_PLACES = 8
"""Rounding here drops the noise of floats, so that a flat average of 20.10 equals a rule's 20.10."""


def _closes(bars: Sequence[Bar]) -> list[float]:
    return [float(bar.close) for bar in bars]


def _candles(bars: Sequence[Bar]) -> list[Any]:
    from talipp.ohlcv import OHLCV  # type: ignore[import-untyped]

    return [OHLCV(float(bar.open), float(bar.high), float(bar.low), float(bar.close)) for bar in bars]


def _sma(bars: Sequence[Bar], period: int) -> float:
    return fsum(_closes(bars)) / period


def _latest(name: str, *arguments: object) -> Any:
    """The last value of one of talipp's indicators. It is imported here, so that a tick with none does not load it."""
    return getattr(import_module("talipp.indicators"), name)(*arguments)[-1]


def _ema(bars: Sequence[Bar], period: int) -> float:
    return float(_latest("EMA", period, _closes(bars)))


def _rsi(bars: Sequence[Bar], period: int) -> float:
    """A price that never moved is neither overbought nor oversold, though talipp gives it 100."""
    closes = _closes(bars)
    return 50.0 if min(closes) == max(closes) else float(_latest("RSI", period, closes))


def _bands(bars: Sequence[Bar], period: int) -> tuple[float, float]:
    closes = _closes(bars)
    mean = fsum(closes) / period
    reach = 2 * sqrt(fsum((close - mean) ** 2 for close in closes) / period)
    return mean - reach, mean + reach


def _percent_b(bars: Sequence[Bar], period: int, price: float) -> float | Unavailable:
    lower, upper = _bands(bars, period)
    if not round(upper - lower, _PLACES):
        return Unavailable(f"the last {period} closes are all the same, so the bands have no width")
    return (price - lower) / (upper - lower) * 100


class _Kind(NamedTuple):
    """It needs `per_period` x N + `extra` bars: enough to leave its starting value next to no weight."""

    per_period: int
    extra: int
    compute: Callable[..., float | Unavailable]
    needs_price: bool = False


_KINDS = {
    "smaN": _Kind(1, 0, _sma),
    "emaN": _Kind(4, 0, _ema),
    "rsiN": _Kind(8, 8, _rsi),
    "atrN": _Kind(8, 8, lambda bars, period: _latest("ATR", period, _candles(bars))),
    "adxN": _Kind(11, 8, lambda bars, period: _latest("ADX", period, period, _candles(bars)).adx),
    "rocN": _Kind(1, 1, lambda bars, period: float((bars[-1].close / bars[0].close - 1) * 100)),
    "macdHist": _Kind(0, 130, lambda bars, period: _latest("MACD", 12, 26, 9, _closes(bars)).histogram),
    "bbLowerN": _Kind(1, 0, lambda bars, period: _bands(bars, period)[0]),
    "bbUpperN": _Kind(1, 0, lambda bars, period: _bands(bars, period)[1]),
    "bbPercentBN": _Kind(1, 0, _percent_b, needs_price=True),
    "priceVsSmaNPct": _Kind(1, 0, lambda bars, period, price: (price / _sma(bars, period) - 1) * 100, True),
    "priceVsEmaNPct": _Kind(4, 0, lambda bars, period, price: (price / _ema(bars, period) - 1) * 100, True),
}


@cache
def _parse(name: str) -> tuple[_Kind, int]:
    found = _NAME.fullmatch(name)
    kind = _KINDS.get(f"{found[1]}{'N' if found[2] else ''}{found[3] or ''}") if found else None
    if found is None or kind is None or (kind.per_period and int(found[2] or 0) < 2):
        raise ValueError(f"{name} is not an indicator")
    return kind, int(found[2] or 0)


def bars_needed(name: str) -> int:
    """Raises ValueError for a name that is not a `ta.*` field."""
    kind, period = _parse(name)
    return kind.per_period * period + kind.extra


def needs_price(name: str) -> bool:
    return _parse(name)[0].needs_price


def indicator(name: str, bars: Sequence[Bar], price: float | Unavailable | None = None) -> float | Unavailable:
    """Bars run oldest first. `price` is the current price, or why there is none."""
    (kind, period), count = _parse(name), bars_needed(name)
    if len(bars) < count:
        return Unavailable(f"it needs {count} daily bars, and there are {len(bars)}")
    if not kind.needs_price:
        value, places = kind.compute(bars[-count:], period), _PLACES
    elif price is None or isinstance(price, Unavailable):
        return price or Unavailable("it needs a current price")
    else:
        value, places = kind.compute(bars[-count:], period, price), 2
    return value if isinstance(value, Unavailable) else round(value, places) + 0.0  # Adding zero turns -0.0 into 0.0.
