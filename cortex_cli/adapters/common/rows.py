"""The base model and the field types for the rows that a service sends."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic import ValidatorFunctionWrapHandler as Handler
from pydantic_core import PydanticUseDefault

from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.times import parse_time

Text = Annotated[str, Field(min_length=1)]
Number = Annotated[Decimal, BeforeValidator(to_decimal)]
Positive = Annotated[Decimal, Field(gt=0), BeforeValidator(to_decimal)]
Time = Annotated[datetime, BeforeValidator(lambda value: isinstance(value, str) and parse_time(value))]


class ServiceRow(BaseModel, strict=True, defer_build=True):
    """A field that is missing or unreadable takes its default, and fails the row only if it has none.

    Declare a field as `object` where a value of the wrong type must not be taken for a missing one.
    """

    @field_validator("*", mode="wrap")
    @classmethod
    def _default_if_unreadable(cls, value: object, handler: Handler, info: ValidationInfo) -> object:
        try:
            return handler(value)
        except ValidationError:
            if cls.model_fields[str(info.field_name)].is_required():
                raise
            raise PydanticUseDefault from None

    @classmethod
    def read(cls, row: object) -> Self:
        """Anything but a JSON object counts as an empty one, so this never raises if every field has a default."""
        return cls.model_validate(row if isinstance(row, dict) else {})

    @classmethod
    def readable(cls, rows: Iterable[object]) -> Iterator[Self]:
        """Each JSON object among `rows` that has every required field."""
        for row in rows:
            with suppress(ValidationError):
                yield cls.model_validate(row)
