import json
from collections.abc import Iterator, Sequence

from cortex_cli.capabilities.views.desk import AuditReport, Brief, PaperAccount, PaperOrder, Submission
from cortex_cli.cli.output import Attention, Block, Table
from cortex_cli.cli.render.shared import money, proposal_blocks
from cortex_cli.domain.money import plain


def brief(result: Brief) -> Iterator[Block]:
    for part in (*result.prompt_templates, *result.role_profiles):
        yield from (f"# {'role' if 'role' in part else part['id'].replace('_', ' ')}", "")
        yield from (*part["template"].splitlines(), "")
    yield from ("# endpoint policy", "")
    for family in result.endpoint_policy["allowed_market_context_families"]:
        yield from (f"- {family['family']}: GET https://{family['hosts'][0]}{path}" for path in family["endpoints"])
    contract = result.soft_output_contract
    templates = {f"{name.replace('_', ' ')} template": each for name, each in contract["templates"].items()}
    for title, data in {"hard boundaries": result.hard_boundaries, **templates}.items():
        yield from ("", f"# {title}", "", *json.dumps(data, indent=2).splitlines())
    for name, schema in contract["schemas"].items():
        yield from ("", f"# {name.replace('_', ' ')} schema", "", json.dumps(schema))


def _findings(result: AuditReport) -> Iterator[Block]:
    yield from (Attention(f"error {each.code}: {each.message}") for each in result.errors)
    yield from (Attention(f"warning {each.code}: {each.message}") for each in result.warnings)


def audit(result: AuditReport) -> Iterator[Block]:
    yield from _findings(result)
    yield f"{result.symbol} passes: {', '.join(result.accepted_families)}" if result.ok else "the audit failed"


def _orders(orders: Sequence[PaperOrder]) -> Iterator[Block]:
    rows = [
        (each.order_id, each.side, each.symbol, plain(each.quantity), money(each.filled_price), each.status)
        for each in orders
    ]
    if rows:
        yield Table(("Paper order", "Side", "Symbol", ">Shares", ">Price", "Status"), rows)


def submit(result: Submission) -> Iterator[Block]:
    yield from _findings(result.audit)
    reasons = f" ({', '.join(result.reasons)})" if result.reasons else ""
    yield Attention(f"{result.decision}{reasons}: {result.message}")
    if result.proposal and not result.orders:
        yield from proposal_blocks([result.proposal])
    yield from _orders(result.orders)
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)


def account(result: PaperAccount) -> Iterator[Block]:
    yield (
        f"paper equity {money(result.equity_usdt)}, cash {money(result.cash_balance_usdt)}, "
        f"realized {money(result.realized_pnl_usdt)}, unrealized {money(result.unrealized_pnl_usdt)}"
    )
    rows = [
        (
            *(each.symbol, plain(each.quantity), money(each.entry_price), money(each.last_price)),
            ", ".join(f"{rule} {money(price)}" for rule, price in each.exit_levels.items()) or "-",
        )
        for each in result.open_positions
    ]
    if rows:
        yield Table(("Symbol", ">Shares", ">Cost", ">Price", "Exits"), rows)
    if result.open_proposals:
        yield from proposal_blocks(result.open_proposals)
    yield from _orders(result.recent_paper_orders)
