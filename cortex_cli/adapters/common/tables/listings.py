"""Which US stock a cell or a row means, and files that are only a list of tickers."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from cortex_cli.adapters.common.tables.text import BLANKS, TableRow, fold, is_footer, split_lines
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.symbols import US_VENUES, normalize_symbol

_NO_SYMBOLS = ("NAN", "N/A", "NULL", "NONE", "TOTAL")
_FOREIGN_ENDINGS = "AS AX BO BR CN CO DE F HE HK JP KS L MC MI MX NE NS NZ OL PA SA SI SS ST SW SZ T TA TO TW UK"
_LISTING_COLUMNS = {
    "exchange": r"(?:stock|primary|listing|full)?exch(?:ange)?(?:code|mic|disp|(?:short)?name)?|venue|mic(?:code)?",
    "market": r"market|listing|prefix",
    "currency": r"(?:price|quote|trading)?currency(?:code|primary)?|ccy",
}
_US_EXCHANGE = (
    rf"{US_VENUES}|(?:NEWYORK(?:STOCKEXCHANGE)?|NYSE(?:MKT|NASDAQ|NATIONAL|TEXAS))(?:INC|LLC|ARCA)?|OTC.*"
    r"|UNITEDSTATES|AMERICANSTOCKEXCHANGE|NSD|NYE|AMX|U[NWQRAP]"
    r"|NASDAQ(?:GLOBAL|CAPITAL|STOCK[ME]|NMS|NGS|ALL).*|(?:CBOE)?(?:B[YZ]X|EDG[AX]).*|CBOE(?:ONE|US)|IEXG|BOATS"
    r"|SMART|ISLAND|NASD?|NSDQ|NMS|NGM|NCM|NY[QS]|ASE|PCX|BTS|PNK|PINK|XASE|ARCX|XN(?:GS|MS|CM)|USA|[NQAPZ]"
)
"""As screeners, Yahoo and Interactive Brokers name them, in letters alone."""
_FOREIGN_MARKET = (
    r"TOR|CSE|NEO|BMV|LSE|LON|AIM|ASX|XETRA?|FWB|FRA|SIX|[NBTJ]SE|HKEX|SEHK|X(?:TSE|LON|ASX|PAR)"
    r"|(?:TSX|EURONEXT|TORONTO|LONDON|FRANKFURT|TOKYO|HONGKONG).*"
    r"|CANADA|CA|UK|GB|EUROPE|GERMANY|JAPAN|INDIA|AUSTRALIA|AU|CRYPTO|FOREX|FX"
)
_TICKER_LIKE = r"\$?(?:\w+:[\w.!/-]+|[A-Z][A-Z0-9]{0,5}(?:[ ./^-][A-Z]{1,3})*|[a-z]{1,5}(?:[./-][a-z])?)"
_OF_A_TABLE = (
    r"(?i)(?:^|,)(?:BUY|SELL|SOLD|LONG|SHORT|HOLD|EXIT|PUT|INC|CORP|CO|LTD|PLC|NYSE|NASDAQ)(?:,|$)"
    r"|^[^,]+,(?:[BS]|TSXV?|LSE)$"
)
"""Words that show a line to be a row with a side, a name or an exchange."""
_NO_BUY = r"(?:sells?|sold|shorts?|exits?|avoid|bearish|puts|watch only|do not buy)"
_NOT_TO_BUY = (
    rf"(?im)^ *(?:{_NO_BUY}|hold|closed|removed)(?: list| ideas| candidates| setups)?:? *(?:,|$)"
    rf"|(?:^ *#|###)[^,\n]{{0,40}}?\b{_NO_BUY}\b(?![ -](?:list\b.|term|squeeze|interest|off))[^,\n]*"
)
"""A line that is only such a word, or a comment or section that has one."""


def to_ticker(text: str) -> str:
    """A symbol from a file, where a missing value or a foreign listing can look like one. Raises ValueError."""
    if text.strip().upper() in _NO_SYMBOLS or text in ("NaT", "Cash"):
        hint = "; for the fund of that name, write NYSE:NAN" if text == "NAN" else ""
        raise ValueError(f"{excerpt(text)} is not a symbol{hint}")
    plain = text if text.isalnum() else re.sub(r"(?i)[. ]US(?: Equity)?$", "", text)
    symbol = normalize_symbol(plain if plain.isalnum() else re.sub(r"\b\^", ".PR", re.sub(r" (?=[ABC]$)", ".", plain)))
    if "." in plain and symbol.partition(".")[2] in _FOREIGN_ENDINGS.split():
        raise ValueError(f"{excerpt(text)} is a listing outside the US")
    return symbol


@lru_cache(maxsize=256)
def listing_columns(keys: tuple[str, ...]) -> list[tuple[int, str]]:
    """The position and kind of each column that says where a row's stock is listed."""
    names = (fold(key).rpartition(".")[2] for key in keys)
    return [
        (at, kind) for at, name in enumerate(names) for kind, its in _LISTING_COLUMNS.items() if re.fullmatch(its, name)
    ]


