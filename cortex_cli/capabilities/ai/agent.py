"""The paper desk, for outside agents that do their own research: brief, audit, submit, account."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import Field

from cortex_cli import __version__
from cortex_cli.adapters.common.net.credentials import SERVICES
from cortex_cli.app.home import Home
from cortex_cli.app.settings import ActiveProfile, active_profile
from cortex_cli.capabilities.account.status import current_book, position_view
from cortex_cli.capabilities.base import Input, Positional
from cortex_cli.capabilities.trading.decide import act
from cortex_cli.capabilities.views.desk import AuditReport, Brief, PaperAccount, PaperPosition, Submission, paper_order
from cortex_cli.capabilities.views.records import book_events, open_proposals, orders_in, trades_in
from cortex_cli.desk import auditor, briefing
from cortex_cli.desk.decision import DeskDecision, settle
from cortex_cli.desk.documents import MarketContext, Mode
from cortex_cli.desk.policy import families, policy
from cortex_cli.domain.errors import BadInput, CortexError, Refused
from cortex_cli.domain.intents import Action
from cortex_cli.domain.money import ZERO, cents
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.strategies import strategy_of

_RECENT = 20
_PROVENANCE = {"source": f"cortex {__version__}"}
_NO_EXIT = "this thesis has no exit and the profile lends it none, so only `cortex close` will sell the position"


class ContextInput(Input):
    file: Annotated[Path | None, Positional("FILE")] = Field(None, description="A market context, as a JSON file.")
    document: dict[str, Any] | str | None = Field(None, description="The market context itself, in place of a file.")

    def source(self) -> Path | dict[str, Any] | str:
        given = [each for each in (self.file, self.document) if each is not None]
        if len(given) != 1:
            raise BadInput("name one FILE, or pass --document", code="usage")
        return given[0]


def _profile_or_defaults(home: Home) -> Profile:
    try:
        return active_profile(home).profile
    except BadInput as error:
        if error.code != "no_profile":
            raise
        return Profile.model_validate({})


def _on_paper(home: Home) -> ActiveProfile:
    chosen = active_profile(home)
    if chosen.armed or chosen.profile.mode != "paper":
        cause = "a live book is armed here" if chosen.armed else "this profile is live"
        raise Refused(
            f"the paper desk works only in paper mode, and {cause}; use another --home", code="live_mode_forbidden"
        )
    return chosen


def _audited(home: Home, args: ContextInput, profile: Profile) -> tuple[AuditReport, MarketContext | None]:
    # Looking up our own credentials makes the scan know them, whatever they look like.
    for service in SERVICES:
        with suppress(CortexError):
            home.credentials.find(service)
    now = home.clock.now()
    found = auditor.audit(args.source(), now, profile.agent.max_data_age_seconds)
    context = found.context
    report = AuditReport(
        ok=context is not None,
        symbol=found.symbol,
        mode=context.mode if context else None,
        errors=found.errors,
        warnings=found.warnings,
        accepted_families=sorted(found.accepted_families),
        rejected_families=sorted(found.rejected_families),
        accepted_endpoints=sorted(found.accepted_endpoints),
        provenance=context.provenance.model_dump() if context else None,
        source_manifest=context.provenance.source_manifest if context else None,
        allowed_modes=list(get_args(Mode)),
        allowed_market_context_families=list(families()),
        generated_at=now,
    )
    return report, context


def brief(home: Home, args: Input) -> Brief:
    """Give an outside agent its prompts, role, templates, allowed public endpoints and JSON Schemas."""
    profile = _profile_or_defaults(home)
    return Brief(
        prompt_templates=briefing.prompts(),
        role_profiles=[briefing.role(profile)],
        endpoint_policy=policy(),
        soft_output_contract=briefing.output_contract(),
        hard_boundaries=briefing.boundaries(profile),
        provenance=_PROVENANCE,
    )


def audit(home: Home, args: ContextInput) -> AuditReport:
    """Check an agent's market context and list every error. Nothing is fetched or saved."""
    return _audited(home, args, _profile_or_defaults(home))[0]


def submit(home: Home, args: ContextInput) -> Submission:
    """Audit a market context, and turn its long thesis into a paper proposal at our own quote. Refused in live mode."""
    chosen = _on_paper(home)
    chosen.require_valid()
    report, context = _audited(home, args, chosen.profile)
    if context is None:
        failed = DeskDecision("REJECT", ["agent_market_context_audit_failed"], "the audit failed, so nothing was kept")
        return Submission(ok=False, symbol=report.symbol, audit=report, **failed._asdict())
    verdicts: list[DeskDecision] = []
    outcome = act(home, lambda engine: verdicts.append(settle(engine, context)), chosen)
    verdict = verdicts[0]
    buys = (each for each in outcome.proposals if (each.symbol, each.action) == (context.symbol, Action.BUY))
    proposal = next(buys, None)
    is_bare = verdict.decision == "ALLOW" and not _has_an_exit(context, chosen.profile)
    return Submission(
        ok=verdict.decision != "REJECT",
        symbol=context.symbol,
        proposal=proposal,
        orders=[paper_order(order) for order in outcome.orders if proposal and order.proposal_id == proposal.id],
        warnings=[*([_NO_EXIT] if is_bare else []), *outcome.problems],
        audit=report,
        **verdict._asdict(),
    )


def _has_an_exit(context: MarketContext, profile: Profile) -> bool:
    thesis, rules = context.agent_trade_thesis, profile.exit
    if thesis and (thesis.invalidation_price or thesis.take_profit_price or thesis.max_holding_minutes):
        return True
    lent = (rules.has_any_stop, rules.take_profit_pct, rules.max_hold_days, rules.breakeven_days)
    return profile.agent.use_profile_exits and any(lent)


def account(home: Home, args: Input) -> PaperAccount:
    """Show the paper account: cash, equity, positions and recent orders, from the local book alone."""
    chosen = _on_paper(home)
    book, exits = current_book(home, chosen), strategy_of(chosen.profile).exits
    events = book_events(home, chosen.book, "order_", "trade_")
    orders, trades = orders_in(events), trades_in(events)
    held = [position_view(book, symbol, exits, []) for symbol in sorted(book.positions)]
    positions = [
        PaperPosition(
            symbol=each.symbol,
            quantity=each.shares,
            entry_price=each.cost_basis,
            last_price=each.price,
            unrealized_pnl_usdt=each.unrealized_pnl,
            opened_at=each.opened_at,
            exit_levels={level.rule: level.price for level in each.levels},
        )
        for each in held
    ]
    return PaperAccount(
        provenance=_PROVENANCE,
        hard_boundaries=briefing.boundaries(chosen.profile),
        limitations=["Fills are simulated.", "Prices are those of the last tick."],
        cash_balance_usdt=cents(book.cash_after_fills),
        equity_usdt=cents(book.equity),
        realized_pnl_usdt=cents(sum((trade.pnl or ZERO for trade in trades), ZERO)),
        unrealized_pnl_usdt=cents(sum((each.unrealized_pnl or ZERO for each in held), ZERO)),
        closed_count=len(trades),
        open_positions=positions,
        open_proposals=open_proposals(home, book),
        recent_paper_orders=[paper_order(order) for order in orders[-_RECENT:]],
        recent_fills=[paper_order(order) for order in [each for each in orders if each.filled_shares][-_RECENT:]],
        updated_at=book.marks.synced_at,
    )
