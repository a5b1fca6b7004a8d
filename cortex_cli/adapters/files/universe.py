"""A file of tickers: a plain list, or a table with a column of symbols."""

import re
from collections.abc import Iterator
from pathlib import Path

from cortex_cli.adapters.common.tables.text import read_text, split_lines
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.profile.trading import UNIVERSE_MAX

SYMBOL_HEADINGS = ("symbol", "ticker", "symbols", "tickers", "tickersymbol")
_SEPARATORS = re.compile(r"[,;|\s\"']+")


def read_universe(path: Path) -> list[str]:
    """The file's tickers in order, each once. Raises ServiceError, naming the file and the line."""
    symbols: dict[str, None] = {}
    for line, cell in _cells(str(path), read_text(path)):
        try:
            symbols[normalize_symbol(cell)] = None
        except ValueError as error:
            raise ServiceError(f"{path}:{line}: {error}") from None
        if len(symbols) > UNIVERSE_MAX:
            raise ServiceError(f"{path}:{line}: it is over the limit of {UNIVERSE_MAX:,} symbols")
    if not symbols:
        raise ServiceError(f"{path}: it lists no symbols; write one ticker on each line")
    return list(symbols)


def _cells(name: str, text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(split_lines(name, text), 1):
        yield from ((number, word) for word in _SEPARATORS.split(line.partition("#")[0]) if word)
