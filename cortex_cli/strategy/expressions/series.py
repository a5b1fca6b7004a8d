"""The indicators, each over a whole history at once and seeded as TA-Lib seeds it.

Each takes values with no gaps and returns its results from the first bar that has one. They are plain Python because
TA-Lib needs numpy, which is 110 MB and slow to import, and because its running sums drift.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, compress, count, repeat
from math import fsum, inf, sqrt
from operator import is_, sub
from typing import NamedTuple

from cortex_cli.strategy.expressions.operators import in_range

Values = Sequence[float]

_SCALE = 2**120
"""Window sums are of integers, at this scale. They are exact, so none depends on the bars before its window."""


def _scaled(values: Values) -> list[int]:
    scale = float(_SCALE)
    return [(value * scale).__trunc__() for value in values]


def _window_sums(totals: list[int], period: int) -> Iterable[int]:
    """`totals` are running totals that start at 0."""
    return map(sub, totals[period:], totals)


@lru_cache(maxsize=128)  # A sweep averages the same closes over many periods.
def _running_totals(values: tuple[float, ...]) -> list[int]:
    return list(accumulate(_scaled(values), initial=0))


def _sma(values: Values, period: int) -> Values:
    divisor = float(period * _SCALE)
    return [total / divisor for total in _window_sums(_running_totals(tuple(values)), period)]


def _stdev(values: Values, period: int) -> Values:
    totals, divisor = _running_totals(tuple(values)), float(period * _SCALE)
    squared = list(accumulate((each * each for each in _scaled(values)), initial=0))
    sums = zip(_window_sums(totals, period), _window_sums(squared, period), strict=True)
    return [sqrt(period * squares - total * total) / divisor for total, squares in sums]


def _smoothed(values: Values, period: int, weight: float) -> list[float]:
    """Starts at the mean of the first `period` values, and moves `weight` of the way to each later one."""
    level = fsum(values[:period]) / period
    return [level] + [level := level + (value - level) * weight for value in values[period:]]


def _ema(values: Values, period: int) -> Values:
    return _smoothed(values, period, 2 / (period + 1))


def _macd(values: Values, fast: int, slow: int) -> Values:
    """The fast average starts on the same bar as the slow one."""
    return list(map(sub, _ema(values[slow - fast :], fast), _ema(values, slow)))


def _rsi(values: Values, period: int) -> Values:
    changes = list(map(sub, values[1:], values))
    gains = _smoothed([change if change > 0.0 else 0.0 for change in changes], period, 1 / period)
    moves = _smoothed(list(map(abs, changes)), period, 1 / period)
    return [gain / move * 100.0 if move else 50.0 for gain, move in zip(gains, moves, strict=True)]


def _roc(values: Values, period: int) -> Sequence[float | None]:
    pairs = zip(values[period:], values, strict=False)
    return [in_range((now / then - 1.0) * 100.0) if then else None for now, then in pairs]


def _highest(values: Values, period: int) -> Values:
    """The window is searched again only when its highest value leaves it."""
    results, top, leaves = [], -inf, 0
    for at, value in enumerate(values):
        if value >= top:
            top, leaves = value, at + period
        elif at == leaves:
            newest_first = values[at - period + 1 : at + 1][::-1]
            top = max(newest_first)
            leaves = at - newest_first.index(top) + period
        results.append(top)
    return results[period - 1 :]


def _lowest(values: Values, period: int) -> Values:
    return [-each for each in _highest([-value for value in values], period)]


def _true_ranges(highs: Values, lows: Values, closes: Values) -> Values:
    bars = zip(highs[1:], lows[1:], closes, strict=False)
    return [(high if high > before else before) - (low if low < before else before) for high, low, before in bars]


def _atr(highs: Values, lows: Values, closes: Values, period: int) -> Values:
    return _smoothed(_true_ranges(highs, lows, closes), period, 1 / period)


def _adx(highs: Values, lows: Values, period: int) -> Values:
    """The true range divides both directions, so it cancels. A bar before any movement leaves the average as it is."""
    plus = minus = level = 0.0
    results, kept = [], 1 - 1 / period
    for at, (up, down) in enumerate(zip(map(sub, highs[1:], highs), map(sub, lows, lows[1:]), strict=True), 1):
        if at >= period:
            plus, minus = plus * kept, minus * kept
        if up > down and up > 0.0:
            plus += up
        elif down > up and down > 0.0:
            minus += down
        if at >= period and (total := plus + minus):
            level = (level * kept if at >= 2 * period else level) + 100.0 * abs(plus - minus) / total / period
        results.append(level)
    return results[2 * period - 2 :]


class Indicator(NamedTuple):
    compute: Callable[..., Sequence[float | None]]
    usage: str
    period_min: int
    lookback: Callable[[int], int]
    """How many bars come before its first value, given its longest period."""
    settling: int = 0
    """For each bar of its period, how many more leave its seed under a billionth of the weight."""
    columns: tuple[str, ...] = ()
    """The bars that it always reads. With none, it takes any series."""

    def over(self, columns: Sequence[Sequence[float | None]], periods: Sequence[int]) -> list[float | None]:
        """One result for each bar. After an unknown value it starts again, as at the start of a history."""
        first, lookback = columns[0], self.lookback(periods[-1])
        results: list[float | None] = [None] * len(first)
        start = 0
        unknown = () if isinstance(first, array) else compress(count(), map(is_, first, repeat(None)))
        for end in [*unknown, len(first)]:
            if end - start > lookback:
                results[start + lookback : end] = self.compute(*(each[start:end] for each in columns), *periods)
            start = end + 1
        return results


INDICATORS = {
    "sma": Indicator(_sma, "sma(20)", 1, lambda period: period - 1),
    "ema": Indicator(_ema, "ema(20)", 1, lambda period: period - 1, 11),
    "rsi": Indicator(_rsi, "rsi(14)", 2, lambda period: period, 21),
    "roc": Indicator(_roc, "roc(20)", 1, lambda period: period),
    "stdev": Indicator(_stdev, "stdev(20)", 2, lambda period: period - 1),
    "highest": Indicator(_highest, "highest(20)", 1, lambda period: period - 1),
    "lowest": Indicator(_lowest, "lowest(20)", 1, lambda period: period - 1),
    "atr": Indicator(_atr, "atr(14)", 1, lambda period: period, 21, ("high", "low", "close")),
    "adx": Indicator(_adx, "adx(14)", 2, lambda period: 2 * period - 1, 25, ("high", "low")),
    "macd": Indicator(_macd, "macd(12, 26)", 2, lambda period: period - 1, 14, ("close",)),
}
