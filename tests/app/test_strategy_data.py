"""The StrategyData port of a real home. Each `with data_of(desk)` stands for one tick."""

from contextlib import contextmanager

import pytest

from cortex_cli.adapters.common import daily
from cortex_cli.app.home import Home
from cortex_cli.app.settings import active_profile
from cortex_cli.app.wiring import open_engine
from cortex_cli.domain.errors import ServiceError
from cortex_cli.strategy.cards import Unavailable
from tests.support.bars import TODAY, as_csv, bars_of

SYMBOLS = [f"S{number}" for number in range(25)]
DIP = {"name": "dip", "universe": "u.txt", "buyWhen": "close > sma(3)"}


@contextmanager
def data_of(desk, **options):
    home = Home(desk.home, simulated_now=desk.now, env=desk.env)
    with open_engine(home, active_profile(home), **options) as (engine, _):
        yield engine.data


def closes(desk, symbols, count=3, **options):
    with data_of(desk, **options) as data:
        return {symbol: list(chart.closes) for symbol, chart in data.charts(symbols, count, TODAY).items()}


@pytest.mark.parametrize("name", ["alpaca", "robinhood"])
def test_a_services_bars_are_fetched_once_a_day(desk, request, name):
    service = request.getfixturevalue(name)
    service.bars = dict.fromkeys(SYMBOLS, bars_of([10, 11, 12, 13]))
    assert closes(desk, [*SYMBOLS, "NONE"]) == {each: [11, 12, 13] for each in SYMBOLS}
    service.bars = dict.fromkeys(SYMBOLS, bars_of([20, 21, 22, 23]))
    desk.wait(hours=5)
    next(desk.home.glob("state/daily-*/*/S1.json")).write_text("[1,")
    assert closes(desk, ["S0", "S1"]) == {"S0": [11, 12, 13], "S1": [21, 22, 23]}
    assert closes(desk, ["S0"], 4) == {"S0": [20, 21, 22, 23]}


def test_a_long_universe_is_finished_over_several_ticks(desk, robinhood, monkeypatch):
    monkeypatch.setattr(daily, "CALLS_MAX", 2)
    robinhood.bars = dict.fromkeys(SYMBOLS, bars_of([11, 12, 13]))
    with pytest.raises(ServiceError, match="bars of 5 symbol"):
        closes(desk, SYMBOLS)
    assert list(closes(desk, SYMBOLS)) == SYMBOLS


@pytest.mark.parametrize("condition", ["close > sma(3)", "ta.sma3 > 12"])
def test_a_strategy_buys_at_the_tick_that_finishes_its_universe(desk, robinhood, monkeypatch, condition):
    monkeypatch.setattr(daily, "CALLS_MAX", 2)
    robinhood.bars = dict.fromkeys(SYMBOLS, bars_of([13, 12, 11])) | {"S24": bars_of([12, 13, 14])}
    desk.profile(strategies=[DIP | {"universe": SYMBOLS, "buyWhen": condition}])
    desk.quote(S24=14)
    assert "the next tick goes on" in desk.run("intake", code=4).out
    desk.run("intake")
    assert desk.shares() == {"S24": "1"}


def test_a_removed_strategy_keeps_its_atr_stop(priced):
    priced.profile(strategies=[DIP | {"universe": ["KO"], "exit": {"atrStopMultiplier": 1, "atrPeriod": 2}}])
    priced.quote(KO=60)
    priced.run("intake")
    priced.profile(strategies=[])
    priced.manage(KO=57)
    assert [each["rule"] for each in priced.trades()] == ["atr-stop"]


def test_a_signals_own_sector_counts_where_the_file_has_none(desk):
    desk.write("companies.csv", "symbol,sector\nKO,Staples\n")
    desk.profile(entry={"rules": []}, strategies=[{"name": "oil", "source": "inbox", "buyWhen": "sector == 'Energy'"}])
    desk.quote(KO=60, XOM=100)
    for symbol in ("KO", "XOM"):
        desk.signal(symbol, sector="Energy")
    desk.run("intake")
    assert desk.shares() == {"XOM": "1"}


def test_a_late_bar_is_asked_for_again_and_a_dry_run_keeps_nothing(desk, alpaca):
    bars = bars_of([10, 11, 12, 13])
    alpaca.bars = {"S0": bars[:-1]}
    assert closes(desk, ["S0"], dry_run=True) == {"S0": [10, 11, 12]}
    assert not list(desk.home.glob("state/daily-*"))
    closes(desk, ["S0"])
    alpaca.bars = {"S0": bars}
    assert closes(desk, ["S0"]) == {"S0": [10, 11, 12]}
    desk.wait(minutes=15)
    assert closes(desk, ["S0"]) == {"S0": [11, 12, 13]}


