"""A strategy's first tick of the day over a large universe, and its later ones against a usual tick."""

import json
import random
import shutil
from datetime import date
from functools import partial

from cortex_cli.profile.schema import Profile
from cortex_cli.replay.run import sessions_between
from tests.bench.ticks import NO_CAPS, afresh, check_work, cortex, new_home, run, usual
from tests.bench.timing import medians

SYMBOLS, SLOTS = 500, 5
STRATEGY = {
    "name": "dip",
    "universe": "large.txt",
    "buyWhen": "close > ema(200) and rsi(2) < 30 and atr(14) < 0.1 * close",
    "sellWhen": "close > sma(5)",
    "rankBy": "-rsi(2)",
    "maxPositions": SLOTS,
}


def invent_prices(folder):
    """Five years in Yahoo's layout, with its six decimals."""
    rng, days = random.Random(1), list(map(str, sessions_between(Profile(), date(2021, 3, 1), date(2026, 2, 27))))
    folder.mkdir(parents=True)
    for number in range(SYMBOLS):
        rows, close = ["Date,Open,High,Low,Close,Adj Close,Volume"], 100
        for day in days:
            opening, close = close, close * rng.gauss(1.0004, 0.012)
            high, low = max(opening, close) * 1.004, min(opening, close) * 0.996
            rows.append(f"{day},{opening:f},{high:f},{low:f},{close:f},{close:f},{1_000_000 + len(rows)}")
        (folder / f"S{number}.csv").write_text("\n".join(rows) + "\n")
    (folder / "large.list").write_text("".join(f"S{number}\n" for number in range(SYMBOLS)))


def large_home(home, prices, **keys):
    profile = {"execution": "auto", "quoteSource": "file", "caps": NO_CAPS, "paths": {"pricesDir": str(prices)}}
    profile |= {"enrichment": {"ta": {"provider": "file"}}, "strategies": [STRATEGY | keys]}
    home.mkdir()
    shutil.copy(prices / "large.list", home / "large.txt")
    return new_home(home, "cortex.json", json.dumps(profile), SYMBOLS)


def measure(scratch, options):
    invent_prices(scratch / "prices")
    first = afresh(large_home(scratch / "first", scratch / "prices"), "intake")
    check_work(scratch, first, "orders", SLOTS)
    cost = medians({"first": first}, options.rounds)["first"]
    yield f"`intake`: the day's first, {SYMBOLS} symbols, 5 years, 3 indicators", cost, "", cost.seconds <= 5
    homes = {
        "A later one that day": large_home(scratch / "done", scratch / "prices"),
        "A later one, with every symbol waiting for a price": large_home(
            scratch / "waiting", scratch / "prices", buyWhen="price > 1000 + sma(20)"
        ),
    }
    for home in homes.values():
        run(home, "intake")
    homes["usual"] = usual(scratch / "usual")
    costs = medians({name: partial(cortex, home, "intake") for name, home in homes.items()}, options.rounds * 3)
    base = costs.pop("usual")
    for name, cost in costs.items():
        yield name, cost, f"{cost.seconds / base.seconds:.2f} x a usual tick", cost.seconds <= 2 * base.seconds
