"""The per-symbol fields that a replay can work out, and what it cannot reproduce."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from cortex_cli.domain.errors import BadInput
from cortex_cli.engine.ports import Clock, Enricher, Prices
from cortex_cli.profile.schema import Profile
from cortex_cli.strategy.cards import Enriched

if TYPE_CHECKING:
    from cortex_cli.replay.inputs import ReplayInput


def refuse_unrecorded(profile: Profile) -> None:
    causes = [
        f"`{name}` was never recorded"
        for name in sorted(profile.rule_fields)
        if name.startswith(("conviction.", "predictions."))
    ]
    if profile.decider != "rules":
        causes.append(f"the decisions of `decider: {profile.decider}` cannot be repeated (try --set decider=rules)")
    if causes := causes or profile.replay_obstacles:
        raise BadInput(f"this profile cannot be replayed: {'; '.join(causes)}", code="not_replayable")


class ReplayFields:
    def __init__(self, profile: Profile, inputs: "ReplayInput", prices: Prices, clock: Clock) -> None:
        self._profile, self._inputs, self._prices, self._clock = profile, inputs, prices, clock

    @cached_property
    def _indicators(self) -> Enricher:
        """One sandbox for the whole replay. It is made on first use, so each worker of a sweep has its own."""
        from cortex_cli.indicators.fields import IndicatorFields

        return IndicatorFields(self._inputs.home, self._inputs.bars, self._clock)

    def fields(self, symbols: Collection[str], names: Collection[str]) -> Mapping[str, Enriched]:
        if any(name.startswith("ind.") for name in names):
            return self._indicators.fields(symbols, names)
        from cortex_cli.adapters.common.bars.technical import TechnicalFields

        technical = TechnicalFields(self._inputs.bars, self._prices, self._clock, self._profile.quote_age_max)
        return technical.fields(symbols, names)
