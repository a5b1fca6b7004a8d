"""The `agent` section of a profile: the paper desk."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from cortex_cli.profile.section import Count, Fraction, Section, Text


class Agent(Section):
    use_profile_exits: bool = False
    role: Literal["swing", "intraday", "observer"] = "swing"
    role_notes: Text | None = None
    max_data_age_seconds: Annotated[Count, Field(gt=0)] | None = 900
    min_confidence: Fraction = Decimal(0)
