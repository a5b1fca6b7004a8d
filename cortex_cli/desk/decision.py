"""What becomes of an audited context: the desk's own reasons not to trade it, then the engine's."""

from typing import Any, Literal, NamedTuple

from cortex_cli.desk.documents import MarketContext
from cortex_cli.desk.theses import thesis_intent
from cortex_cli.domain.errors import Refused
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.money import plain
from cortex_cli.engine import requests
from cortex_cli.engine.context import Engine
from cortex_cli.engine.documents import PAPER
from cortex_cli.profile.agent import Agent

Decision = Literal["ALLOW", "WATCH_ONLY", "REJECT"]
_ALSO_KNOWN_AS = {
    "halted": ["kill_switch_active"],
    "maxDollarsPerPosition": ["margin_budget_exceeded"],
    "maxTotalExposure": ["margin_budget_exceeded"],
    "insufficient_cash": ["margin_budget_exceeded"],
}


class DeskDecision(NamedTuple):
    decision: Decision
    reasons: list[str]
    message: str


def _as_archived(context: MarketContext, settings: Agent) -> dict[str, Any] | None:
    """What a sized long thesis without leverage asks for, as the log keeps it for replay."""
    thesis, intent = context.agent_trade_thesis, context.intent
    if not (thesis and thesis.ok and thesis.direction == "LONG" and (intent.dollars or intent.requested_shares)):
        return None
    if (intent.paper_leverage or 1) > 1:
        return None
    plan = {
        "stopPrice": thesis.invalidation_price,
        "targetPrice": thesis.take_profit_price,
        "holdMinutes": thesis.max_holding_minutes,
        "withProfile": settings.use_profile_exits,
    }
    size = {"dollars": intent.dollars, "shares": intent.requested_shares}
    return {"symbol": context.symbol, "rationale": thesis.rationale, "plan": plan, **size}


def _objection(context: MarketContext, settings: Agent) -> DeskDecision | None:
    thesis = context.agent_trade_thesis
    if thesis is None:
        return DeskDecision("WATCH_ONLY", ["agent_thesis_required"], "the context has no agent_trade_thesis")
    if (context.intent.paper_leverage or 1) > 1:
        return DeskDecision("REJECT", ["max_leverage_exceeded"], "paper_leverage may be at most 1")
    if context.mode == "watch" or not thesis.ok or thesis.direction != "LONG":
        return DeskDecision(
            "WATCH_ONLY", ["signal_not_tradable"], "only a LONG thesis that is ok, outside watch mode, buys"
        )
    if thesis.confidence < settings.min_confidence:
        message = (
            f"its confidence is {plain(thesis.confidence)}; agent.minConfidence is {plain(settings.min_confidence)}"
        )
        return DeskDecision("WATCH_ONLY", ["agent_confidence_below_minimum"], message)
    return None


def _offer(engine: Engine, buy: Intent | None) -> DeskDecision:
    if buy is None:
        return DeskDecision(
            "WATCH_ONLY", ["agent_sizing_required"], "paper_intent gives no size, and there is no default"
        )
    try:
        if engine.profile.mode != "paper" or engine.book_name != PAPER:
            raise Refused("a thesis is only ever traded on paper", code="live_mode_forbidden")
        requests.propose_buy(engine, buy)
    except Refused as refusal:
        return DeskDecision("REJECT", [refusal.code, *_ALSO_KNOWN_AS.get(refusal.code, [])], refusal.message)
    return DeskDecision("ALLOW", [], "proposed at our own quote")


def settle(engine: Engine, context: MarketContext) -> DeskDecision:
    """Decide, and archive the thesis whatever the decision."""
    settings, thesis = engine.profile.agent, context.agent_trade_thesis
    archived = _as_archived(context, settings)
    buy = thesis_intent(archived) if archived else None
    verdict = _objection(context, settings) or _offer(engine, buy)
    with engine.transaction() as tx:
        tx.record(
            Event.THESIS_SUBMITTED,
            symbol=context.symbol,
            decision=verdict.decision,
            reasons=verdict.reasons,
            message=f"thesis on {context.symbol} is {verdict.decision}: {verdict.message}",
            thesis=thesis.model_dump(mode="json", exclude_none=True) if thesis else None,
            intent=context.intent.model_dump(mode="json", exclude_defaults=True),
            **({"replay": archived} if archived else {}),
        )
    return verdict
