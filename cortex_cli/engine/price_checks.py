"""A price that jumps is checked against whatever else is known. With no evidence against it, a fall is a fall."""

from decimal import Decimal

from cortex_cli.domain.market import NoQuote, Quote
from cortex_cli.domain.money import dollars

_JUMP = Decimal("0.01")
_AGREES_WITHIN = Decimal("0.01")
_SPREAD_MAX = Decimal("0.05")
_WORTH_A_SECOND_READ = Decimal("0.03")


def _apart(one: Decimal, other: Decimal) -> Decimal:
    return abs(one / other - 1)


def _has_narrow_spread(quote: Quote) -> bool:
    return bool(quote.bid and quote.ask and _apart(quote.ask, quote.bid) <= _SPREAD_MAX)


def check_price(quote: Quote, last: Decimal | None, mark: Decimal | None) -> Quote | NoQuote:
    """The quote if it stands, the nearest price that can be traded at if bid and ask say otherwise, or else none.

    `last` is the price at the tick before, and `mark` the broker's own. A bid or ask that is still at `last` may
    be frozen, so it replaces a trade only if the mark agrees with it.
    """
    price, bid, ask = quote.price, quote.bid, quote.ask
    if (last and _apart(price, last) < _JUMP) or (mark and _apart(price, mark) <= _AGREES_WITHIN):
        return quote
    if bid and ask:
        tradable, is_narrow = min(max(price, bid), ask), _has_narrow_spread(quote)
        if _apart(price, tradable) > _AGREES_WITHIN:
            doubt = f"the last trade, at {dollars(price)}, is outside the quote of {dollars(bid)} to {dollars(ask)}"
            is_live = tradable != last or (mark and _apart(tradable, mark) <= _AGREES_WITHIN)
            return quote._replace(price=tradable) if is_narrow and is_live else NoQuote(doubt)
        if is_narrow or not (last and bid <= last <= ask):
            return quote
    if mark and last and _apart(mark, last) < _apart(mark, price):
        return NoQuote(f"the price jumped to {dollars(price)}, while the broker values it at {dollars(mark)}")
    return quote


def needs_second_read(quote: Quote | NoQuote, last: Decimal | None, mark: Decimal | None) -> bool:
    """Whether the price has jumped with nothing to vouch for it."""
    if isinstance(quote, NoQuote) or last is None or _has_narrow_spread(quote) or mark:
        return False
    return _apart(quote.price, last) >= _WORTH_A_SECOND_READ


def steadier(first: Quote, second: Quote | NoQuote | None, last: Decimal) -> Quote:
    """The second read if it takes the jump back, and otherwise the first."""
    if isinstance(second, Quote) and second.as_of >= first.as_of and _apart(second.price, first.price) > _AGREES_WITHIN:
        return min(first, second, key=lambda quote: _apart(quote.price, last))
    return first
