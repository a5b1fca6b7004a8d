"""What the commands that look at an account show of its strategies, and of a buy's risk."""

import csv
from datetime import date

import pytest

from tests.app.test_notify import phone  # noqa: F401
from tests.support.bars import as_csv, bars_of

FALLING, RISING = list(range(130, 100, -1)), list(range(70, 100))
DIP = {
    "name": "dip",
    "universe": ["DOWN", "UP", "NEW"],
    "buyWhen": "close < sma(20)",
    "sellWhen": "close > sma(5)",
    "sizing": {"mode": "fixedShares", "value": 2},
}
TREND = {
    "name": "trend",
    "universe": ["UP", "DOWN", "SLOW"],
    "every": "week",
    "buyWhen": "close > sma(20)",
    "rankBy": "roc(10)",
    "maxPositions": 1,
    "exit": {"stopAt": "cost - 2 * atr(2)"},
    "sizing": {"mode": "fixedShares", "value": 10},
}


@pytest.fixture
def two(desk):
    desk.settings = {}
    desk.profile(execution="auto", quoteSource="file", enrichment={"ta": {"provider": "file"}}, strategies=[DIP, TREND])
    desk.profile(caps={"maxDollarsPerPosition": 5000, "maxSharesPerOrder": 100, "maxTotalExposure": 10000})
    slow = [90 + step / 10 for step in range(30)]
    for symbol, closes in {"DOWN": FALLING, "UP": RISING, "SLOW": slow, "NEW": FALLING[-6:]}.items():
        desk.write(f"prices/{symbol}.csv", as_csv(bars_of(closes)))
    desk.quote(DOWN=100, UP=100, SLOW=93, NEW=100)
    return desk


def line_with(text, *words):
    (line,) = (line for line in text.splitlines() if all(word in line for word in words))
    return " ".join(line.split())


def by_symbol(rows, key):
    return {row["symbol"]: row[key] for row in rows}


def test_a_home_with_only_the_default_strategy_never_names_it_in_text(desk):
    said = desk.buy(AAPL=100, MSFT=100)["events"]
    desk.manage(AAPL=90, MSFT=100)
    shown = [desk.text(*words).out for words in (["status"], ["orders"], ["trades"], ["proposals", "--all"])]
    shown += [desk.text("why", "MSFT").out, *(event["text"] for event in said if event["event"] != "settings_changed")]
    assert not [text for text in shown if "trategy" in text or " default" in text.replace("the defaults", "")]
    assert by_symbol(desk.trades(), "strategy") == {"AAPL": "default"}
    desk.run("report")
    assert "Results by strategy" not in (desk.home / "report.html").read_text()


@pytest.mark.parametrize(
    ("exits", "said"),
    [
        ({}, "$1,000.00, stop $95.00, $50.00 at risk"),
        ({"trailingStopPct": 2}, "$1,000.00, stop $98.00, $20.00 at risk"),
        ({"stopLossPct": None, "trailingStopPct": None}, "$1,000.00, no stop)"),
        ({"stopLossPct": None, "trailActivationPct": 3}, "$1,000.00, no stop level yet"),
    ],
)
def test_a_buy_shows_its_risk_wherever_it_is_put_to_its_owner(desk, phone, exits, said):  # noqa: F811
    desk.profile(execution="confirm", exit=exits, sizing={"value": 10}, caps={"maxDollarsPerPosition": 5000})
    desk.quote(AAPL=100)
    desk.signal("AAPL")
    assert said in desk.text("intake").out
    assert said in phone.take()
    assert said.rstrip(")") in desk.text("status").out
    (proposal,) = desk.proposals()
    assert desk.run("proposals", "--all")["proposals"] == [proposal]
    assert said in desk.text("confirm", proposal["id"]).out
    desk.run("audit", "--verify")


def test_a_requote_shows_the_risk_at_the_new_price(desk):
    desk.profile(execution="confirm")
    (proposal,) = desk.buy(AAPL=100)["proposals"]
    assert proposal["risk"] == {"dollars": "100", "stopPrice": "95", "dollarsAtRisk": "5", "noStop": False}
    desk.quote(AAPL=120)
    assert "$120.00, stop $114.00, $6.00 at risk" in desk.text("confirm", proposal["id"], "--requote").out


def test_proposals_name_their_strategy_and_its_stop(two, phone):  # noqa: F811
    two.profile(execution="confirm")
    for said in (two.text("intake").out, phone.take()):
        assert "buy 2 DOWN for dip at $100.00 ($200.00, no stop)" in said
        assert "buy 10 UP for trend at $100.00 ($1,000.00, stop $96.00, $40.00 at risk)" in said
    assert by_symbol(two.proposals(), "strategy") == {"DOWN": "dip", "UP": "trend"}
    assert "buy UP trend 10" in line_with(two.text("proposals").out, "at risk")
    name = by_symbol(two.proposals(), "id")["UP"]
    assert f"buy UP for trend ({name}) confirmed by cli ($1,000.00, stop $96.00" in two.text("confirm", name).out


def test_a_buy_that_adds_shows_the_stop_of_the_whole_position(two):
    sizing = {"mode": "fixedShares", "value": 1}
    two.profile(strategies=[{"name": "save", "universe": ["UP"], "maxBuys": 2, "sizing": sizing}])
    two.run("intake")
    two.at("2026-03-03T10:00")
    two.quote(UP=104)
    (added,) = two.run("intake")["proposals"]
    assert added["risk"] == {"dollars": "104", "stopPrice": "96.9", "dollarsAtRisk": "7.1", "noStop": False}
    assert {"rule": "stop-loss", "price": "96.9"}.items() <= two.positions()["UP"]["levels"][0].items()


