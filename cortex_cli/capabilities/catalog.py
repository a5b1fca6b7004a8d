"""Every operation, declared once. Its module is imported only when it is called, which keeps a tick quick to start."""

from collections.abc import Callable
from enum import StrEnum
from importlib import import_module
from typing import Any, NamedTuple, Protocol, get_type_hints

from pydantic import BaseModel

from cortex_cli.capabilities.base import Input, Output
from cortex_cli.capabilities.home import Home


class Effect(StrEnum):
    READ = "read"
    PROPOSE = "propose"
    WRITE = "write"


class Operation(Protocol):
    """A capability of ours or of a plugin."""

    @property
    def id(self) -> str: ...
    @property
    def version(self) -> int: ...
    @property
    def title(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def effect(self) -> Effect: ...
    @property
    def input_model(self) -> type[BaseModel]: ...
    @property
    def output_model(self) -> type[BaseModel]: ...
    @property
    def function(self) -> Callable[[Home, Any], Output]: ...


class Capability(NamedTuple):
    """The dots of `id` are the spaces of its command: `signal.add` is `cortex signal add`."""

    id: str
    target: str
    effect: Effect
    title: str
    group: str
    version: int = 1
    package: str = "cortex_cli.capabilities"

    @property
    def function(self) -> Callable[[Home, Any], Output]:
        module, _, name = self.target.partition(":")
        function: Callable[[Home, Any], Output] = getattr(import_module(f"{self.package}.{module}"), name)
        return function

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or self.title).split())

    @property
    def input_model(self) -> type[Input]:
        model: type[Input] = get_type_hints(self.function)["args"]
        return model

    @property
    def output_model(self) -> type[Output]:
        model: type[Output] = get_type_hints(self.function)["return"]
        return model


READ, PROPOSE, WRITE = Effect
_GROUPS: dict[str, list[tuple[str, str, Effect, str]]] = {
    "Ticks": [
        ("intake", "ticks:intake", WRITE, "Find entries"),
        ("manage", "ticks:manage", WRITE, "Run the exits"),
    ],
    "Decide": [
        ("proposals", "history:proposals", READ, "List open proposals"),
        ("confirm", "decide:confirm", WRITE, "Approve a proposal"),
        ("reject", "decide:reject", WRITE, "Turn a proposal down"),
        ("close", "decide:close", WRITE, "Sell a position"),
        ("halt", "decide:halt", WRITE, "Stop new entries, or all orders"),
        ("resume", "decide:resume", WRITE, "Lift a halt"),
    ],
    "Live": [
        ("arm", "live:arm", WRITE, "Let a live book send orders"),
        ("disarm", "live:disarm", WRITE, "Stop a live book from sending"),
        ("adopt", "live:adopt", WRITE, "Put your own holding under the exits"),
    ],
    "Look": [
        ("status", "status:status", READ, "Show the account"),
        ("positions", "status:positions", READ, "List positions"),
        ("orders", "history:orders", READ, "List orders"),
        ("orders.resolve", "live:orders_resolve", WRITE, "Settle an unknown order"),
        ("trades", "trades:trades", READ, "List closed trades"),
        ("why", "audit:why", READ, "Explain a trade or a non-trade"),
        ("audit", "audit:audit", READ, "Read or check the audit log"),
        ("report", "report:report", READ, "Write the dashboard as one HTML file"),
        ("doctor", "doctor:doctor", READ, "Check that all is well"),
    ],
    "Strategy": [
        ("validate", "validate:validate", READ, "Check a profile"),
        ("strategy", "reference:strategy", READ, "Say the profile in plain English"),
        ("fields", "reference:fields", READ, "List what rule cards can test"),
        ("schema", "reference:schema", READ, "Print the profile's JSON Schema"),
        ("template", "reference:template", READ, "Print a ready rule card"),
        ("replay", "replay:replay", READ, "Try a profile on past data"),
        ("scorecard", "scorecard:scorecard", READ, "Score signals by what prices did next"),
        ("profile.get", "profile_edit:get", READ, "Read the profile as data"),
        ("profile.check", "profile_edit:check", READ, "Validate an edit of the profile"),
        ("profile.save", "profile_edit:save", WRITE, "Save an edit of the profile"),
        ("portfolios", "portfolios:portfolios", READ, "List ShadowAlpha portfolios to follow"),
    ],
    "Set up": [
        ("init", "setup:init", WRITE, "Make a new home"),
        ("demo", "demo:demo", READ, "Watch a trade on invented data"),
        ("connect", "connect:connect", WRITE, "Save a service's credential"),
        ("connections", "connect:connections", READ, "List which services have a credential"),
        ("schedule", "schedule:schedule", WRITE, "Make systemd timers or crontab lines"),
        ("signal.add", "setup:signal_add", PROPOSE, "Add a signal by hand"),
        ("prices.fetch", "prices:prices_fetch", WRITE, "Save daily price history"),
        ("split", "decide:split", WRITE, "Record a stock split"),
        ("paper.reset", "setup:paper_reset", WRITE, "Start the paper account again"),
        ("recover", "recover:recover", WRITE, "Restore damaged state"),
    ],
    "AI": [
        ("research.start", "research:start", PROPOSE, "Queue a long analysis"),
        ("research.status", "research:status", READ, "Show how a run stands"),
        ("research.result", "research:result", READ, "Show a run's rating"),
        ("research.report", "research:report", READ, "Print a run's report"),
        ("research.list", "research:list_runs", READ, "List runs"),
        ("research.cancel", "research:cancel", WRITE, "Cancel a run"),
        ("research.delete", "research:delete", WRITE, "Delete a run and its files"),
        ("research.capabilities", "research:capabilities", READ, "Show what the research desk can do"),
        ("research.work", "research_work:work", WRITE, "Work the next queued run"),
        ("agent.brief", "agent:brief", READ, "Brief an outside agent for the paper desk"),
        ("agent.audit", "agent:audit", READ, "Check an agent's market context"),
        ("agent.submit", "agent:submit", WRITE, "Turn an agent's thesis into a paper proposal"),
        ("agent.account", "agent:account", READ, "Show the paper account to an agent"),
        ("indicator.list", "indicator:list_indicators", READ, "List sandboxed indicators"),
        ("indicator.validate", "indicator:validate", READ, "Check an indicator's source"),
        ("indicator.test", "indicator:try_out", READ, "Try an indicator on real history"),
        ("indicator.install", "indicator:install", WRITE, "Install an indicator as a rule field"),
        ("indicator.remove", "indicator:remove", WRITE, "Remove an indicator"),
        ("indicator.run", "indicator:run", READ, "Run an indicator over many symbols"),
        ("capabilities", "calls:capabilities", READ, "List every operation"),
        ("call", "calls:call", WRITE, "Run one operation with JSON"),
    ],
}
CATALOG = {row[0]: Capability(*row, group) for group, rows in _GROUPS.items() for row in rows}
