"""What price providers have in common, such as choosing one price from a trade, a bid and an ask."""

from collections.abc import Collection
from datetime import date, datetime, timedelta
from decimal import Decimal

from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.market import NoQuote, Quote, Split
from cortex_cli.domain.money import to_decimal

SPREAD_MAX = Decimal("0.05")
"""The widest spread, as a fraction of the midpoint, at which the midpoint is used as the price."""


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
    """The last trade; or, for a thin stock whose last trade is old, the midpoint of a fresh two-sided quote."""
    if trade and now - trade.as_of <= age_max:
        return trade
    if bid and ask and now - (as_of := min(bid.as_of, ask.as_of)) <= age_max:
        midpoint = (bid.price + ask.price) / 2
        if 0 <= ask.price - bid.price <= midpoint * SPREAD_MAX:
            return Quote(midpoint, as_of)
    return trade or NoQuote("the feed has no trade and no fresh two-sided quote")


class WithoutSplits:
    """For a price provider that reports no splits; `cortex split` does."""

    def splits(self, symbols: Collection[str], since: date, until: date) -> list[Split]:
        return []
