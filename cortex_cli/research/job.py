"""What the queue hands to a backend, and the analysis and report that it gets back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from cortex_cli.domain.symbols import symbol_or_none

Rating = Literal["Buy", "Overweight", "Hold", "Underweight", "Sell"]
AssetType = Literal["stock", "crypto"]
Depth = Literal["shallow", "deep"]
Analyst = Literal["market", "social", "news", "fundamentals"]
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=!)\[")


@dataclass(frozen=True, slots=True)
class Request:
    """`symbol` is any symbol with data, such as `BTC` or `600519.SH`."""

    symbol: str
    asset_type: AssetType
    date: date
    depth: Depth
    language: str
    analysts: tuple[Analyst, ...]

    @property
    def file_name(self) -> str:
        """The symbol as one harmless part of a path: `BTC/USD` is `BTC_USD`."""
        return re.sub(r"^\.|[^A-Za-z0-9.^=-]", "_", self.symbol[:64]) or "_"

    @property
    def us_stock(self) -> str | None:
        """The symbol as a US stock, or None. A coin gives None, since `BTC` is also the ticker of a fund."""
        return symbol_or_none(self.symbol) if self.asset_type == "stock" else None


@dataclass(frozen=True, slots=True)
class Analysis:
    """A backend's result. `rating` is None unless the model stated one explicitly. `state` is plain JSON."""

    rating: Rating | None
    confidence: float | None
    summary: str
    report: str
    state: dict[str, Any] = field(default_factory=dict)
    model_calls: int = 0


def markdown_report(
    request: Request, rating: Rating | None, confidence: float | None, sections: Iterable[tuple[str, str]]
) -> str:
    """The report, with HTML and images escaped: a model may repeat outside text, which a viewer would run or fetch."""
    heading = f"**Rating:** {rating or 'none'}" + ("" if confidence is None else f" (confidence {confidence:.2f})")
    parts = [f"# {request.symbol} as of {request.date}", heading]
    parts += [f"## {title}\n\n{text.strip()}" for title, text in sections if text.strip()]
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", _CONTROLS.sub("", "\n\n".join(parts))) + "\n"
