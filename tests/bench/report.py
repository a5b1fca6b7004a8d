"""`report` on a year of history, against a usual tick."""

import json
from datetime import date, timedelta
from itertools import cycle, islice

from tests.bench.timing import CORTEX, medians
from tests.support.desk import Desk

EVENTS, DAYS = 250_000, 250
HELD = {f"H{letter}": 100 for letter in "ABCDE"}


def usual_desk(folder):
    """One trade closed, and five positions held."""
    desk = Desk(folder)
    desk.buy(SOLD=100)
    desk.manage(SOLD=90)
    desk.buy(**HELD)
    desk.manage(**HELD)
    return desk


def add_a_year(desk):
    """The desk's own trading events, over and over, with a close for each day."""
    log = desk.home / "state" / "audit.jsonl"
    written = [json.loads(line) for line in log.read_text().splitlines()]
    trading = cycle([event for event in written if event["data"].get("symbol")])
    with log.open("a") as file:
        for seq, event in enumerate(islice(trading, EVENTS - len(written)), len(written) + 1):
            name, data = event["event"], event["data"] | ({"orderId": f"o{seq}"} if "orderId" in event["data"] else {})
            if seq % (EVENTS // DAYS) == 0:
                day = date(2025, 3, 1) + timedelta(days=seq * 365 // EVENTS)
                name = "day_closed"
                data = {"book": "paper", "date": str(day), "equity": "10000", "cash": "9500", "pnl": str(seq % 7 - 3)}
            file.write(json.dumps(event | {"seq": seq, "event": name, "data": data}, separators=(",", ":")) + "\n")


def measure(scratch, options):
    usual, old = usual_desk(scratch / "usual"), usual_desk(scratch / "old")
    add_a_year(old)
    jobs = {"tick": lambda: [CORTEX, *usual.argv("manage")], "report": lambda: [CORTEX, *old.argv("report")]}
    costs = medians(jobs, options.rounds)
    ratio = costs["report"].seconds / costs["tick"].seconds
    yield "`manage` with five positions", costs["tick"], "", None
    yield f"`report` on {EVENTS:,} events", costs["report"], f"{ratio:.1f} x that tick", ratio < 10
