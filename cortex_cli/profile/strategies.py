"""From a profile's keys to the strategy that the engine runs."""

from cortex_cli.domain.intents import DEFAULT_STRATEGY, Size, Unit
from cortex_cli.profile.schema import Profile
from cortex_cli.strategy.cards import Cards, Condition, Rule
from cortex_cli.strategy.exits import ExitRules, Exits
from cortex_cli.strategy.model import Strategy
from cortex_cli.strategy.sizing import Sizer

_UNITS = {"fixedShares": Unit.SHARES, "fixedDollar": Unit.DOLLARS, "percentOfEquity": Unit.PERCENT_OF_EQUITY}


def strategy_of(profile: Profile) -> Strategy:
    sizing = profile.sizing
    rules = [
        Rule(
            card.label or f"card {number}",
            card.source,
            card.symbols,
            [Condition(each.field, each.op, each.value) for each in card.constraints],
        )
        for number, card in enumerate(profile.entry.rules, 1)
    ]
    exit_rules = ExitRules(*(getattr(profile.exit, name) for name in ExitRules._fields))
    return Strategy(
        DEFAULT_STRATEGY,
        Cards(rules),
        Sizer(Size(_UNITS[sizing.mode], sizing.value), sizing.allow_fractional_shares),
        Exits(exit_rules, fractional=sizing.allow_fractional_shares),
    )