def test_positions_orders_and_trades_name_their_strategy(two, phone):  # noqa: F811
    two.run("intake")
    assert by_symbol(two.positions().values(), "sellWhen") == {"DOWN": "close > sma(5)", "UP": None}
    status = two.text("status").out
    assert line_with(status, "DOWN", "$100.00").startswith("DOWN dip 2 ")
    assert line_with(status, "DOWN", "$100.00").endswith("close > sma(5)")
    phone.take()
    two.manage(DOWN=103, UP=95)
    assert "sold 10 UP for trend at $95.00" in phone.take()
    assert [(each["symbol"], each["strategy"]) for each in two.orders()] == [
        *(("DOWN", "dip"), ("UP", "trend"), ("UP", "trend"))
    ]
    assert "sell UP trend 10" in line_with(two.text("orders").out, "stop-loss")
    results = two.run("trades")["summary"]["byStrategy"]
    assert [(name, each["pnl"], each["unrealizedPnl"]) for name, each in results.items()] == [
        *(("dip", "0", "6"), ("trend", "-50", "0"))
    ]
    assert line_with(two.text("trades").out, "dip") == "dip 0 - - $0.00 1 $6.00"
    heading, row = csv.reader(two.text("trades", "--csv").out.splitlines())
    assert (heading[-3:], row[-3:]) == (["cost", "proceeds", "strategy"], ["1000.00", "950.00", "trend"])
    two.run("report")
    page = (two.home / "report.html").read_text()
    for shown in ("Results by strategy", "DOWN <small>dip", "UP <small>trend", "close &gt; sma(5)"):
        assert shown in page


def test_a_removed_strategy_still_shows_what_sells_its_holding(two):
    two.run("intake")
    two.profile(strategies=[TREND])
    assert two.positions()["DOWN"]["sellWhen"] == "close > sma(5)"
    assert "close > sma(5)" in two.text("why", "DOWN").out


def test_a_replay_gives_each_strategy_its_fills_and_results(two):
    for symbol, closes in {"DOWN": [*FALLING, 100, 110, 111], "UP": [*RISING, 100, 101, 102]}.items():
        two.write(f"prices/{symbol}.csv", as_csv(bars_of(closes, date(2026, 3, 5))))
    two.profile(strategies=[DIP | {"universe": ["DOWN"]}, TREND | {"universe": ["UP"]}])
    words = ("replay", "--from", "2026-03-02")
    result = two.run(*words)
    assert [(each["symbol"], each["action"], each["strategy"]) for each in result["fills"]] == [
        *(("DOWN", "buy", "dip"), ("UP", "buy", "trend"), ("DOWN", "sell", "dip"))
    ]
    assert by_symbol(result["trades"], "strategy") == {"DOWN": "dip"}
    assert [(each["symbol"], each["strategy"], each["unrealizedPnl"]) for each in result["open"]] == [
        ("UP", "trend", "20")
    ]
    said = two.text(*words).out
    assert line_with(said, "dip", "100.00%") == "dip 1 100.00% - $22.00 0 $0.00"
    assert "Entry card" not in said


def judged(desk, symbol):
    return {each["strategy"]: each for each in desk.run("why", symbol)["strategies"]}


def test_why_shows_each_term_the_rank_and_the_next_session_and_changes_nothing(two):
    two.run("intake")
    before = two.snapshot()
    dip, trend = judged(two, "SLOW").values()
    assert (dip["isCandidate"], dip["expressions"]) == (False, [])
    assert (trend["rank"], trend["passing"], trend["nextActs"]) == (2, 2, "2026-03-09")
    buy_when = trend["expressions"][0]
    assert {term["text"]: term["value"] for term in buy_when["terms"]} == pytest.approx(
        {"close > sma(20)": True, "close": 92.9, "sma(20)": 91.95}
    )
    said = two.text("why", "SLOW").out
    for line in (
        "dip: SLOW is not in its universe",
        "passes",
        "sma(20)  91.95",
        "Rank 2 of the 2",
        "acts on 2026-03-09",
    ):
        assert line in said
    held = two.text("why", "DOWN").out
    assert "Holding 2 DOWN for dip" in held and "sellWhen: close > sma(5)\n    fails" in held
    assert two.snapshot() == before


def test_why_says_what_is_unknown_and_what_is_in_no_universe(two):
    assert "is unknown: there is no value for sma(20)" in two.text("why", "NEW").out
    assert two.run("why", "ELSE")["summary"] == "ELSE is in no strategy's universe"
    assert not (two.home / "state").exists()


def test_why_answers_without_quotes_bars_or_a_universe(two):
    two.profile(strategies=[DIP | {"buyWhen": "price < sma(20)"}, TREND | {"universe": "large.txt"}])
    two.write("large.txt", "DOWN\n")
    two.run("intake")
    two.write("quotes.json", "{")
    (two.home / "large.txt").unlink()
    dip, trend = judged(two, "UP").values()
    assert "quotes.json" in dip["fault"] and "large.txt" in trend["fault"]
    assert dip["expressions"][0]["unknownBecause"] == "there is no value for price"
    (two.home / "prices" / "UP.csv").unlink()
    said = two.text("why", "UP").out
    assert "no daily bars up to 2026-02-27 for UP" in said and "Strategy trend cannot judge UP" in said


def test_why_keeps_no_bars_from_a_service_and_answers_when_it_refuses(two, alpaca):
    alpaca.bars.update(UP=bars_of(RISING))
    before = two.snapshot()
    assert judged(two, "UP")["trend"]["rank"] == 1
    assert two.snapshot() == before
    two.env = dict.fromkeys(two.env, "wrong-credential")
    assert "Strategy trend cannot judge UP: " in two.text("why", "UP").out
