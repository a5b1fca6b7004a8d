"""What every capability takes and returns.

A capability is `def name(home: Home, args: SomeInput) -> SomeOutput`. Its docstring is its help, and the fields of its
input are its flags.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from cortex_cli.domain.errors import ExitCode
from cortex_cli.domain.events import camel

T = TypeVar("T")


class Positional(NamedTuple):
    """Marks an input field as an argument of the command, not a flag."""

    metavar: str


class Input(BaseModel):
    model_config = ConfigDict(
        alias_generator=camel, validate_by_name=True, extra="forbid", frozen=True, defer_build=True
    )


class Data(BaseModel):
    """A part of an output. As JSON its keys are camelCase, and fields typed `Amount` are decimal strings."""

    model_config = ConfigDict(alias_generator=camel, validate_by_name=True, serialize_by_alias=True, defer_build=True)

    @classmethod
    def of(cls, *sources: object, **given: Any) -> Self:
        """Each field that is not given is copied from the last source that has an attribute of its name."""
        copied = {name: getattr(each, name) for each in sources for name in cls.model_fields if hasattr(each, name)}
        return cls(**copied | given)


class Output(Data):
    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.DONE


class PageInput(Input):
    limit: int | None = Field(None, ge=1, description="At most this many rows.")
    offset: int = Field(0, ge=0, description="Skip this many rows first.")

    def cut(self, rows: Sequence[T]) -> list[T]:
        return list(rows[self.offset :][: self.limit])

    def next_offset(self, total: int) -> int | None:
        return self.offset + self.limit if self.limit and self.offset + self.limit < total else None


class Page(Output):
    total: int
    next_offset: int | None
