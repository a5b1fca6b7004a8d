from collections.abc import Iterator

from cortex_cli.capabilities.strategy.scorecard import Scorecard
from cortex_cli.cli.output import Attention, Block, Table
from cortex_cli.cli.render.figures import number
from cortex_cli.cli.render.shared import counted


def scorecard(result: Scorecard) -> Iterator[Block]:
    rows = [
        (
            *("" if index else group.group, str(score.days), str(score.count), number(score.mean_pct, "%")),
            *(number(score.median_pct, "%"), number(score.hit_rate_pct, "%")),
            "-" if score.ci_low_pct is None else f"{number(score.ci_low_pct)} to {number(score.ci_high_pct, '%')}",
        )
        for group in result.groups
        for index, score in enumerate(group.horizons)
    ]
    yield Table((result.by, ">Days", ">Signals", ">Mean", ">Median", ">Hit rate", ">95% interval of the mean"), rows)
    yield ""
    yield "From the first open after each signal to the close of that many sessions. A bearish signal gains on a fall."
    yield "Signals close together are not independent, so the true intervals are wider."
    if result.unpriced:
        yield Attention(f"{sum(result.unpriced.values())} signal(s) had no prices: {counted(result.unpriced)}")
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)
