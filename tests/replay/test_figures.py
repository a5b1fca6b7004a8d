import io
import sys
from itertools import accumulate, pairwise
from math import isqrt
from random import Random
from statistics import quantiles

import pytest

from cortex_cli.app.console import Console
from cortex_cli.app.home import Home
from cortex_cli.capabilities.strategy.replay import replay
from cortex_cli.capabilities.strategy.replay_options import ReplayArgs
from cortex_cli.replay import resampling
from cortex_cli.replay.figures import drawdowns
from tests.support.past import DAYS, trend_follower, walk, write_closes


def near(expected):
    return pytest.approx(expected, abs=2e-4)


def test_the_figures_agree_with_empyrical(desk):
    import empyrical
    import pandas

    result = trend_follower(desk, len(DAYS)).run("replay", "--benchmark", "BBB").json
    summary, index = result["summary"], pandas.to_datetime([each["day"] for each in result["equity"]])
    curves = [2000, *(float(each["equity"]) for each in result["equity"])], walk("BBB", len(DAYS))
    own, market = (pandas.Series(each).pct_change()[1:].set_axis(index) for each in curves)
    sessions_a_year = len(index) * 365.25 / ((index[-1] - index[0]).days + 1)  # Cortex compounds over calendar time.
    for ours, returns in ((summary, own), (summary["benchmark"], market)):
        theirs = {
            "returnPct": empyrical.cum_returns_final(returns) * 100,
            "annualReturnPct": empyrical.annual_return(returns, annualization=sessions_a_year) * 100,
            "maxDrawdownPct": empyrical.max_drawdown(returns) * -100,
            "volatilityPct": empyrical.annual_volatility(returns) * 100,
            "sharpe": empyrical.sharpe_ratio(returns),
            "sortino": empyrical.sortino_ratio(returns),
            "calmar": empyrical.calmar_ratio(returns, annualization=sessions_a_year),
        }
        assert {name: float(ours[name]) for name in theirs} == near(theirs)
    alpha, beta = empyrical.alpha_beta(own, market)
    against = [float(summary["benchmark"][name]) for name in ("alphaPct", "beta", "correlation")]
    assert against == near([alpha * 100, beta, own.corr(market)])
    for ours, returns, period in (
        (result["breakdown"]["monthlyReturnsPct"], own, "monthly"),
        (result["breakdown"]["yearlyReturnsPct"], own, "yearly"),
        (summary["benchmark"]["yearlyReturnsPct"], market, "yearly"),
    ):
        assert [float(each) for each in ours.values()] == near(list(empyrical.aggregate_returns(returns, period) * 100))
    assert float(result["equity"][-1]["benchmark"]) == pytest.approx(curves[1][-1] * 20, abs=0.01)


def test_the_figures_of_trades_and_drawdowns(desk):
    desk.profile(exit={"trailingStopPct": None, "maxHoldDays": None}, paper={"startingCash": 1000, "feePerOrder": 1})
    histories = {"AAA": [100, 90], "BBB": [200, 200, 200, 180], "CCC": [100] * 6 + [120, 120], "DDD": [100] * 7 + [99]}
    for symbol, closes in histories.items():
        write_closes(desk, symbol, closes)
        desk.signal(symbol, timestamp=f"{DAYS[0]}T09:00")
    result = desk.run("replay")
    assert [(each["symbol"], each["pnl"]) for each in result["trades"]] == [
        ("AAA", "-7"),
        ("BBB", "-12"),
        ("CCC", "13"),
    ]
    expected = {"expectancy": "-2", "averageWin": "13", "averageLoss": "-9.5", "bestTrade": "13", "worstTrade": "-12"}
    expected |= {"expectancyPct": "0", "longestLosingStreak": 2, "fees": "6"}
    assert {name: result["summary"][name] for name in expected} == expected
    assert float(result["summary"]["averageDaysHeld"]) == pytest.approx((1 + 3 + 8) / 3, abs=0.28)
    assert list(result["breakdown"]["bySymbol"]) == ["CCC", "AAA", "BBB"]
    assert "Average loss -$9.50" in " ".join(desk.text("replay").out.split())


