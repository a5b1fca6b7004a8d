"""Deciders and exit rules. Both only pick symbols: size, price and limits stay with the engine."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import islice
from types import MappingProxyType
from typing import Any

from cortex_cli.adapters.plugins.copies import copy_positions, copy_signals
from cortex_cli.adapters.plugins.guard import PluginBug, PluginCall, PluginFailed
from cortex_cli.adapters.plugins.registry import Plugins
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.intents import Intent, Purpose
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.secrets import scrub
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.engine.ports import Decision, Situation, Skip
from cortex_cli.plugin import Buy, DecisionRequest, ExitRequest, Sell

DECIDER_SECONDS_MAX = 30.0
EXIT_SECONDS_MAX = 5.0
PICKS_MAX = 10_000
REASON_CHARACTERS_MAX = 500


class PluginDecider:
    def __init__(self, key: str, plugins: Plugins) -> None:
        self._key, self._plugins = key, plugins

    def decide(self, situation: Situation) -> Decision:
        """After a failure nothing is bought, and the signals wait for the next tick."""
        candidates = {symbol: copy_signals(signals) for symbol, signals in situation.candidates.items()}
        positions = copy_positions(situation.book)
        request = DecisionRequest(now=situation.now, candidates=MappingProxyType(candidates), positions=positions)
        try:
            decider = self._plugins.find("deciders", self._key)
            decision = PluginCall(self._key, partial(_ask, self._key, decider, request), DECIDER_SECONDS_MAX).result()
        except PluginFailed as error:
            return Decision(failures=[error.message])
        passed = sorted(candidates.keys() - {pick.symbol for pick in decision.buys})
        decision.skips = [Skip(symbol, "decider_passed", f"{self._key} did not choose it") for symbol in passed]
        return decision


class PluginExits:
    def __init__(self, load: Callable[[], Plugins], in_hours: Callable[[datetime], bool]) -> None:
        """`load` is put off until the rules are asked, so that not even a slow import comes before our own exits."""
        self._load, self._in_hours = load, in_hours

    def decide(self, situation: Situation) -> Decision:
        """The rules are shown only the positions that this tick has priced, so none while the market is closed."""
        marks = situation.book.marks
        held = copy_positions(situation.book) if self._in_hours(situation.now) else ()
        positions = tuple(each for each in held if each.price and each.symbol not in marks.faults)
        plugins, request = self._load(), ExitRequest(now=situation.now, positions=positions)
        decision = Decision(failures=list(plugins.problems.values()))
        rules = plugins.parts("exit_rules") if positions else {}
        for call in [
            PluginCall(key, partial(_ask, key, rule, request), EXIT_SECONDS_MAX) for key, rule in rules.items()
        ]:
            try:
                decision.sells += call.result().sells
            except PluginFailed as error:
                decision.failures.append(error.message)
        return decision


def _ask(key: str, function: Callable[[Any], Iterable[object]], request: DecisionRequest | ExitRequest) -> Decision:
    """One invalid item voids the whole answer."""
    answer, decision = list(islice(function(request), PICKS_MAX + 1)), Decision()
    if len(answer) > PICKS_MAX:
        raise PluginBug(f"it is over the limit of {PICKS_MAX:,} picks")
    held = {position.symbol for position in request.positions}
    for item in answer:
        if isinstance(item, Buy) and isinstance(request, DecisionRequest):
            symbol, strength = _symbol(item), to_decimal(item.strength)
            if strength is None or not 0 <= strength <= 1:
                raise PluginBug(f"the strength of {symbol} must be from 0 to 1")
            sources = tuple(dict.fromkeys(signal.source for signal in request.candidates.get(symbol, ())))
            decision.buys.append(
                Intent(symbol, Purpose.ENTER, key, _reason(item), sources=sources, strength=float(strength))
            )
        elif not isinstance(item, Sell):
            allowed = "Sell" if isinstance(request, ExitRequest) else "Buy or Sell"
            raise PluginBug(f"it may only return {allowed} items, not {type(item).__name__}")
        elif (symbol := _symbol(item)) not in held:
            raise PluginBug(f"it would sell {symbol}, which is not among the positions that it was given")
        else:
            decision.sells.append(Intent(symbol, Purpose.EXIT, key, _reason(item)))
    return decision


def _symbol(item: Buy | Sell) -> str:
    try:
        return normalize_symbol(item.symbol)
    except ValueError:
        raise PluginBug(f"{excerpt(item.symbol)} is not a symbol") from None


def _reason(item: Buy | Sell) -> str:
    if not isinstance(item.reason, str) or not item.reason.strip():
        raise PluginBug(f"its pick of {excerpt(item.symbol)} needs a reason")
    text = scrub(item.reason)[:REASON_CHARACTERS_MAX]
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
