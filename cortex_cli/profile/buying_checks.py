"""Checks that a profile, and each of its strategies, can size a buy and get it past its own limits."""

from collections.abc import Iterator
from decimal import Decimal

from cortex_cli.domain.money import HUNDRED, MINIMUM_BUY, dollars, plain
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.syntax import Path
from cortex_cli.profile.trading import Exit, Sizing, StrategyExit, StrategySection
from cortex_cli.profile.validation import Finding

_REFUSED = "and a buy over a cap is refused"
_ORDINARY_PRICE = Decimal(50)
"""A share cap that refuses stocks dearer than this is taken for an oversight."""


def check_buying(profile: Profile) -> Iterator[Finding]:
    """Each finding once, though several strategies may share the profile's `sizing`."""
    found = [*_nothing_to_buy(profile), *_caps(profile)]
    if profile.has_default_strategy:
        found += _sizing(profile, None, ("sizing",))
    for index, strategy in enumerate(profile.strategies):
        path = ("strategies", index)
        found += _sizing(profile, strategy, (*path, "sizing") if strategy.sizing else ("sizing",))
        found += _limits(profile, strategy, path)
    yield from dict.fromkeys(found)


def _warning(path: Path, message: str) -> Finding:
    return Finding(path, message, warning=True)


def _nothing_to_buy(profile: Profile) -> Iterator[Finding]:
    if profile.strategies:
        if profile.entry.rules and not profile.sources:
            yield _warning(("entry", "rules"), "these cards never buy: `strategies` turns the default source off")
    elif not profile.sources:
        yield _warning(("sources",), "there is no source and no strategy, so no tick buys anything")
    elif not profile.entry.rules and profile.decider == "rules":
        yield _warning(("entry", "rules"), "there is no card and no strategy, so no tick buys anything")


def _caps(profile: Profile) -> Iterator[Finding]:
    caps = profile.caps.model_dump()
    for key in ("maxSharesPerOrder", "maxOpenPositions", "maxDollarsPerPosition", "maxTotalExposure", "maxBuysPerDay"):
        if caps[key] == 0:
            yield _warning(("caps", key), "is 0, so nothing is ever bought; null switches a cap off")


def _limits(profile: Profile, strategy: StrategySection, path: Path) -> Iterator[Finding]:
    never = f"so `{strategy.name}` never buys"
    limits = {
        "maxPositions": strategy.max_positions,
        "maxPerSector": strategy.max_per_sector,
        "budget": strategy.budget,
    }
    yield from (_warning((*path, key), f"is 0, {never}") for key, limit in limits.items() if limit == 0)
    if (cap := profile.caps.max_open_positions) and (strategy.max_positions or 0) > cap:
        yield _warning((*path, "maxPositions"), f"is over caps.maxOpenPositions, which allows {cap} in the account")
    if isinstance(strategy.universe, list) and set(strategy.universe) <= set(profile.entry.symbol_blocklist):
        yield _warning((*path, "universe"), f"is all in entry.symbolBlocklist, {never}")


def _sizing(profile: Profile, strategy: StrategySection | None, path: Path) -> Iterator[Finding]:
    """Of a named strategy, or else of the default one."""
    sizing = (strategy and strategy.sizing) or profile.sizing
    rules = strategy.exit_rules(profile.exit) if strategy else profile.exit
    if sizing.mode in ("percentOfEquity", "riskPercent") and sizing.value > 100:
        yield Finding((*path, "value"), "a percentage of equity cannot be over 100")
    elif sizing.mode == "riskPercent" and not (rules.has_stop_at_entry or _signals_give_stops(profile, strategy)):
        whose, stop_at = (f"`{strategy.name}`", "stopAt, ") if strategy else ("the profile", "")
        stops = f"{stop_at}stopLossPct, or trailingStopPct with no activation (an ATR stop does not count)"
        yield Finding((*path, "mode"), f"riskPercent measures from a stop, and {whose} has none; set exit.{stops}")
    elif problem := _size_problem(profile, strategy, sizing, _dollars_of(profile, sizing, rules)):
        yield _warning((*path, "value"), problem)


def _signals_give_stops(profile: Profile, strategy: StrategySection | None) -> bool:
    return any(each.order_fields and (strategy is None or strategy.source == each.label) for each in profile.sources)


def _dollars_of(profile: Profile, sizing: Sizing, rules: Exit | StrategyExit) -> Decimal | None:
    """What a first buy costs at least, where the profile alone tells."""
    if sizing.mode == "fixedDollar":
        return sizing.value
    if sizing.mode == "fixedShares" or profile.mode != "paper":
        return None
    seeded = sum(each.shares * each.cost_basis for each in profile.paper.seed_positions)
    share = (profile.paper.starting_cash + seeded) * sizing.value / HUNDRED
    if sizing.mode == "percentOfEquity":
        return share
    return share * HUNDRED / rules.stop_loss_pct if rules.stop_loss_pct else None


def _size_problem(
    profile: Profile, strategy: StrategySection | None, sizing: Sizing, cost: Decimal | None
) -> str | None:
    caps, shares_cap = profile.caps, profile.caps.max_shares_per_order
    if sizing.mode == "fixedShares" and sizing.value < 1 and not sizing.allow_fractional_shares:
        return "is under one share, and allowFractionalShares is false, so nothing is bought"
    if sizing.mode == "fixedShares" and shares_cap and sizing.value > shares_cap:
        return f"is over caps.maxSharesPerOrder, {_REFUSED}"
    if cost is None:
        return None
    comes_to = "" if sizing.mode == "fixedDollar" else f"comes to {dollars(cost)} of the starting equity, which "
    if cost < MINIMUM_BUY:
        return f"{comes_to}is under the least buy of {dollars(MINIMUM_BUY)}, so nothing is bought"
    limits = {
        "caps.maxDollarsPerPosition": caps.max_dollars_per_position,
        "caps.maxTotalExposure": caps.max_total_exposure,
    }
    limits |= {f"the budget of `{strategy.name}`": strategy.budget} if strategy else {}
    if over := next((name for name, limit in limits.items() if limit and cost > limit), None):
        return f"{comes_to}is over {over}, {_REFUSED}"
    if strategy and shares_cap and cost / shares_cap > _ORDINARY_PRICE:
        cheap = f"any stock under {dollars(cost / shares_cap)}"
        return f"{comes_to}is over the {plain(shares_cap)} shares of caps.maxSharesPerOrder in {cheap}, {_REFUSED}"
    return None