def test_each_drawdown_has_its_dates(desk):
    trend_follower(desk, 1, ["AAA"], buyWhen="close > 0", sellWhen="close < 0")
    write_closes(desk, "AAA", [100, 100, 90, 100, 200, 150, 100, 120])
    found = [list(each.values()) for each in desk.run("replay")["breakdown"]["drawdowns"]]
    day = [str(each) for each in DAYS]
    assert found == [[day[4], day[6], None, "13.0435", 3], [day[1], day[2], day[3], "1.5", 2]]


def test_the_interval_is_that_of_resampling_day_by_day():
    """The same draws, with every resampled curve written out in full."""
    values = walk(1, 48)
    growth, random, curves = [b / a for a, b in pairwise(values)], Random(resampling._SEED), []
    for _ in range(resampling.RESAMPLES):
        days = [(start + step) % 47 for start in random.choices(range(47), k=8) for step in range(isqrt(47))][:47]
        curves.append(list(accumulate((growth[day] for day in days), lambda a, b: a * b, initial=1)))
    gains, falls = [(each[-1] - 1) * 100 for each in curves], [max(drawdowns(each)) for each in curves]
    ends = [quantiles(each, n=1000, method="inclusive")[at] for each in (gains, falls) for at in (24, 974)]
    assert list(resampling.interval(values)) == near([*ends, sum(each < 0 for each in gains) / 10, 6])


def test_the_interval_stands_beside_the_figures(desk):
    first, again = (trend_follower(desk, 80).run("replay") for _ in range(2))
    luck = first["interval"]
    assert luck == again["interval"]
    assert float(luck["returnLowPct"]) < float(first["summary"]["returnPct"]) < float(luck["returnHighPct"])
    assert f"95% interval: return {float(luck['returnLowPct']):.2f}% to" in desk.text("replay").out
    assert desk.run("replay", "--to", DAYS[20])["interval"] is None


def test_brief_charts_the_whole_period(desk):
    trend_follower(desk, 120, [f"A{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUV"])
    desk.profile(paper={"startingCash": 20000})
    assert desk.text("replay", "--brief", "--to", DAYS[40]).out == desk.text("replay", "--to", DAYS[40]).out
    whole, brief = desk.run("replay", "--to", DAYS[40]), desk.run("replay", "--brief", "--to", DAYS[40])
    symbols = list(whole["breakdown"]["bySymbol"])
    assert (len(symbols), list(brief["breakdown"]["bySymbol"])) == (22, symbols[:10] + symbols[-10:])
    assert (brief["equity"], "curve" in brief.json) == (whole["equity"][-20:], False)


@pytest.mark.parametrize(
    ("more", "steps"),
    [
        ({}, 2),
        ({"holdout": DAYS[20]}, 4),
        ({"walk_forward": 2}, 10),
        ({"against": "cortex.json"}, 10),
        ({"set": []}, 10),
    ],
)
def test_progress_runs_once_from_nothing_to_the_whole(desk, monkeypatch, more, steps):
    """A sweep moves it once for each of its runs, and a run of its own once for each day."""
    monkeypatch.chdir(trend_follower(desk, 40).home)
    heard = []
    home = Home(desk.home, console=Console(on_progress=lambda *step: heard.append(step)))
    replay(home, ReplayArgs(**{"set": ["strategies[0].params.fast=2,3"]} | more))
    (total,), done = {total for _, total in heard}, [done for done, _ in heard]
    assert (done[0], done[-1], done) == (0, total, sorted(set(done)))
    assert len(done) > steps


def test_the_bar_is_only_for_a_terminal(desk, monkeypatch):
    assert trend_follower(desk, 10).run("replay").err == ""
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    replay(Home(desk.home), ReplayArgs())
    assert terminal.getvalue().endswith("#] 100%\x1b[K\r\x1b[K")
