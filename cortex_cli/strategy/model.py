"""A strategy as the engine runs it. `profile/strategies.py` builds one from a profile."""

from typing import NamedTuple

from cortex_cli.strategy.cards import Cards
from cortex_cli.strategy.exits import Exits
from cortex_cli.strategy.sizing import Sizer


class Strategy(NamedTuple):
    name: str
    cards: Cards
    sizer: Sizer
    exits: Exits
