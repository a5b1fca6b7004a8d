"""Replay against backtesting.py, and a sweep against one replay."""

import json
import random
import sys
from datetime import date
from pathlib import Path

from cortex_cli.profile.schema import Profile
from cortex_cli.replay.run import sessions_between
from tests.bench.timing import CORTEX, medians

PROFILE = "follow-disclosures.yaml"


def invent_market(folder):
    """As large as the real one: 88 stocks over five years, and 650 signals."""
    rng, days = random.Random(1), list(sessions_between(Profile(), date(2012, 9, 4), date(2017, 9, 1)))
    (folder / "prices").mkdir(parents=True)
    for number in range(88):
        rows, close = ["Date,Open,High,Low,Close,Volume"], 100
        for day in days:
            opening = close * rng.gauss(1, 0.004)
            close = opening * rng.gauss(1.0004, 0.012)
            rows.append(
                f"{day},{opening:f},{max(opening, close) * 1.004:f},{min(opening, close) * 0.996:f},{close:f},1"
            )
        (folder / "prices" / f"S{number}.csv").write_text("\n".join(rows) + "\n")
    sides = ["bullish", "bullish", "bearish"]
    signals = [f"{n},{rng.choice(days[350:])}T22:00:00Z,S{rng.randrange(60)},{rng.choice(sides)}\n" for n in range(650)]
    (folder / "disclosures.csv").write_text("id,timestamp,symbol,direction\n" + "".join(signals))
    profile = {
        "signalTtlClock": "market",
        "sources": [{"type": "file", "path": "disclosures.csv"}],
        "entry": {"reentryCooldownMinutes": None, "rules": [{}]},
        "exit": {"trailingStopPct": None, "maxHoldDays": None},
        "sizing": {"mode": "fixedShares", "value": 1},
        "caps": dict.fromkeys(["maxOpenPositions", "maxDollarsPerPosition", "maxDailyLoss"]),
        "paper": {"startingCash": 10_000_000},
    }
    (folder / PROFILE).write_text(json.dumps(profile))
    return folder


def measure(scratch, options):
    market = options.market or invent_market(scratch / "market")
    replay = [CORTEX, "replay", "--home", market, "--profile", market / PROFILE, "--json"]
    rival = [sys.executable, Path(__file__).with_name("rival.py"), market]
    costs = medians({"ours": lambda: replay, "rival": lambda: rival}, options.rounds)
    speedup = costs["rival"].seconds / costs["ours"].seconds
    yield "backtesting.py", costs["rival"], "", None
    yield "Replay", costs["ours"], f"{speedup:.1f} x as fast", speedup >= 1.5 and costs["ours"].mebibytes < 150
    grid = [
        f"--set=exit.{key}={','.join(map(str, range(first, first + 10)))}"
        for key, first in (("stopLossPct", 2), ("takeProfitPct", 10))
    ]
    sweep = medians({"sweep": lambda: replay + grid}, 1)["sweep"]
    ratio = sweep.seconds / costs["ours"].seconds
    yield "A sweep of 100 settings (one run)", sweep, f"{ratio:.0f} x one replay", ratio <= 40
