"""A command that waited on something slow sends under the settings of that moment, not those it started with."""

import pytest

from cortex_cli.adapters.feeds.polling import ParallelSources
from cortex_cli.engine import manage

SWITCHES = {
    "disarm": lambda desk: desk.run("disarm"),
    "off": lambda desk: desk.profile(execution="off"),
    "cap": lambda desk: desk.profile(caps={"maxSharesPerOrder": 1}),
    "typo": lambda desk: desk.profile(typo=1),
}


def meanwhile(patch, owner, name, action):
    slow = getattr(owner, name)

    def overtaken(*args, **options):
        result = slow(*args, **options)
        action()
        return result

    patch.setattr(owner, name, overtaken)


@pytest.mark.parametrize("switch", SWITCHES)
def test_a_change_during_a_slow_source_stops_the_buy_and_keeps_the_signal(live, monkeypatch, switch):
    live.arm()
    armed = live.settings
    with monkeypatch.context() as patch:
        meanwhile(patch, ParallelSources, "poll", lambda: SWITCHES[switch](live))
        live.buy(AAPL=100)
    assert live.sent() == []
    live.settings = armed
    live.arm()
    live.run("intake")
    assert live.sent() == [("buy", 10)]


@pytest.mark.parametrize(("switch", "sales"), [("disarm", 0), ("off", 0), ("cap", 1), ("typo", 1)])
def test_only_switching_off_during_a_slow_read_holds_a_stop(holding, monkeypatch, switch, sales):
    meanwhile(monkeypatch, manage, "observe", lambda: SWITCHES[switch](holding))
    holding.manage(AAPL=90)
    assert len(holding.sent("sell")) == sales