def test_robinhood_gives_what_the_companies_file_does_not(desk, robinhood):
    desk.write("companies.csv", "symbol,sector,earningsDate\nS0,Mine,2026-03-04\nS1,,2026-01-20\n")
    robinhood.sectors = dict.fromkeys(SYMBOLS[:-1], "Finance")
    robinhood.earnings = [("S0", "2026-03-09"), ("S1", "2026-04-21"), ("S2", "2026-03-02"), ("S2", "2026-06-01")]
    for _ in range(2):
        with data_of(desk) as data:
            sectors, days = (data.fields(SYMBOLS, [name]) for name in ("sector", "daysToEarnings"))
        assert [sectors[each]["sector"] for each in ("S0", "S1", "S23")] == ["Mine", "Finance", "Finance"]
        assert [days[each]["daysToEarnings"] for each in ("S0", "S1", "S2")] == [2, 50, 0]
        assert isinstance(sectors["S24"]["sector"], Unavailable)
        assert isinstance(days["S3"]["daysToEarnings"], Unavailable)
        robinhood.sectors, robinhood.earnings = {}, []


def test_other_tickers_in_an_armed_universe_stop_buys(live):
    live.write("u.txt", "AAPL\nKO\n")
    live.arm(strategies=[{"name": "dip", "universe": "u.txt"}])
    live.write("u.txt", "KO # first now\nAAPL\n")
    assert not any("after arming" in each for each in live.run("status")["warnings"])
    live.write("u.txt", "KO\nGME\n")
    assert any("u.txt was edited after arming" in each for each in live.run("status")["warnings"])
    with data_of(live) as data:
        assert data.universe("u.txt") == ["AAPL", "KO"]


def test_prices_fetch_knows_the_universes(desk, alpaca):
    alpaca.bars = dict.fromkeys(["KO", "PG", "SPY"], bars_of([10, 11]))
    desk.write("u.txt", "KO, PG")
    desk.profile(strategies=[DIP | {"buyWhen": "of('spy', close > 1)"}])
    assert [each["symbol"] for each in desk.run("prices", "fetch")["saved"]] == ["KO", "PG", "SPY"]


@pytest.fixture
def priced(desk):
    desk.write("u.txt", "KO\nGONE\n")
    desk.write("prices/KO.csv", as_csv(bars_of(range(50, 60))))
    desk.profile(enrichment={"ta": {"provider": "file"}}, sources=[], entry={"rules": []})
    return desk


def test_replay_warns_of_what_it_does_differently(priced):
    priced.write("companies.csv", "symbol,sector\nKO,Staples\n")
    keys = {"buyWhen": "price > of('SPY', close)", "buyBetween": "10:00-11:00", "maxPerSector": 1}
    priced.profile(strategies=[DIP | keys])
    result = priced.run("replay")
    assert result["summary"]["unpriced"] == {"GONE": 1, "SPY": 1}
    for words in ("at the open only", "buyBetween is ignored", "companies.csv:2: a `sector`", "prices for GONE, SPY"):
        assert any(words in each for each in result["warnings"])


@pytest.mark.parametrize(
    ("condition", "companies", "cause"),
    [
        ("daysToEarnings > 3", "symbol,earningsDate\nKO,2026-04-20\n", "companies.csv:2 has no `asOf`"),
        ("sector == 'Energy'", None, "does not give `sector`, and Robinhood"),
        ("conviction.bullPoints > 1", None, "`conviction.bullPoints` was never recorded"),
    ],
)
def test_replay_refuses_what_it_cannot_know(priced, condition, companies, cause):
    if companies:
        priced.write("companies.csv", companies)
    priced.profile(strategies=[DIP | {"buyWhen": condition}])
    assert cause in priced.text("replay", code=2).err


def test_validate_names_a_bad_or_missing_companies_file(priced):
    priced.profile(strategies=[DIP | {"buyWhen": "daysToEarnings > 3"}])
    assert "does not give `daysToEarnings`" in str(priced.run("validate")["warnings"])
    priced.write("companies.csv", "KO,2026-04-20\n")
    assert "companies.csv:1: it needs a header" in str(priced.run("validate", code=2)["errors"])


def test_a_sweep_varies_params(priced):
    keys = {"universe": ["KO"], "params": {"floor": 1}, "buyWhen": "close > floor", "exit": {}}
    priced.profile(strategies=[DIP | keys])
    result = priced.run("replay", "--set", "strategies[0].params.floor=1,1000")
    held = {
        each["settings"]["strategies[0].params.floor"]: each["summary"]["openPositions"] for each in result["sweep"]
    }
    assert held == {1: 1, 1000: 0}
    assert "floor" in priced.text("replay", "--set", "strategies[0].params.flor=1,2", code=2).err
