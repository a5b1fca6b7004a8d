"""A whole trade in a throwaway home, by the real ticks on invented data."""

import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

from cortex_cli.adapters.common.bundled import bundled
from cortex_cli.app.home import Home
from cortex_cli.capabilities.account.audit import AuditInput, audit
from cortex_cli.capabilities.account.history import TradesInput, trades
from cortex_cli.capabilities.base import Data, Input, Output
from cortex_cli.capabilities.trading.decide import ConfirmInput, confirm
from cortex_cli.capabilities.trading.ticks import TickInput, intake, manage
from cortex_cli.capabilities.views.records import EventView, TradeView
from cortex_cli.domain.events import Event
from cortex_cli.domain.times import parse_time

_START = parse_time("2026-03-02T10:00:00-05:00")
_STEP = timedelta(minutes=15)
_TICKS_MAX = 20


class DemoStep(Data):
    command: str
    events: list[EventView]


class Demo(Output):
    steps: list[DemoStep]
    trades: list[TradeView]
    audit: list[EventView]


def demo(home: Home, args: Input) -> Demo:
    """Watch one trade from signal to trailing stop, on invented data and a simulated clock. Nothing is left behind."""
    with tempfile.TemporaryDirectory(prefix="cortex-demo-") as folder:
        shutil.copytree(bundled("fixtures/demo"), folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        Path(folder).chmod(0o700)
        steps: list[DemoStep] = []

        def later() -> Home:
            return Home(Path(folder), simulated_now=_START + len(steps) * _STEP, env={})

        found = intake(later(), TickInput())
        steps.append(DemoStep(command="cortex intake", events=found.events))
        for proposal in found.proposals:
            confirmed = confirm(later(), ConfirmInput(id=proposal.id))
            steps.append(DemoStep(command=f"cortex confirm {proposal.id}", events=confirmed.events))
        while len(steps) < _TICKS_MAX and all(each.event != Event.TRADE_CLOSED for each in steps[-1].events):
            steps.append(DemoStep(command="cortex manage", events=manage(later(), TickInput()).events))
        closed, log = trades(later(), TradesInput()), audit(later(), AuditInput())
        return Demo(steps=steps, trades=closed.trades, audit=log.events)