def why_foreign(
    keys: tuple[str, ...], cells: Sequence[Any], plain: Collection[str] = (), *, surely: bool = False
) -> str | None:
    """What shows that this row is not of a US listing, if anything does. Keys in `plain` are not looked at.

    An exchange of unknown name counts as foreign, unless the answer must hold `surely`.
    """
    for at, kind in listing_columns(keys):
        judged_as = "market" if surely and kind == "exchange" else kind
        if at < len(cells) and _is_foreign(judged_as, str(cells[at])) and fold(keys[at]) not in plain:
            return f"`{keys[at]}` is {excerpt(cells[at])}, so this is no US listing"
    return None


@lru_cache(maxsize=256)
def _is_foreign(kind: str, text: str) -> bool:
    name = re.sub(r"^SMART[/:]|^ASSETEXCHANGE|_DLY$|[^A-Z]", "", text.upper())
    if text.lower() in BLANKS or not name:
        return False
    if kind == "market":
        return re.fullmatch(_FOREIGN_MARKET, name) is not None
    return not re.fullmatch(_US_EXCHANGE if kind == "exchange" else "USD?|USDOLLARS?", name)


def listed_words(name: str, text: str) -> Iterator[tuple[int, str]]:
    """Each word of a list with its line. Watchlists from TradingView and Interactive Brokers are such lists.

    Spaces part only words of one case: `KO Coca Cola` is a ticker and a name, and must not be three tickers.
    """
    for number, line in enumerate(split_lines(name, text), 1):
        listed = re.sub(r"###[^,]*", "", line) if re.search(r", ?\w+:\w", line) else line
        cells = [cell.strip().strip("\"'") for cell in re.split(r"[,;|\t]", listed.partition("#")[0])]
        if cells[0] == "DES" and len(cells) > 3 and cells[2] in ("STK", "OPT", "FUT", "IND", "CASH", "CRYPTO"):
            is_us_stock = cells[2] == "STK" and not _is_foreign("exchange", cells[3])
            yield number, cells[1] if is_us_stock else f"{cells[1]} ({cells[2]} on {cells[3]})"
        elif not (is_footer(cells) or (cells[0] in ("COLUMN", "HED") and "DES," in text)):
            for cell in cells:
                is_list = (cell.isupper() or cell.islower()) and not re.search(r": |^\w+ (?:[AB]|US)$", cell)
                yield from ((number, word) for word in (cell.split() if is_list else [cell]) if word)


def list_rows(name: str, text: str) -> list[TableRow] | None:
    """A list of tickers as rows. None unless it starts as one: prose and tables with unknown headers do not.

    Each of its words will be bought, so a line such as `AAPL,SELL` or `call the bank` is a fault as a whole, and a
    heading such as `Shorts` ends the list.
    """
    heading = re.search(_NOT_TO_BUY, text)
    text = text[: heading.start()] if heading else text
    lines, rows = split_lines(name, text), list[TableRow]()
    for number, found in groupby(listed_words(name, text), itemgetter(0)):
        words = [word for _, word in found]
        is_prose = re.search("[a-z] [a-z]", lines[number - 1].partition("#")[0])
        is_a_row = re.search(_OF_A_TABLE, ",".join(words))
        is_list = not (is_prose or is_a_row) and all(re.fullmatch(_TICKER_LIKE, word) for word in words)
        if not (rows or is_list):
            return None
        fault = "" if is_list else "it is not a list of tickers; for a table, add a header with `symbol`"
        rows += [TableRow(number, ("symbol",), [word], fault) for word in (words if is_list else words[:1])]
    following = next((row for row in rows if row.number > rows[0].number), None)
    is_under_a_header = following and rows[0].values[0].islower() and following.values[0].isupper()
    if heading:
        fault = (
            f"the list is read only as far as {excerpt(heading[0].strip(' #,:'))}, since every ticker in it is a buy"
        )
        rows.append(TableRow(len(lines), (), [], fault))
    return rows if rows and not is_under_a_header else None
