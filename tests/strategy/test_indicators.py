import numpy
import pytest
import talib

from cortex_cli.domain.fields import SYMBOL_FIELDS
from cortex_cli.strategy.cards import Unavailable
from cortex_cli.strategy.indicators import bars_needed, indicator
from tests.support.bars import bars_of, walk

BARS, PRICE = walk(900, seed=1), 250.0
NAMES = [field.name for field in SYMBOL_FIELDS if field.name.startswith("ta.")]


def oracle(bars, period):
    high, low, close = (numpy.array([float(getattr(bar, part)) for bar in bars]) for part in ("high", "low", "close"))
    upper, _, lower = talib.BBANDS(close, period, 2, 2)
    sma, ema = talib.SMA(close, period), talib.EMA(close, period)
    return {
        "ta.rsiN": talib.RSI(close, period),
        "ta.smaN": sma,
        "ta.emaN": ema,
        "ta.priceVsSmaNPct": (PRICE - sma) / sma * 100,
        "ta.priceVsEmaNPct": (PRICE - ema) / ema * 100,
        "ta.bbUpperN": upper,
        "ta.bbLowerN": lower,
        "ta.bbPercentBN": (PRICE - lower) / (upper - lower) * 100,
        "ta.macdHist": talib.MACD(close)[2],
        "ta.atrN": talib.ATR(high, low, close, period),
        "ta.adxN": talib.ADX(high, low, close, period),
        "ta.rocN": talib.ROC(close, period),
    }


@pytest.mark.parametrize("period", [2, 14, 50])
@pytest.mark.parametrize("pattern", NAMES)
def test_every_field_agrees_with_ta_lib_on_the_whole_history(pattern, period):
    for end in (700, 800, 900):
        value = indicator(pattern.replace("N", str(period)), BARS[:end], PRICE)
        slack = 0.1 if pattern in ("ta.rsiN", "ta.adxN", "ta.emaN", "ta.priceVsEmaNPct") else 0.006
        assert value == pytest.approx(oracle(BARS[:end], period)[pattern][-1], abs=slack)


@pytest.mark.parametrize("name", [name.replace("N", "14") for name in NAMES])
def test_more_history_changes_nothing_and_less_gives_no_value(name):
    count = bars_needed(name)
    assert indicator(name, BARS[-count:], PRICE) == indicator(name, BARS, PRICE)
    short = indicator(name, BARS[-count + 1 :], PRICE)
    assert short == Unavailable(f"it needs {count} daily bars, and there are {count - 1}")


def test_a_price_that_never_moves():
    flat = [bar._replace(high=bar.close, low=bar.close) for bar in bars_of([20.1] * 200)]
    names = ("ta.rsi14", "ta.sma20", "ta.macdHist", "ta.adx14", "ta.atr14")
    assert [indicator(name, flat) for name in names] == [50, 20.1, 0, 0, 0]
    assert "no width" in indicator("ta.bbPercentB20", flat, 20.1).reason


@pytest.mark.parametrize("name", ["ta.rsi", "ta.rsiN", "ta.rsi1", "ta.macdHist9", "ta.vwap5", "rsi14"])
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match="not an indicator"):
        bars_needed(name)
