"""The names under which a signal's fields can describe an order. Senders spell each of them in many ways."""

import re
from enum import Enum, auto
from functools import lru_cache


class Part(Enum):
    """What a field says about an order."""

    SHARES = auto()
    DOLLARS = auto()
    QUANTITY = auto()
    QUANTITY_TYPE = auto()
    ORDER_TYPE = auto()
    TIME_IN_FORCE = auto()
    LIMIT = auto()
    STOP = auto()
    STOP_PERCENT = auto()
    STOP_AMOUNT = auto()
    STOP_TYPE = auto()
    TARGET = auto()
    TARGET_PERCENT = auto()
    TARGET_AMOUNT = auto()
    POSITION_BEFORE = auto()
    POSITION_AFTER = auto()
    SHARES_AFTER = auto()
    UNCLEAR = auto()
    """A number that may be in either of two units."""
    UNSUPPORTED = auto()


SIZES = frozenset({Part.SHARES, Part.DOLLARS, Part.QUANTITY})
POSITION_PARTS = frozenset({Part.POSITION_BEFORE, Part.POSITION_AFTER, Part.SHARES_AFTER})
"""These describe the sender's own position, and ask for nothing."""

_SPELLINGS = {
    Part.SHARES: "shares contracts ordercontracts",
    Part.DOLLARS: "dollars notional dollaramount",
    Part.QUANTITY: "quantity qty orderquantity orderqty",
    Part.QUANTITY_TYPE: "quantitytype qtytype",
    Part.ORDER_TYPE: "ordertype",
    Part.TIME_IN_FORCE: "timeinforce tif",
    Part.LIMIT: "limitprice limit",
    Part.STOP: "stopprice stop stoplossprice stoplossstopprice",
    Part.STOP_PERCENT: "stoplosspercent stoplosspct stoppercent stoppct",
    Part.STOP_AMOUNT: "stoplossamount",
    Part.STOP_TYPE: "stoplosstype",
    Part.TARGET: "targetprice target takeprofitprice takeprofitlimitprice",
    Part.TARGET_PERCENT: "takeprofitpercent takeprofitpct targetpercent targetpct",
    Part.TARGET_AMOUNT: "takeprofitamount",
    Part.POSITION_BEFORE: "prevmarketposition",
    Part.POSITION_AFTER: "marketposition sentiment",
    Part.SHARES_AFTER: "positionsize marketpositionsize",
    Part.UNCLEAR: "stoploss takeprofit sl tp size amount",
    Part.UNSUPPORTED: "trailamount trailpercent trailprice trailingstop delay optiontype strikeprice",
}
_PARTS = {name: part for part, names in _SPELLINGS.items() for name in names.split()}
_WRAPPERS = re.compile(r"(?:(?:description|message|content|payload|body|data|alert|strategy|order)\.)*")


def bare_name(field: str) -> str:
    """`orderid` for `message.strategy.order_id`."""
    return _WRAPPERS.sub("", re.sub(r"[\s_-]", "", field).casefold(), count=1)


@lru_cache(maxsize=1024)
def part_named(field: str) -> Part | None:
    """What a field of this name says about an order, if anything. Nested keys are joined by dots."""
    name = bare_name(field)
    in_an_exit = name.startswith(("stoploss.", "takeprofit."))
    return _PARTS.get(name.replace(".", ""), Part.UNSUPPORTED if in_an_exit else None)
