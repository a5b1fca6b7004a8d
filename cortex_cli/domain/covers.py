"""Alerts that say `buy` and open nothing: a sender also buys to cover a short, and to close a trade."""

import re
from functools import lru_cache

from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.order_fields import POSITION_PARTS, Part, bare_name, part_named
from cortex_cli.domain.signals import Scalar, Signal

LONG, FLAT, SHORT = ("long", "bullish"), ("flat",), ("short", "bearish")
_ORDER_NAMES = ("orderid", "id", "ordercomment", "ordername")
_LABELS = (
    *("direction", "side", "action", "orderaction", "signal", "instruction", "event", "status", "transaction"),
    *("comment", "alertmessage", "orderalertmessage", "description", "message", "msg", "text", "reason"),
    *("name", "alertname", "title", "label", "tag", "note", "notes", "tradetype", "tradeside", "transactiontype"),
    *("intent", "positionintent", "positioneffect", "poseffect", "effect"),
)
_OPEN_OR_CLOSE = ("openclose", "opencloseindicator")
_FLAGS = ("reduceonly", "closeposition", "isexit", "exit")
_POSITIONS = ("position", "positionside", "posside", "newposition", "prevposition")
"""These may be from before or after the order, or a rank, so they can show a cover and never an entry."""
_ENDS = r"(?:cover(?:ed|ing)?|clos(?:e|ed|ing)|exit(?:ed|ing)?)"
_CLOSING = (
    rf"{_ENDS}|flat(?:ten)?|takeprofit|stop(?:loss|ped)?|trail(?:ing)?|tp|sl|sx|xs"
    r"|sell|sold|sale|trim|reduce|hold|cancel(?:l?ed)?"
)
_BESIDE = r"buy|long|short|to|all|positions?|trade|order|signal|entry|fill|hit|out|partial|time|eod"
_STOP_ENTRY = r"(?=.*(?:buy|entry))(?:buy|entry|long|order|stop|trail(?:ing)?)+$"
_CLOSING_LABEL = rf"(?!{_STOP_ENTRY})(?:{_BESIDE})*(?:{_CLOSING})(?:{_CLOSING}|{_BESIDE})*|margincall"
"""A whole label, in letters alone. `Close above 200` is a reason to buy, so no mere mention counts."""
_CLOSING_PHRASE = (
    rf"(?:{_ENDS}|.{{1,8}}exit)(?:short|long)(?!term|er)|buyto(?:cover|close)|close(?:entrys|position)order"
    rf"|.{{1,8}}{_ENDS}short$"
)
"""At the start of a label, or after a ticker."""
_TOLD_POSITION = (
    r"(?i)\b(?:strategy position is|(?:market_?position|position_?size|sentiment) ?[:=]) ?(-?\w+(?:\.\d+)?)"
)
"""As in the message that TradingView writes for a strategy's alert."""
_CLOSING_ORDER = r"^short(?:entry)?\d*$|exit|(?<!re)(?<!dis)cover|takeprofit|stoploss"


def word_of(value: Scalar) -> str:
    return "".join(filter(str.isalnum, str(value))).casefold()


def why_only_a_cover(signal: Signal) -> str | None:
    """What shows that this bullish signal is no entry, if anything does. The sender's position outranks its labels."""
    if not (telling := _telling(signal.type, *signal.fields)):
        return None
    stated = [(name, signal.fields.get(name, signal.type)) for name in telling]
    after = [(name, value, ends) for name, value in stated if (ends := _ends_long(name, value)) is not None]
    if after:
        signs = [(name, value) for name, value, ends_long in after if not ends_long]
    else:
        signs = [each for each in stated if _says_closing(*each)]
    return f"`{signs[0][0]}` is {excerpt(signs[0][1])}" if signs else None


@lru_cache(maxsize=256)
def _telling(kind: str, *names: str) -> list[str]:
    """Those of a signal's fields that may tell, and its `type` if that does."""
    labels = (*_ORDER_NAMES, *_LABELS, *_OPEN_OR_CLOSE, *_FLAGS, *_POSITIONS, "exitreason")
    fields = [name for name in names if _part(name) in POSITION_PARTS or _label(name) in labels]
    return [*fields, "type"] if _closes(kind) else fields


@lru_cache(maxsize=1024)
def _label(name: str) -> str:
    """`orderid` for `strategy.order.id` and for `strategy_order_id`, and `marketposition` under any key."""
    prefix = r"^.*?(?=(?:prev|(?<!previous))marketposition)|^strategy(?=.*(?:order|position))"
    return re.sub(prefix, "", word_of(bare_name(name)), count=1)


def _part(name: str) -> Part | None:
    return part_named(_label(name))


def _ends_long(name: str, value: Scalar) -> bool | None:
    """Whether the sender is long after this order. None if the field does not say."""
    if _part(name) is Part.SHARES_AFTER and (shares := to_decimal(value)) is not None:
        return shares > 0
    if _part(name) is Part.POSITION_AFTER and word_of(value) in (*LONG, *FLAT, *SHORT):
        return word_of(value) in LONG
    if isinstance(value, str) and _part(name) is None and (told := re.search(_TOLD_POSITION, value)):
        return _ends_long("position_size" if told[1][-1].isdigit() else "market_position", told[1])
    return None


def _says_closing(name: str, value: Scalar) -> bool:
    label, word = _label(name), word_of(value)
    if _part(name) is Part.POSITION_BEFORE or label == "prevposition":
        return word in SHORT
    if label in _POSITIONS:
        return word in (*FLAT, *SHORT) if isinstance(value, str | bool) else value <= 0
    if label in _FLAGS:
        return word in ("true", "yes", "1")
    if label == "exitreason" or (label in _OPEN_OR_CLOSE and word == "c"):
        return True
    return _closes(str(value)) or (label in _ORDER_NAMES and bool(re.search(_CLOSING_ORDER, word)))


@lru_cache(maxsize=256)
def _closes(label: str) -> bool:
    letters = re.sub("[^a-z]", "", label.lower())
    return bool(re.match(_CLOSING_PHRASE, letters) or (len(letters) < 40 and re.fullmatch(_CLOSING_LABEL, letters)))
