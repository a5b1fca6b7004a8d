"""Opens the homes that release 0.1 left in the middle of trading. They are never written again.

Beside each home, `seen.json` is what that release showed and `exchange.json` is the mock broker's state.

0.1-paper, on Wednesday at 09:00, under `halt --all`, with a fee of $1 an order and cooldowns that end at 10:00:
  PEAK  peaked at 107                    PART  half sold as a partial profit      HALF  a partial profit is proposed
  WAIT  a confirmed sale waits           TURN  its source exit is due             HUSH  its stop was rejected
  OWNS  a thesis's levels alone          BOTH  the same, and the profile's exits  SEED  a seed position
  OPEN  a buy is proposed                NOPE  a buy was rejected                 GONE  stopped out
  SPLT  split 2:1 since the last tick

0.1-alpaca, armed, on Tuesday at 10:06:
  DULL  10 managed under a resting stop, and 3 of the owner's                     MINE  all the owner's
  TAKE  adopted, under a resting stop    ECHO  a working buy, 4 of 10 filled      OPEN  a buy is proposed
  LOST  an unknown buy and its alert; the broker lists it from 10:20              GONE  stopped out

0.1-robinhood, armed, on Tuesday at 10:00, halted by the daily loss:
  DULL  under a resting stop             SPLT  split 2:1, not yet at the broker   GONE  stopped out
  ECHO  a working buy, 6 of 10 filled; a kill left the last 2 in `commit.pending`
"""

import json
import shutil
from contextlib import contextmanager, nullcontext
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace

from tests.compat.make_home import HOMES, on_its_clock
from tests.support.exchange import Exchange, Placed
from tests.support.live import LiveDesk, fake_server

KEPT_ORIGIN = "http://127.0.0.1:1"
"""Stands for the mock broker's address, whose port differs on each run."""


class ReleasedDesk(LiveDesk):
    def quote(self, **prices):
        """Every other symbol is quoted again at its last price."""
        super().quote(**prices)
        as_of = self.moment.isoformat()
        quotes = {symbol: {"price": str(price), "asOf": as_of} for symbol, price in self.exchange.prices.items()}
        self.write("quotes.json", json.dumps(quotes))

    def signal(self, symbol, direction="bullish"):
        """With an id that the kept file does not use."""
        super().signal(symbol, direction, id=f"new-{symbol}")

    def looks(self):
        return {words: self.run(*words.split()).json for words in self.seen}

    def proposal(self, symbol):
        return next(each["id"] for each in self.proposals() if each["symbol"] == symbol)

    def sales(self, symbol):
        """Those made since the home was kept."""
        new = self.trades()[len(self.seen["trades"]["trades"]) :]
        return [(each["rule"], each["shares"], each["pnl"]) for each in new if each["symbol"] == symbol]


def _order(row):
    amounts = {key: row[key] and Decimal(row[key]) for key in ("shares", "stop_price", "filled", "value")}
    return Placed(**row | amounts | {key: datetime.fromisoformat(row[key]) for key in ("created_at", "listed_at")})


def _exchange(kept):
    """On paper it only remembers the prices."""
    if not (kept / "exchange.json").exists():
        exchange, quotes = Exchange(), json.loads((kept / "home" / "quotes.json").read_text())
        exchange.quote(**{symbol: quote["price"] for symbol, quote in quotes.items()})
        return exchange
    saved = json.loads((kept / "exchange.json").read_text())
    exchange = Exchange(saved["cash"])
    exchange.quote(**saved["prices"])
    for symbol, (shares, cost) in saved["holdings"].items():
        exchange.hold(symbol, shares, cost)
    exchange.orders.extend(map(_order, saved["orders"]))
    return exchange


@contextmanager
def released_home(broker, folder):
    """A copy of the home, with its broker running and the clock where it was left."""
    kept = HOMES / f"0.1-{broker}"
    exchange, no_server = _exchange(kept), SimpleNamespace(env={}, profile={}, url=KEPT_ORIGIN)
    with nullcontext(no_server) if broker == "paper" else fake_server(broker, exchange) as server:
        desk = ReleasedDesk(folder, exchange, server)
        shutil.copytree(kept / "home", folder, dirs_exist_ok=True)
        origin = getattr(server, "origin", server.url)
        for path, content in desk.snapshot().items():
            path.write_bytes(content.replace(KEPT_ORIGIN.encode(), origin.encode()))
        desk.settings = json.loads((folder / "cortex.json").read_text())
        desk.seen = json.loads((kept / "seen.json").read_text().replace("/srv/cortex", str(folder)))
        desk.moment = datetime.fromisoformat(desk.seen["status"]["now"])
        with on_its_clock(desk):
            yield desk
