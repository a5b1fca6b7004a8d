"""What every capability takes and returns.

A capability is `def name(home: Home, args: SomeInput) -> SomeOutput`. Its docstring is its help, and the fields of its
input are its flags.
"""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from cortex_cli.domain.errors import ExitCode
from cortex_cli.domain.events import camel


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


class Output(Data):
    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.DONE
