"""Corporate actions, made from the rows of Alpaca's fifteen types."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import partial

from cortex_cli.adapters.alpaca.api import unreadable
from cortex_cli.adapters.alpaca.rows import AlpacaAction
from cortex_cli.domain.corporate_actions import ActionKind, CorporateAction
from cortex_cli.domain.money import ONE, ZERO, tidy

# The name of each list in the reply, and the date on which its actions take effect.
_DAY_FIELDS = {
    **dict.fromkeys(("forward_splits", "reverse_splits", "stock_dividends", "cash_dividends"), "ex_date"),
    **dict.fromkeys(("spin_offs", "rights_distributions"), "ex_date"),
    **dict.fromkeys(("cash_mergers", "stock_mergers", "stock_and_cash_mergers"), "effective_date"),
    **dict.fromkeys(("unit_splits", "reorganizations"), "effective_date"),
    **dict.fromkeys(("redemptions", "partial_calls"), "paid_on"),
    **dict.fromkeys(("name_changes", "worthless_removals"), "process_date"),
}


def read_actions(
    rows: Iterable[tuple[str, object]], symbols: Collection[str], since: date, until: date
) -> list[CorporateAction]:
    """In order, with a day's change of symbol last. An unreadable row raises only if that loses no readable one."""
    found: dict[tuple[CorporateAction, bool], CorporateAction] = {}
    damaged = []
    for group, fields in rows:
        if group not in _DAY_FIELDS:
            continue
        row = AlpacaAction.read(fields)
        symbol = row.symbol or row.old_symbol or row.source_symbol or row.acquiree_symbol
        day = getattr(row, _DAY_FIELDS[group])
        if (symbol and symbol not in symbols) or (day and not since <= day <= until):
            continue
        action = _action(group, row, symbol, day) if symbol and day else None
        if action is None:
            damaged.append(symbol or "no symbol")
            continue
        if action.into == symbol:
            action = replace(action, into=None)
        if action.kind not in (ActionKind.SPLIT, ActionKind.RENAME) or action.split or action.into or action.child:
            found[action, row.special] = action
    if damaged and not found:
        raise unreadable(f"a corporate action of {damaged[0]}")
    return sorted(found.values(), key=lambda action: (action.day, bool(action.into or not action.new)))


def _action(group: str, row: AlpacaAction, symbol: str, day: date) -> CorporateAction | None:
    action = partial(CorporateAction, symbol=symbol, day=day)
    match group:
        case "forward_splits" | "reverse_splits" | "unit_splits" if row.new_rate and row.old_rate:
            split = action(ActionKind.SPLIT, new=row.new_rate, old=row.old_rate, into=row.new_symbol)
            if row.alternate_symbol and row.alternate_rate:
                return replace(split, child=row.alternate_symbol, child_shares=tidy(row.alternate_rate / row.old_rate))
            return split
        case "stock_dividends" if row.rate:
            return action(ActionKind.SPLIT, new=ONE + row.rate)
        case "cash_dividends" if row.rate:
            return action(ActionKind.DIVIDEND, cash=row.rate)
        case "spin_offs" if row.new_rate and row.source_rate:
            return action(ActionKind.SPIN_OFF, child=row.new_symbol, child_shares=tidy(row.new_rate / row.source_rate))
        case "rights_distributions" if row.rate:
            return action(ActionKind.SPIN_OFF, child=row.new_symbol, child_shares=row.rate)
        case "name_changes" if row.new_symbol:
            return action(ActionKind.RENAME, into=row.new_symbol)
        case "cash_mergers" if row.rate:
            return action(ActionKind.MERGER, new=ZERO, cash=row.rate)
        case "stock_mergers" | "stock_and_cash_mergers" if (
            row.acquirer_symbol and row.acquirer_rate and row.acquiree_rate
        ):
            merger = action(ActionKind.MERGER, new=row.acquirer_rate, old=row.acquiree_rate, into=row.acquirer_symbol)
            return replace(merger, cash=row.cash_rate or ZERO)
        case "redemptions" | "worthless_removals":
            return action(ActionKind.REMOVAL, new=ZERO, cash=row.rate or ZERO)
        case "reorganizations" | "partial_calls":
            return action(ActionKind.REORGANIZATION)
    return None
