"""The base of every part of the profile, and the kinds of value that the parts share."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import core_schema

from cortex_cli.domain.events import camel
from cortex_cli.domain.money import to_decimal

_JSON_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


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


class _Bounded:
    """A number within bounds, with its schema built once. Stacked annotations would be rebuilt for each key."""

    def __init__(self, *, whole: bool = False, **bounds: int) -> None:
        self._json = {"type": "integer" if whole else "number"} | {_JSON_BOUNDS[key]: at for key, at in bounds.items()}
        limits: dict[str, Any] = bounds if whole else {key: Decimal(at) for key, at in bounds.items()}
        self._schema = core_schema.no_info_before_validator_function(
            _number,
            core_schema.int_schema(**limits) if whole else core_schema.decimal_schema(**limits),
            serialization=core_schema.plain_serializer_function_ser_schema(_json_number, when_used="json"),
        )

    def __get_pydantic_core_schema__(self, source: object, handler: object) -> core_schema.CoreSchema:
        return self._schema.copy()

    def __get_pydantic_json_schema__(self, schema: object, handler: object) -> dict[str, Any]:
        return dict(self._json)


Number = Annotated[Decimal, _Bounded()]
Positive = Annotated[Decimal, _Bounded(gt=0)]
NonNegative = Annotated[Decimal, _Bounded(ge=0)]
Fraction = Annotated[Decimal, _Bounded(ge=0, le=1)]
ProperFraction = Annotated[Decimal, _Bounded(gt=0, lt=1)]
StopPercent = Annotated[Decimal, _Bounded(gt=0, lt=100)]
BasisPoints = Annotated[Decimal, _Bounded(ge=0, lt=10_000)]
Minutes = Annotated[Decimal, _Bounded(ge=0, le=5_000_000)]
PositiveMinutes = Annotated[Decimal, _Bounded(gt=0, le=5_000_000)]
Days = Annotated[Decimal, _Bounded(gt=0, le=36_500)]
Count = Annotated[int, _Bounded(whole=True, ge=0)]
Text = Annotated[str, Field(min_length=1, max_length=4096)]
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9 ._-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
