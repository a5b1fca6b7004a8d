"""The decider that follows the profile's rule cards."""

from collections.abc import Callable

from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.intents import Intent, Purpose
from cortex_cli.engine.ports import Decision, Enricher, Situation, Skip
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.strategies import cards_of
from cortex_cli.strategy.cards import Enriched, Match, Miss, Unavailable

_MISSES_SPELLED_OUT = 3


class RulesDecider:
    def __init__(self, profile: Profile, enricher: Enricher | None = None) -> None:
        self._cards, self._enricher = cards_of(profile), enricher
        self._names = sorted(profile.rule_fields)

    def decide(self, situation: Situation) -> Decision:
        decision = Decision()
        for symbol, outcome in self._match_all(situation, decision.failures).items():
            if isinstance(outcome, Match):
                decision.buys.append(_intent(symbol, outcome))
            else:
                decision.skips.append(_skip(symbol, outcome))
        return decision

    def _match_all(self, situation: Situation, failures: list[str]) -> dict[str, Match | list[Miss]]:
        """Per-symbol fields cost requests, so they are fetched in batches, for the symbols that get as far as them."""
        outcomes: dict[str, Match | list[Miss]] = {}
        fetched: dict[tuple[str, str], Enriched] = {}
        wanted: dict[str, str] = {}

        def lookup(symbol: str) -> Callable[[str], Enriched]:
            def enrich(name: str) -> Enriched:
                group = name.partition(".")[0]
                if (symbol, group) not in fetched:
                    wanted.setdefault(symbol, group)
                return fetched.get((symbol, group), {})

            return enrich

        pending = list(situation.candidates)
        while pending:
            for symbol in pending:
                outcomes[symbol] = self._cards.match(situation.candidates[symbol], situation.age, lookup(symbol))
            for group in dict.fromkeys(wanted.values()):
                symbols = [symbol for symbol in wanted if wanted[symbol] == group]
                fetched |= {(symbol, group): each for symbol, each in self._fetch(symbols, group, failures).items()}
            pending = list(wanted)
            wanted.clear()
        return outcomes

    def _fetch(self, symbols: list[str], group: str, failures: list[str]) -> dict[str, Enriched]:
        names = [name for name in self._names if name.startswith(f"{group}.")]
        try:
            found = self._enricher.fields(symbols, names) if self._enricher else {}
        except ServiceError as error:
            found = dict.fromkeys(symbols, dict.fromkeys(names, Unavailable(error.message, failed=True)))
        values = [value for fields in found.values() for value in fields.values()]
        faults = (value.reason for value in values if isinstance(value, Unavailable) and value.failed)
        failures += [f"{group}.*: {reason}" for reason in dict.fromkeys(faults)]
        return {symbol: found.get(symbol, {}) for symbol in symbols}


def _intent(symbol: str, match: Match) -> Intent:
    best, count = match.signals[0], len(match.signals)
    sources = tuple(dict.fromkeys(signal.source for signal in match.signals))
    rationale = (
        f"'{match.card}' matched {count} bullish signal{'s' if count > 1 else ''} from {', '.join(sources)}"
        f" (strength {best.strength:g})"
    )
    if match.evidence:
        rationale += f": {', '.join(match.evidence)}"
    return Intent(symbol, Purpose.ENTER, match.card, rationale, sources=sources, strength=best.strength)


def _skip(symbol: str, misses: list[Miss]) -> Skip:
    failed = [
        {"card": miss.card, "field": miss.field, "op": miss.op, "value": miss.value, "actual": miss.actual}
        for miss in misses
    ]
    # Cards that were meant for this signal say more than those for another source or symbol.
    telling = sorted(misses, key=lambda miss: miss.field in ("source", "symbol"))
    message = "; ".join(miss.describe() for miss in telling[:_MISSES_SPELLED_OUT]) or "entry.rules has no cards"
    if len(misses) > _MISSES_SPELLED_OUT:
        message += f"; and {len(misses) - _MISSES_SPELLED_OUT} more"
    return Skip(symbol, "no_rule_matched", message, {"failed": failed}, ",".join(miss.field for miss in misses))
