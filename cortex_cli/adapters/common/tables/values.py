"""One cell as one part of a signal, without the secrets that webhooks carry. Each `to_*` raises ValueError."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from functools import lru_cache
from typing import Any

from cortex_cli.adapters.common.tables.cells import AmbiguousError, Notation, read_number, read_time
from cortex_cli.adapters.common.tables.text import fold
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.signals import Direction, Scalar
from cortex_cli.domain.symbols import normalize_symbol

TEXT_MAX = 2000
_SECRET_ENDINGS = ("passphrase", "password", "secret", "token", "apikey", "secretkey", "authorization", "cookie")
_KEY = re.compile(r"(?i:(?<![a-z])key)$|[a-z]Key$")
_SECRET_IN_TEXT = re.compile(
    r"""pass(?:phrase|word)|\bbearer\s|(?:secret|token|(?<![a-z])key|(?:api|secret)key|(?-i:Key))[\\"'\u201d\s]*[:=>]""",
    re.IGNORECASE,
)
DIRECTIONS = {
    **dict.fromkeys(("bullish", "bull", "buy", "long", "strongbuy"), Direction.BULLISH),
    **dict.fromkeys(("bearish", "bear", "sell", "short", "strongsell", "sellshort"), Direction.BEARISH),
}
_BLANKS = frozenset(("", "-", "--", "\u2014", "n/a", "#n/a", "null", "none", "nan", "inf", "-inf", "infinity"))
_TRUTH = {"true": True, "false": False}
_DECLARED_TRUTH = _TRUTH | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_INTERVAL = re.compile(r", ?\d{0,4} ?[smhdwrt]?$", re.IGNORECASE)
_STATED_SIDE = re.compile(r"\border (buy|sell) @|\b(?:action|side|direction) ?[:=] ?(\w+)", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?\d{1,14}(\.(?:\d\d?|\d{4,20}))?", re.ASCII)
_NUMBER_START = re.compile(r"[-+(\u2212$€£. ]*(?:US[D$] ?)?[.,]?\d")
_WHOLE_ID = re.compile(r"(\d+|\d{1,3}(?:[,. \u00a0\u202f]\d{3})+)(?:[.,]00?)?")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_DATE_LIKE = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d[- ,]+\d{4}|[a-z]{3}[-. ]+\d\d")


class _List:
    def __str__(self) -> str:
        return "a list"


LIST = _List()
"""The cell of a list under an order field's name. It is no field, but a buy must not go ahead without it."""


@lru_cache(maxsize=4096)
def is_secret(key: str) -> bool:
    return any(fold(part).endswith(_SECRET_ENDINGS) or _KEY.search(part.strip()) for part in key.split("."))


def safe_text(text: str) -> str:
    """Free text, cut where it names a secret, since nothing says where that secret's value ends."""
    text = text[:TEXT_MAX]
    if found := _SECRET_IN_TEXT.search(text):
        text = text[: found.start()] + "[secret]"
    return text if text.isascii() else text.replace("\u00a0", " ").encode(errors="replace").decode()


def to_symbol(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{excerpt(value)} is not a US stock symbol")
    return normalize_symbol(_INTERVAL.sub("", safe_text(value)))


def to_direction(value: Any) -> Direction:
    text = safe_text(str(value))
    if (direction := DIRECTIONS.get(fold(text))) is None:
        raise ValueError(f"{excerpt(text)} is none of bullish, buy, long, bearish, sell and short")
    return direction


def direction_in(message: str, symbol: str) -> Direction | None:
    """The side that a message states. None if other words could reverse it, as in `exit long`."""
    stated = {DIRECTIONS.get((order or side).lower()) for order, side in _STATED_SIDE.findall(message)}
    if stated:
        return stated.pop() if len(stated) == 1 else None
    words = [word for word in re.findall(r"[\w.]+", message.lower()) if word not in (symbol.lower(), "signal", "alert")]
    return DIRECTIONS.get("".join(words))


def to_fraction(value: Any) -> float | None:
    """A number from 0 to 1, or a percentage. It cannot have thousands, so any separator is the decimal mark."""
    if isinstance(value, Decimal) and 0 <= value <= 1:
        return abs(float(value))
    text = safe_text(str(value))
    if text.lower() in _BLANKS:
        return None
    with suppress(ValueError):
        number = read_number(text.removesuffix("%"), "," if "," in text else ".") / (100 if text[-1] == "%" else 1)
        if 0 <= number <= 1:
            return abs(float(number))
    raise ValueError(f"{excerpt(text)} is not a number from 0 to 1, or from 0% to 100%")


def to_id(value: Any) -> str:
    """The id without leading zeros or thousands separators, since spreadsheets turn 007 into 7 and 1001 into 1,001."""
    text = str(value)
    if text.isdecimal():
        return text.lstrip("0")[:TEXT_MAX] or "0"
    if text[0].isdigit():
        if _ROUNDED_ID.fullmatch(text):
            raise ValueError(f"{excerpt(text)} was rounded by a spreadsheet; format the column as text")
        if whole := _WHOLE_ID.fullmatch(text):
            text = re.sub(r"\D", "", whole[1]).lstrip("0") or "0"
    return safe_text(text)


def to_field(value: Any, key: str, kind: str | None, notation: Notation) -> tuple[Scalar | None, str]:
    """The field's value, and the text that stands for it in the row's identity, which survives a spreadsheet's save."""
    try:
        inferred = _inferred(value, key, notation)
    except AmbiguousError:
        if kind != "string":
            raise
        inferred = value
    if inferred is None:
        return None, ""
    token = _text_token(inferred) if isinstance(inferred, str) else f"{inferred:.15g}"
    if kind == "string":
        return safe_text(str(value)), token
    if kind == "boolean" and (truth := _DECLARED_TRUTH.get(str(inferred).lower())) is not None:
        return truth, f"{truth:d}"
    if kind is None or (kind == "number" and not isinstance(inferred, str | bool)):
        return inferred, token
    raise ValueError(f"{excerpt(inferred)} is not a {kind}")


def _inferred(value: Any, key: str, notation: Notation) -> Scalar | None:
    if isinstance(value, bool):
        return value
    if value is LIST:
        return None
    text = str(value)
    if (plain := _PLAIN_NUMBER.fullmatch(text)) and (notation.mark != "," or not plain[1]):
        rough = float(text)
        return int(rough) if rough.is_integer() else rough
    if text.lower() in _BLANKS:
        return None
    if _NUMBER_START.match(text):
        try:
            number = notation.number(value.removesuffix("%") if isinstance(value, str) else value, key)
            return int(number) if number == int(number) else float(number)
        except AmbiguousError:
            raise
        except ValueError:
            return safe_text(text)
    return _TRUTH.get(text.lower(), safe_text(text))


def _text_token(text: str) -> str:
    """Text as it counts in an identity. A date's day and month are sorted, so that it needs no `dateOrder`."""
    token = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if len(token) < 40 and _DATE_LIKE.search(token):
        for order in ("mdy", "dmy"):
            with suppress(ValueError):
                moment = read_time(token, order, UTC)
                return f"{moment.year} {sorted((moment.month, moment.day))} {moment:%T}"
    return token
