"""Exact money and share arithmetic."""

from decimal import ROUND_DOWN, ROUND_HALF_UP, Context, Decimal, InvalidOperation
from typing import Annotated

from pydantic import PlainSerializer

ZERO = Decimal(0)
ONE = Decimal(1)
HUNDRED = Decimal(100)
CENT = Decimal("0.01")
SUB_DOLLAR_TICK = Decimal("0.0001")
SHARE_STEP = Decimal("0.000001")
MINIMUM_BUY = ONE
_FINEST = Decimal("0.000000001")
_LARGEST_EXPONENT = 15
_WIDE = Context(prec=60)


def plain(amount: Decimal) -> str:
    """Decimal text with no exponent and no trailing zeros."""
    text = str(amount)
    if "E" in text:
        text = f"{amount:f}"
    if "." in text:
        text = text.rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


Amount = Annotated[Decimal, PlainSerializer(plain, return_type=str, when_used="json")]


def to_decimal(value: object) -> Decimal | None:
    """A finite number of sane size from text or a JSON number, else None. Booleans are not numbers."""
    if isinstance(value, bool) or not isinstance(value, Decimal | int | float | str):
        return None
    try:
        number = Decimal(str(value))
    except (InvalidOperation, ValueError):
        return None
    return number if number.is_finite() and -40 < number.adjusted() < _LARGEST_EXPONENT else None


def round_shares(shares: Decimal, *, fractional: bool = True) -> Decimal:
    return shares.quantize(SHARE_STEP if fractional else ONE, ROUND_DOWN, _WIDE)


def round_to_tick(price: Decimal) -> Decimal:
    """Down to what a broker takes as an order's price: cents, or four places under a dollar."""
    return price.quantize(CENT if price >= ONE else SUB_DOLLAR_TICK, ROUND_DOWN)


def tidy(amount: Decimal) -> Decimal:
    """Cut the endless tail that a division leaves, at the finest scale any broker uses."""
    return amount.quantize(_FINEST, ROUND_HALF_UP, _WIDE)


def cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_HALF_UP, _WIDE)


def percent_change(start: Decimal, end: Decimal) -> Decimal:
    return (end - start) / start * HUNDRED


def dollars(amount: Decimal) -> str:
    """For people: cents, or four places for a price under a dollar."""
    size = abs(amount)
    text = f"{size:.4f}" if ZERO < size < ONE and size != cents(size) else f"{cents(size):,}"
    return f"-${text}" if amount < 0 else f"${text}"
