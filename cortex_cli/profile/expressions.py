"""The expressions of a profile's strategies."""

from cortex_cli.profile.schema import Profile
from cortex_cli.profile.trading import StrategySection
from cortex_cli.strategy.expressions.parsing import Scope


def scope_of(profile: Profile, section: StrategySection) -> Scope:
    return Scope(section.params, ())
