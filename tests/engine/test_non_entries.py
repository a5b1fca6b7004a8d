"""Bullish signals that must buy nothing: covers, closes, and those that their source has taken back."""

import pytest

from tests.support.bars import HEADER

INBOX = {"type": "file", "name": "inbox", "path": "inbox/"}


def reasons(desk):
    return [each["reason"] for each in desk.events("entry_skipped")]


def at(time):
    return {"timestamp": f"2026-03-02T{time}"}


@pytest.mark.parametrize(
    "cells",
    [
        {"strategy": {"market_position": "flat", "prev_market_position": "short"}},
        {"strategy": {"market_position": "short", "order_id": "Long"}},
        {"message": {"strategy": {"prev_market_position": "short"}}},
        {"sentiment": "flat"},
        {"position_size": "0"},
        {"market_position": "long", "position_size": -2},
        {"strategy": {"order_id": "Close entry(s) order Short"}},
        {"strategy": {"order": {"id": "ShortExit2"}}},
        {"order_id": "Short"},
        {"comment": "Margin call"},
        {"position_intent": "buy_to_close"},
        {"Pos Effect": "TO CLOSE"},
        {"type": "Exit Short"},
        {"signal": "TP1"},
        {"reduceOnly": True},
        {"comment": "Exit Short Position"},
        {"comment": "Cover short AAPL"},
        {"alert_message": "Short SL hit"},
        {"reason": "cover"},
        *(
            {"comment": words}
            for words in ("Trailing Stop", "Take Profit 1 (Short)", "Closing short", "QQQ exit short")
        ),
        *({"comment": words} for words in ("Buy to cover 100 shares", "EOD Close", "Stopped out", "SX")),
        *({name: "Exit Short"} for name in ("alert_name", "note", "text", "tag", "trade_type")),
        *({"signal": words} for words in ("exit long", "Long TP", "sell", "hold")),
        *({"type": words} for words in ("Exit long", "exit_fill", "entry_cancel")),
        *({"position": held} for held in ("flat", "short", 0)),
        {"strategy_market_position": "flat"},
        {"tv": {"market_position": "flat"}},
        {"positionSide": "SHORT"},
        {"closePosition": True},
        {"Open/CloseIndicator": "C"},
        {"exit_reason": "roi"},
        {"status": "Closed"},
        {"position": "long", "comment": "Exit"},
    ],
    ids=str,
)
def test_a_cover_is_no_entry(desk, cells):
    desk.quote(AAPL=100)
    desk.signal("AAPL", "buy", **cells)
    desk.run("intake")
    assert (desk.orders(), reasons(desk)) == ([], ["not_an_entry"])


@pytest.mark.parametrize(
    "cells",
    [
        {"market_position": "long", "prev_market_position": "short", "order_id": "Exit Short"},
        {"prev_market_position": "short", "position_size": 3},
        {"comment": "Close above the 200 day", "order_id": "Recovery", "close": 100},
        {"comment": "Short covering rally", "reason": "Close short-term high"},
        {"sentiment": 0, "reduceOnly": False, "type": "short"},
        {"comment": "Buy stop", "signal": "SSL Long", "tag": "Trailing entry", "note": "Strong close. Long above 50"},
        {"name": "Close Brothers", "title": "Funds rush to cover shorts", "Position": "Director", "status": "open"},
        {"tv": {"prev_market_position": "flat"}, "previous_market_position": "flat", "news": {"sentiment": "bearish"}},
        {"position": 3, "exit": 55, "exit_reason": None, "reason": "Stop run reversal"},
    ],
    ids=str,
)
def test_a_buy_that_ends_long_is_an_entry(desk, cells):
    desk.quote(AAPL=100)
    desk.signal("AAPL", "buy", **cells)
    desk.run("intake")
    assert desk.shares() == {"AAPL": "1"}


@pytest.mark.parametrize(("turn", "shares"), [("09:51", {}), ("09:50", {"AAPL": "1"}), ("09:49", {"AAPL": "1"})])
@pytest.mark.parametrize("ticks_between", [0, 1])
def test_only_a_strictly_newer_turn_withdraws_a_signal_whichever_comes_first(desk, turn, shares, ticks_between):
    desk.quote(AAPL=100)
    desk.signal("AAPL", "bearish", **at(turn))
    for _ in range(ticks_between):
        desk.run("intake")
    desk.signal("AAPL", **at("09:50"))
    desk.run("intake")
    assert (desk.shares(), "withdrawn" in reasons(desk)) == (shares, not shares)


