"""The columns by which a row trades something else than the stock that it names, such as an option on it."""

import re
from collections.abc import Collection, Sequence

from cortex_cli.adapters.common.tables.text import fold

_KINDS = "sectype securitytype assettype assetclass instrumenttype quotetype"
_RIGHTS = "put/call call/put putcall callput optiontype c/p p/c right"
_TEXTS = "contract optionsymbol localsymbol description message alertmessage msg content text comment"
_STRIKE = r"\$?\d+(?:\.\d+)? ?(?i:[cp]|calls?|puts?)\b"
_EXPIRY = r"\d\d?/\d\d?(?:/\d+)?"
_CONTRACT = (
    rf"\d{{6}}[CP]\d{{8}}|(?<![\w.])(?:{_STRIKE} {_EXPIRY}|{_EXPIRY} {_STRIKE})"
    rf"|\b[A-Z]{{1,5}} (?:(?=[$\d][\d.]){_STRIKE}|{_STRIKE} ?(?:@|$))"
)
"""As in `AAPL260320C00200000`, `200c 3/20` and `AAPL 200 calls`, but not `B2C` or `AMZN 3P sellers`."""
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
