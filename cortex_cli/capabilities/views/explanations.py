"""How each named strategy judges one symbol, for `why`."""

from datetime import date
from typing import TYPE_CHECKING, Any

from cortex_cli.app.home import Home
from cortex_cli.app.settings import ActiveProfile
from cortex_cli.capabilities.base import Data
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import CortexError

if TYPE_CHECKING:
    from cortex_cli.engine.strategies.explain import Explanation, Worked


class TermView(Data):
    text: str
    value: Any
    """A number, a truth, a text or a list. Null is unknown."""


class ExpressionView(Data):
    key: str
    text: str
    value: bool | float | None
    unknown_because: str | None
    terms: list[TermView]


class ExplanationView(Data):
    strategy: str
    is_candidate: bool | None
    """Whether it is in the universe, or has a fresh signal from the source. Null if that cannot be read."""
    source: str | None
    bars_up_to: date
    expressions: list[ExpressionView]
    rank: int | None
    passing: int
    next_acts: date | None
    fault: str | None


def explanations(home: Home, chosen: ActiveProfile, symbol: str) -> list[ExplanationView]:
    """It works on a copy of the state. What cannot be read becomes a `fault`, since that is when `why` is asked."""
    from cortex_cli.app.wiring import open_engine
    from cortex_cli.engine.strategies.explain import Explanation, explain

    profile = chosen.profile
    try:
        with open_engine(home, chosen, dry_run=True, offline=True) as (engine, _):
            found = explain(engine, symbol)
    except CortexError as error:
        found = [Explanation(each.name, None, [], fault=error.message) for each in profile.strategies]
    sources = {each.name: each.source for each in profile.strategies}
    eve = profile.calendar.previous_trading_day(trading_date(home.clock.now()))
    return [
        ExplanationView.of(each, source=sources.get(each.strategy), bars_up_to=eve, expressions=_expressions(each))
        for each in found
    ]


def _expressions(explanation: "Explanation") -> list[ExpressionView]:
    return [
        ExpressionView.of(
            each,
            text=" ".join(each.text.split()),
            unknown_because=_cause(each, explanation.fault) if each.value is None else None,
            terms=[TermView.of(term) for term in each.terms],
        )
        for each in explanation.expressions
    ]


def _cause(expression: "Worked", fault: str | None) -> str:
    """Names the unknown terms that hold no other, since the rest follow from them."""
    unknown = [term.text for term in expression.terms if term.value is None]
    innermost = [text for text in unknown if not any(other != text and other in text for other in unknown)]
    if not innermost:
        return fault or "its arithmetic has no result, as in a division by zero"
    lacking = f"there is no value for {', '.join(innermost)}"
    if fault:
        return lacking
    return lacking + (" (too few daily bars?)" if any("(" in text or "[" in text for text in innermost) else "")
