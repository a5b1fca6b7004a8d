"""python -m tests.sim.soak [DAYS [MINUTES]]: a simulated month of one-minute ticks, then a day of real processes."""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from cortex_cli.adapters.paper.broker import PAPER_ACCOUNT
from cortex_cli.app.home import Home
from cortex_cli.cli.app import run
from tests.sim.referee import require
from tests.sim.world import SYMBOLS, World
from tests.support.desk import Desk

STATE_BYTES_MAX = 64 * 1024


class Month(World):
    """Calmer prices and rarer signals, so that positions live for a while. Every fault stays as likely."""

    pauses, moves, signal_chance = (1,), (0.996, 1.004), 0.05

    def run(self, days):
        largest = 0
        for _ in range(days):
            while self.profile.calendar.is_open(self.clock.moment + timedelta(minutes=1)):
                self.step()
                self.run_intake()
                documents = (inode[0] for name, inode in self.platter.files.items() if name.endswith(".json"))
                largest = max(largest, sum(map(len, documents)))
            self.resolve_unknown_orders()
            self.night()
        self.settle()
        require(largest < STATE_BYTES_MAX, f"the state grew to {largest:,} bytes")
        return largest


def fork(desk, *words):
    """A real process with real locks and syncs, less the start-up."""
    if pid := os.fork():
        return pid
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    os._exit(run(desk.argv(*words)))


def real_processes(folder, minutes):
    """Each minute both ticks and a confirm start together, and any of them may be killed at a random moment."""
    rng, desk, endings = random.Random(1), Desk(folder), Counter()
    desk.profile(execution="confirm", exit={"execution": "auto"}, entry={"reentryCooldownMinutes": None})
    desk.profile(caps={"maxOpenPositions": 2, "maxDailyLoss": None})
    desk.at("09:30")
    prices = dict.fromkeys(SYMBOLS, 100.0)
    for tick in ("intake", "manage"):
        desk.run(tick)
    for _ in range(minutes):
        prices = {symbol: round(price * rng.uniform(0.975, 1.025), 2) for symbol, price in prices.items()}
        desk.quote(**prices)
        desk.signal(rng.choice(SYMBOLS))
        confirms = [("confirm", each["id"], "--requote") for each in desk.proposals()[:2]]
        running = [fork(desk, *words) for words in [("intake",), ("manage",), ("manage",), *confirms]]
        for pid in [pid for pid in running if rng.random() < 0.3]:
            time.sleep(rng.uniform(0, 0.05))
            os.kill(pid, signal.SIGKILL)
        endings.update(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in running)
        require(len(desk.positions()) <= 2, "cap passed")
        desk.wait(minutes=1)
    desk.wait(minutes=-1)
    desk.run("manage")
    account, status = Home(desk.home).store.read(PAPER_ACCOUNT), desk.run("status")
    held = {each["symbol"]: Decimal(each["shares"]) for each in status["positions"]}
    require(held == {symbol: each.shares for symbol, each in account.holdings.items()}, "book differs from broker")
    require(Decimal(status["cash"]) == account.cash, "cash differs from the broker's")
    require(endings.keys() <= {0, 3, 75, -signal.SIGKILL}, f"a command failed: {endings}")
    desk.run("audit", "--verify")
    return endings, len(desk.trades())


def main(days=21, minutes=390):
    month = Month(1)
    largest = month.run(days)
    print(
        f"{days} days, {month.faults.total():,} faults, {month.sent.total():,} orders; state at most {largest:,} bytes"
    )
    with tempfile.TemporaryDirectory() as folder:
        endings, trades = real_processes(Path(folder) / "home", minutes)
    print(f"{minutes} minutes, {endings.total():,} processes, {endings[-signal.SIGKILL]:,} killed, {trades} trades")
    print("The log verifies and the book equals the broker's.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
