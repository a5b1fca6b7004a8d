"""The `research` section of a profile."""

from typing import Annotated, Literal

from pydantic import Field

from cortex_cli.profile.section import Count, Section, Text


class Research(Section):
    backend: Literal["builtin", "tradingagents"] = "builtin"
    max_queued: Annotated[Count, Field(ge=1, le=1000)] = 20
    timeout_seconds: Annotated[Count, Field(ge=1, le=86_400)] = 1800
    max_attempts: Annotated[Count, Field(ge=1, le=10)] = 3
    max_model_calls: Annotated[Count, Field(ge=1, le=1000)] = 40
    model: Text | None = None
