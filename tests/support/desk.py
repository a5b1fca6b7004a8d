"""A home to test in, driven through the real command line."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta
from unittest.mock import patch

from cortex_cli.cli.app import run
from cortex_cli.domain.times import parse_time, rfc3339

MONDAY = "2026-03-02"
BASE = {
    "execution": "auto",
    "quoteSource": "file",
    "sources": [{"type": "file", "name": "inbox", "path": "inbox/"}],
    "entry": {"rules": [{"label": "any"}]},
    "sizing": {"mode": "fixedShares", "value": 1},
}


def merged(base, changes):
    both = {key: merged(base[key], value) for key, value in changes.items() if _both_mappings(base.get(key), value)}
    return base | changes | both


def _both_mappings(one, other):
    return isinstance(one, dict) and isinstance(other, dict)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def __getitem__(self, key):
        return self.json[key]


class Desk:
    """`now` is passed as --now. Set it to None for live mode, and move time with freezegun instead."""

    def __init__(self, home):
        self.home = home
        self.now = parse_time(f"{MONDAY}T10:00")
        self.env = {}
        self.settings = {}
        self._signals = 0
        (home / "inbox").mkdir(parents=True)
        self.profile(**BASE)

    def profile(self, **changes):
        self.settings = merged(self.settings, changes)
        self.write("cortex.json", json.dumps(self.settings, indent=1))

    def seed(self, **holdings):
        """Each holding is (shares, cost)."""
        seeds = [{"symbol": symbol, "shares": shares, "costBasis": cost} for symbol, (shares, cost) in holdings.items()]
        self.profile(paper={"seedPositions": seeds})

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def at(self, time):
        """New York time: "15:00" on the same day, or a whole date and time."""
        self.now = parse_time(time if "T" in time else f"{(self.now - timedelta(hours=5)).date()}T{time}")

    def wait(self, **span):
        self.now += timedelta(**span)

    def quote(self, **prices):
        stamp = {"asOf": rfc3339(self.now)} if self.now else {}
        self.write("quotes.json", json.dumps({symbol: {"price": price, **stamp} for symbol, price in prices.items()}))

    def signal(self, symbol, direction="bullish", **cells):
        self._signals += 1
        row = {"id": f"s{self._signals}", "symbol": symbol, "direction": direction, **cells}
        with (self.home / "inbox" / "signals.jsonl").open("a") as file:
            file.write(json.dumps(row) + "\n")

    def argv(self, *words):
        return [*map(str, words), "--home", str(self.home), *(["--now", rfc3339(self.now)] if self.now else [])]

    def text(self, *words, code=0, stdin=""):
        """Run in this process. `code=None` accepts any exit code."""
        out, err = io.StringIO(), io.StringIO()
        typed = patch.object(sys, "stdin", io.StringIO(stdin))
        with patch.dict(os.environ, self.env), typed, redirect_stdout(out), redirect_stderr(err):
            ran = Ran(run(self.argv(*words)), out.getvalue(), err.getvalue())
        assert code in (None, ran.code), f"cortex {words} exited {ran.code}:\n{ran.out}{ran.err}"
        return ran

    def run(self, *words, code=0, stdin=""):
        return self.text(*words, "--json", code=code, stdin=stdin)

    def spawn(self, *words, program=("-m", "cortex_cli")):
        command = [sys.executable, *program, *self.argv(*words, "--json")]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, **pipes, text=True, env=os.environ | self.env)

    def together(self, *commands):
        return [finish(process) for process in [self.spawn(*words) for words in commands]]

    def manage(self, code=0, **prices):
        self.quote(**prices)
        return self.run("manage", code=code)

    def buy(self, **prices):
        """A signal and a quote for each symbol, then `intake`."""
        self.quote(**prices)
        for symbol in prices:
            self.signal(symbol)
        return self.run("intake")

    def positions(self):
        return {position["symbol"]: position for position in self.run("status")["positions"]}

    def shares(self):
        return {symbol: position["shares"] for symbol, position in self.positions().items()}

    def proposals(self):
        return self.run("proposals")["proposals"]

    def orders(self):
        return self.run("orders")["orders"]

    def trades(self):
        return self.run("trades")["trades"]

    def events(self, name):
        """The data of each event of that name."""
        return [event["data"] for event in self.run("audit", "--limit", "0")["events"] if event["event"] == name]

    def snapshot(self):
        """The reserve is random bytes, which could spell anything, so its size stands for it."""
        files = (path for path in self.home.rglob("*") if path.is_file())
        return {path: b"%d" % path.stat().st_size if path.name == "reserve" else path.read_bytes() for path in files}


def finish(process):
    out, err = process.communicate(timeout=120)
    return Ran(process.returncode, out, err)
