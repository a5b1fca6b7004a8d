"""An outside agent's thesis as a paper proposal, at our own quote and through the same gate."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from cortex_cli.domain.errors import Refused
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import ZERO, round_shares, to_decimal
from cortex_cli.domain.orders import Action, ExitPlan, Proposal
from cortex_cli.engine import proposals
from cortex_cli.engine.context import Engine, Refusal
from cortex_cli.engine.gate.buys import check_buy
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.intake import obstacle
from cortex_cli.engine.marks import usable_quote
from cortex_cli.engine.requests import request

RULE = "agent thesis"


@dataclass(frozen=True, slots=True)
class Thesis:
    """Sized by `shares` if it has them, else by `dollars`."""

    symbol: str
    rationale: str
    plan: ExitPlan
    dollars: Decimal | None = None
    shares: Decimal | None = None


def as_data(thesis: Thesis) -> dict[str, Any]:
    """For the log, from which `from_data` reads it back."""
    size = {"dollars": thesis.dollars, "shares": thesis.shares}
    return {"symbol": thesis.symbol, "rationale": thesis.rationale, "plan": thesis.plan.as_data(), **size}


def from_data(data: Mapping[str, Any]) -> Thesis:
    size = to_decimal(data["dollars"]), to_decimal(data["shares"])
    return Thesis(data["symbol"], data["rationale"], ExitPlan.from_data(data["plan"]), *size)


def submit(engine: Engine, thesis: Thesis) -> None:
    """Raises Refused unless the buy would pass the gate now. It passes it again when it is sent."""
    if engine.profile.mode != "paper" or not engine.broker.simulated:
        raise Refused("a thesis is only ever traded on paper", code="live_mode_forbidden")

    def plan(gate: GatePass) -> None:
        outcome = _draft(gate, thesis)
        if isinstance(outcome, Proposal):
            proposals.propose(gate.tx, outcome)
            return
        numbers = {"limit": outcome.limit, "actual": outcome.actual}
        gate.tx.record(
            Event.ENTRY_SKIPPED, symbol=thesis.symbol, reason=outcome.code, message=outcome.message, **numbers
        )
        raise Refused(outcome.message, code=outcome.code)

    request(engine, plan, [thesis.symbol])


def _draft(gate: GatePass, thesis: Thesis) -> Proposal | Refusal:
    tx = gate.tx
    if skip := obstacle(tx, thesis.symbol):
        return Refusal(skip.reason, skip.message)
    if not tx.engine.in_hours(tx.now):
        return Refusal("market_closed", "the market is closed")
    quote = usable_quote(tx, gate.snapshot.quotes, thesis.symbol)
    if isinstance(quote, NoQuote):
        return Refusal("no_quote", quote.reason)
    wanted = thesis.shares or (thesis.dollars or ZERO) / quote.price
    shares = round_shares(wanted, fractional=tx.profile.sizing.allow_fractional_shares)
    proposal = proposals.draft(tx, thesis.symbol, Action.BUY, shares, quote.price, RULE, thesis.rationale)
    proposal.plan = thesis.plan
    outcome = check_buy(tx, gate.snapshot, proposal, gate.commitments)
    return outcome if isinstance(outcome, Refusal) else proposal
