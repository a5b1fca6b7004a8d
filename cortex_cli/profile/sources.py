"""The `sources` list of a profile."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from cortex_cli.profile.section import Count, Fraction, Minutes, Name, Section, Text

SHADOWALPHA_URL = "https://shadowalpha.ai/mcp"
Transport = Literal["fixture", "live"]


class SourceSection(Section):
    type: str
    name: Name | None = None

    @property
    def label(self) -> str:
        """What a card's `source` calls it."""
        return self.name or self.type


class ShadowAlphaFeed(SourceSection):
    transport: Transport = "fixture"
    url: Text = SHADOWALPHA_URL


class IdeasSource(ShadowAlphaFeed):
    type: Literal["shadowalpha"]
    min_strength: Fraction = Decimal("0.3")


class PredictionsSource(ShadowAlphaFeed):
    type: Literal["shadowalpha-predictions"]
    lookback_days: Annotated[Count, Field(ge=1, le=30)] = 3
    join_analyst_stats: bool = True
    stats_refresh_minutes: Minutes = Decimal(60)


class PortfolioSource(ShadowAlphaFeed):
    type: Literal["shadowalpha-portfolio"]
    portfolios: Annotated[list[Text | int], Field(min_length=1)]
    list_refresh_minutes: Minutes = Decimal(15)


class FileSource(SourceSection):
    type: Literal["file"]
    path: Text = "inbox/"
    fields: dict[Text, Literal["number", "string", "boolean"]] | None = None


Source = Annotated[IdeasSource | PredictionsSource | PortfolioSource | FileSource, Field(discriminator="type")]
