"""The base of every part of the profile, and the kinds of value that the parts share."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from cortex_cli.domain.events import camel
from cortex_cli.domain.money import to_decimal


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=camel,
        extra="forbid",
        frozen=True,
        defer_build=True,
        serialize_by_alias=True,
    )


def unset(data: object) -> Any:
    """A default written as profile data. Building it from the model instead would compile that model a second time."""
    return Field(default=data, validate_default=True)


def _number(value: object) -> Decimal:
    number = to_decimal(value)
    if number is None:
        raise ValueError("must be a plain number")
    return number


def _json_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)


def _bounded(**bounds: int) -> tuple[object, ...]:
    names = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
    schema = {"type": "number"} | {names[key]: bound for key, bound in bounds.items()}
    return (
        Field(**bounds),  # type: ignore[call-overload]
        BeforeValidator(_number),
        PlainSerializer(_json_number, when_used="json"),
        WithJsonSchema(schema),
    )


Number = Annotated[Decimal, *_bounded()]
Positive = Annotated[Decimal, *_bounded(gt=0)]
NonNegative = Annotated[Decimal, *_bounded(ge=0)]
Fraction = Annotated[Decimal, *_bounded(ge=0, le=1)]
ProperFraction = Annotated[Decimal, *_bounded(gt=0, lt=1)]
StopPercent = Annotated[Decimal, *_bounded(gt=0, lt=100)]
BasisPoints = Annotated[Decimal, *_bounded(ge=0, lt=10_000)]
Minutes = Annotated[Decimal, *_bounded(ge=0, le=5_000_000)]
PositiveMinutes = Annotated[Decimal, *_bounded(gt=0, le=5_000_000)]
Days = Annotated[Decimal, *_bounded(gt=0, le=36_500)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Text = Annotated[str, Field(min_length=1, max_length=4096)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 ._-]{0,63}$")]
