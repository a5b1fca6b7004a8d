"""What price providers have in common, such as choosing one price from a trade, a bid and an ask."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from decimal import Decimal

from cortex_cli.adapters.common.side_by_side import batches, read_each
from cortex_cli.domain.errors import LoginLost, ServiceError, excerpt
from cortex_cli.domain.market import NoQuote, Quote, Quotes
from cortex_cli.domain.money import to_decimal

TIGHT_SPREAD_MAX = Decimal("0.005")
"""The widest spread, as a fraction of the midpoint, at which the midpoint is used as the price."""
SPREAD_MAX = Decimal("0.05")
"""The widest spread at which a bid and an ask still say that an old trade is about right."""
BOOK_LAG_MAX = timedelta(seconds=5)
BATCH_SECONDS = 3.0


def to_quote(place: str, price: object, as_of: datetime) -> Quote | NoQuote:
    number = to_decimal(price)
    if number is None or number <= 0:
        return NoQuote(f"{place}: the price is {'null or NaN' if price is None else excerpt(price)}, not above zero")
    return Quote(number, as_of)


def quote_or_none(price: Decimal | None, as_of: datetime | None) -> Quote | None:
    return Quote(price, as_of) if price and as_of else None


def choose_price(
    trade: Quote | None, bid: Quote | None, ask: Quote | None, now: datetime, age_max: timedelta
) -> Quote | NoQuote:
    """The last trade, with the bid and ask if they can vouch for it. An old trade gives way to a fresh book.

    A wide book only moves the old price as far as its nearer side, so that it alone fires no stop and raises no peak.
    """
    if bid and ask and bid.price <= ask.price:
        as_of, midpoint = min(bid.as_of, ask.as_of), (bid.price + ask.price) / 2
        if now - as_of <= age_max and not (trade and now - trade.as_of <= age_max):
            spread = (ask.price - bid.price) / midpoint
            if spread <= TIGHT_SPREAD_MAX:
                trade = Quote(midpoint, as_of)
            elif trade and spread <= SPREAD_MAX:
                trade = Quote(min(max(trade.price, bid.price), ask.price), as_of)
        if trade and trade.as_of - as_of <= BOOK_LAG_MAX:
            return trade._replace(bid=bid.price, ask=ask.price)
    return trade or NoQuote("the feed has no trade and no fresh, tight two-sided quote")


def quote_in_batches(service: str, read: Callable[[list[str]], Quotes], symbols: Collection[str], size: int) -> Quotes:
    """A batch that fails or hangs costs only its own symbols, so that the other stops are still checked."""
    quotes: Quotes = {}
    answers = read_each(service, read, batches(symbols, size), BATCH_SECONDS, await_first=True)
    for batch, answer in answers:
        if isinstance(answer, LoginLost):
            raise answer
        quotes |= dict.fromkeys(batch, NoQuote(answer.message)) if isinstance(answer, ServiceError) else answer
    failures = [answer for _, answer in answers if isinstance(answer, ServiceError)]
    if failures and len(failures) == len(answers):
        raise failures[0]
    return quotes
