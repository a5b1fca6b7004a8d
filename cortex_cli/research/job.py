"""What the queue hands to a backend, and what it gets back."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

Rating = Literal["Buy", "Overweight", "Hold", "Underweight", "Sell"]
AssetType = Literal["stock", "crypto"]
Depth = Literal["shallow", "deep"]
Analyst = Literal["market", "social", "news", "fundamentals"]


@dataclass(frozen=True, slots=True)
class Request:
    """`symbol` is any symbol with data, such as `BTC` or `600519.SH`."""

    symbol: str
    asset_type: AssetType
    date: date
    depth: Depth
    language: str
    analysts: tuple[Analyst, ...]


@dataclass(frozen=True, slots=True)
class Analysis:
    """A backend's result. `rating` is None unless the model stated one explicitly. `state` is plain JSON."""

    rating: Rating | None
    confidence: float | None
    summary: str
    report: str
    state: dict[str, Any] = field(default_factory=dict)
    model_calls: int = 0
