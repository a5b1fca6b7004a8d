"""The functions of the expression language against TA-Lib, on invented prices."""

import random
from datetime import date, timedelta

import numpy as np
import pytest
import talib

from cortex_cli.strategy.chart import Chart
from cortex_cli.strategy.expressions.evaluation import Live, Subject, bind, value_of
from cortex_cli.strategy.expressions.parsing import Kind, Scope, parse


def invented(count, seed=1, flat=range(0)):
    """Columns as arrays. The bars in `flat` do not move at all."""
    chance, close, rows = random.Random(seed), 50.0, []
    for at in range(count):
        before, reach = close, 0 if at in flat else 0.02
        close = round(close * (1 + chance.gauss(0, reach)), 2)
        high, low = (
            max(before, close) * (1 + chance.random() * reach),
            min(before, close) * (1 - chance.random() * reach),
        )
        rows.append((before, round(high, 2), round(low, 2), close, chance.randrange(10**5, 10**8)))
    return np.array(rows, dtype=float).T.copy()


def values(text, columns, first=0):
    """The expression on each bar from `first`, with NaN for unknown."""
    days = [date(2000, 1, 1) + timedelta(at) for at in range(columns.shape[1])]
    charts, expression = {"A": Chart(days, *columns.tolist())}, parse(text, Kind.NUMBER, Scope({}, ()))
    bound = (bind(expression, Subject("A", day + timedelta(1), charts, {}.get)) for day in days[first:])
    return np.array([value_of(each, Live()) for each in bound], dtype=float)


CASES = {
    **{
        f"{name}({period})": lambda o, h, low, c, v, function=function, period=period: function(c, period)
        for name, function in {
            "sma": talib.SMA,
            "ema": talib.EMA,
            "rsi": talib.RSI,
            "roc": talib.ROC,
            "stdev": talib.STDDEV,
            "highest": talib.MAX,
            "lowest": talib.MIN,
        }.items()
        for period in (2, 14, 100)
    },
    **{
        f"{name}({period})": lambda o, h, low, c, v, function=function, period=period: function(h, low, c, period)
        for name, function in {"atr": talib.ATR, "adx": talib.ADX}.items()
        for period in (2, 14, 50)
    },
    "atr(1)": lambda o, h, low, c, v: talib.ATR(h, low, c, 1),
    "macd(12, 26)": lambda o, h, low, c, v: talib.MACD(c, 12, 26, 1)[0],
    "ema(macd(12, 26), 9)": lambda o, h, low, c, v: talib.MACD(c, 12, 26, 9)[1],
    "sma(volume, 20)": lambda o, h, low, c, v: talib.SMA(v, 20),
    "ema(rsi(ema(open, 5), 3), 8)": lambda o, h, low, c, v: talib.EMA(talib.RSI(talib.EMA(o, 5), 3), 8),
    "sma(close - sma(5), 4)": lambda o, h, low, c, v: talib.SMA(c - talib.SMA(c, 5), 4),
    "stdev(roc(1), 20)": lambda o, h, low, c, v: talib.STDDEV(talib.ROC(c, 1), 20),
    "highest((high + low) / 2, 9)[3]": lambda o, h, low, c, v: np.r_[[np.nan] * 3, talib.MAX((h + low) / 2, 9)[:-3]],
}


@pytest.mark.parametrize("text", CASES)
@pytest.mark.parametrize("flat", [range(0), range(40), range(150, 170)], ids=["moving", "flat first", "flat later"])
def test_every_bar_agrees_from_the_first_that_has_a_value(text, flat):
    columns = invented(300, flat=flat)
    np.testing.assert_allclose(values(text, columns), CASES[text](*columns), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("text", CASES)
def test_the_bars_it_asks_for_give_the_value_of_the_whole_history(text):
    columns, count = invented(3000, seed=2), parse(text, Kind.NUMBER, Scope({}, ())).bars_needed
    assert count < 2500
    assert values(text, columns[:, -count:], count - 1)[0] == pytest.approx(CASES[text](*columns)[-1], rel=1e-7)


def test_sums_do_not_drift():
    columns = invented(400, flat=range(380, 400))
    assert values("sma(7)", columns)[-1] == columns[3][-1]
    assert values("stdev(7)", columns)[-1] == 0
    assert values("sma(50)", columns)[-1] == values("sma(50)", columns[:, -50:])[-1]


def test_the_longest_periods_that_the_manual_promises_settle_within_the_limit_on_bars():
    _, high, low, close, _ = columns = invented(7000, seed=3)
    whole = {"ema(400)": talib.EMA(close, 400), "rsi(225)": talib.RSI(close, 225)}
    whole |= {"atr(225)": talib.ATR(high, low, close, 225), "adx(180)": talib.ADX(high, low, close, 180)}
    for text, expected in whole.items():
        assert values(text, columns[:, -5000:], 4999)[0] == pytest.approx(expected[-1], rel=1e-6)
