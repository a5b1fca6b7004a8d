"""The columns by which a row trades something else than the stock that it names, such as an option on it."""

import re
from collections.abc import Collection, Sequence

from cortex_cli.adapters.common.tables.text import fold

_KINDS = "sectype securitytype assettype assetclass instrumenttype quotetype"
_RIGHTS = "put/call call/put putcall callput optiontype c/p p/c right"
_TEXTS = "contract optionsymbol localsymbol description message content text comment"
_CONTRACT = (
    r"\d{6}[CP]\d{8}|\d(?:[CP]| (?:CALL|PUT)S?)\b|(?i:\$[\d.]+ (?:call|put)s?\b|\d ?(?:[cp]|calls?|puts?) \d+/\d)"
)
"""As in `AAPL260320C00200000`, `200C`, `$200 call` and `200c 3/20`."""
_NO_STOCK = {
    _KINDS: r"(?i)^(?:opt|fop|war|cfd|cash|fx|forex)$|option|^fut|crypto|bond",
    _RIGHTS: r"(?i)^p(?:uts?)?$",
    "type": r"(?i)^(?:puts?|crypto)$",
}
_AN_OPTION = {_RIGHTS: r"(?i)^c(?:alls?)?$", "strike strikeprice": r"[1-9]", _TEXTS: _CONTRACT}
"""A `type` of `call` is not among these, since that is also an analyst's word."""


def asset_columns(
    keys: Sequence[str], plain: Collection[str], *, has_one_view: bool
) -> list[tuple[int, re.Pattern[str]]]:
    """The position of each column that says what a row trades, with the pattern of what is no stock.

    With `has_one_view` the profile gives all rows their direction, as it may for a scanner of call buying.
    """
    signs = [*_NO_STOCK.items(), *(() if has_one_view else _AN_OPTION.items())]
    named = ((at, fold(key).rpartition(".")[2]) for at, key in enumerate(keys) if fold(key) not in plain)
    return [(at, re.compile(values)) for at, name in named for names, values in signs if name in names.split()]
