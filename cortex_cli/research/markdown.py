"""A run's Markdown report."""

import re
from collections.abc import Iterable

from cortex_cli.research.job import Rating, Request

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=!)\[")


def markdown_report(
    request: Request, rating: Rating | None, confidence: float | None, sections: Iterable[tuple[str, str]]
) -> str:
    """The report, with HTML and images escaped: a model may repeat outside text, which a viewer would run or fetch."""
    heading = f"**Rating:** {rating or 'none'}" + ("" if confidence is None else f" (confidence {confidence:.2f})")
    parts = [f"# {request.symbol} as of {request.date}", heading]
    parts += [f"## {title}\n\n{text.strip()}" for title, text in sections if text.strip()]
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", _CONTROLS.sub("", "\n\n".join(parts))) + "\n"
