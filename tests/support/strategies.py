"""A home that trades named strategies on invented bars."""

from cortex_cli.domain.calendar import Calendar, trading_date
from tests.support.bars import as_csv, bars_of

NO_CAPS = dict.fromkeys(("maxSharesPerOrder", "maxOpenPositions", "maxDollarsPerPosition", "maxDailyLoss"))


def trade_by(desk, *strategies, **changes):
    """Each strategy is named `one` and has the universe AAA, BBB and CCC, unless it says otherwise."""
    named = [
        {"name": "one", **({} if "source" in each else {"universe": ["AAA", "BBB", "CCC"]}), **each}
        for each in strategies
    ]
    desk.profile(strategies=named, entry={"rules": []}, enrichment={"ta": {"provider": "file"}}, caps=NO_CAPS)
    desk.profile(**changes)


def closes(desk, **histories):
    """Bars that end on the last trading day, and a quote at each last close."""
    for symbol, history in histories.items():
        desk.write(f"prices/{symbol}.csv", as_csv(bars_of(history, trading_date(desk.now or desk.moment))))
    desk.quote(**{symbol: history[-1] for symbol, history in histories.items()})


def next_session(desk, count=1):
    for _ in range(count):
        now = desk.now or desk.moment
        desk.wait(seconds=(Calendar().next_open(now) - now).total_seconds() + 1800)


def fills(desk):
    return [(each["action"], each["symbol"], each["rule"]) for each in desk.orders() if each["status"] == "filled"]


def skips(desk):
    return [(each["symbol"], each["reason"]) for each in desk.events("entry_skipped")]