def test_another_sources_turn_withdraws_nothing(desk):
    desk.profile(execution="confirm", sources=[INBOX, {"type": "file", "name": "other", "path": "other.csv"}])
    desk.write("other.csv", "ticker,side,time\nAAPL,sell,2026-03-02 09:58\nAAPL,sell,2026-03-02 10:01\n")
    desk.quote(AAPL=100)
    desk.signal("AAPL", **at("09:50"))
    desk.run("intake")
    desk.wait(minutes=2)
    desk.run("intake")
    assert len(desk.proposals()) == 1


@pytest.mark.parametrize(("turn", "left"), [("09:55", 0), ("09:50", 1), ("09:45", 1)])
def test_a_turn_withdraws_the_proposal_by_its_signals_time(desk, turn, left):
    desk.profile(execution="confirm")
    desk.quote(AAPL=100)
    desk.signal("AAPL", **at("09:50"))
    desk.run("intake")
    desk.run("intake")
    desk.signal("AAPL", "bearish", **at(turn))
    desk.run("intake")
    assert len(desk.proposals()) == left
    said = [each["reason"] for each in desk.events("proposal_withdrawn")]
    assert said == ([] if left else ["inbox turned bearish on it at 2026-03-02 09:55 ET"])


def test_a_turn_cancels_a_resting_buy_in_that_tick(desk):
    desk.profile(sources=[INBOX | {"orderFields": True}])
    desk.quote(AAPL=100)
    desk.signal("AAPL", limitPrice=95)
    desk.run("intake")
    desk.wait(minutes=1)
    desk.signal("AAPL", "bearish")
    desk.run("intake")
    desk.manage(AAPL=94)
    assert ([each["status"] for each in desk.orders()], desk.shares()) == (["cancelled"], {})
    assert desk.run("audit", "--verify")["ok"]


def test_a_replay_buys_neither_a_cover_nor_a_withdrawn_signal(desk):
    desk.profile(signalTtlClock="market")
    rows = ["AAA,buy,18:00,", "AAA,sell,18:30,", "BBB,sell,18:00,", "BBB,buy,18:30,", "CCC,buy,18:30,flat"]
    dated = "".join(row.replace(",1", ",2026-02-02 1") + "\n" for row in rows)
    desk.write("inbox/a.csv", "ticker,side,time,market_position\n" + dated)
    for symbol in ("AAA", "BBB", "CCC"):
        desk.write(f"prices/{symbol}.csv", HEADER + "".join(f"2026-02-0{day},9,9,9,9,1\n" for day in (2, 3, 4)))
    assert [each["symbol"] for each in desk.run("replay")["fills"]] == ["BBB"]
    assert desk.run("scorecard")["groups"][0]["signals"] == 4


def test_a_signal_dated_in_the_future_is_named_once_and_bought_in_its_time(desk):
    desk.signal("AAPL", **at("15:00"))
    desk.run("intake")
    desk.signal("MSFT", "bearish")
    desk.run("intake")
    assert len(desk.events("signal_early")) == 1
    assert "2026-03-02T20:00:00Z, in the future" in desk.run("why", "AAPL")["summary"]
    desk.at("15:01")
    desk.quote(AAPL=100)
    desk.run("intake")
    assert desk.shares() == {"AAPL": "1"}


@pytest.mark.parametrize(("filled", "cancel_fails"), [(0, False), (4, False), (0, True)])
def test_a_turn_cancels_what_is_unfilled_at_a_live_broker(live, filled, cancel_fails):
    live.arm(exit={"followSourceExits": False})
    live.exchange.on_place = "rest"
    live.quote(AAPL=100)
    live.signal("AAPL")
    live.run("intake", code=None)
    (order,) = live.exchange.orders
    if filled:
        live.exchange.fill(order, filled)
    live.wait(minutes=1)
    live.quote(AAPL=100)
    live.signal("AAPL", "bearish")
    if cancel_fails:
        live.exchange.refuse("cancel", 500, "down")
        live.run("intake", code=None)
        assert live.exchange.open_orders() == [order]
        live.exchange.heal()
        live.manage(AAPL=100, code=None)
    else:
        live.run("intake", code=None)
    assert live.exchange.open_orders() == []
    live.run("intake")
    assert (live.sent("buy"), live.shares()) == ([("buy", 10)], {"AAPL": "4"} if filled else {})
    assert live.run("audit", "--verify")["ok"]
