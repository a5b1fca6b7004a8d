"""Charts from a folder of price files."""

from bisect import bisect_left
from collections.abc import Collection
from datetime import date

from cortex_cli.adapters.files.bars import BarFiles
from cortex_cli.strategy.chart import Chart


class FileCharts:
    """Each symbol has one chart, of its whole file, so that what is worked out from it serves every day."""

    def __init__(self, files: BarFiles) -> None:
        self._files = files
        self._charts: dict[str, Chart] = {}

    def charts(self, symbols: Collection[str], count: int, before: date) -> dict[str, Chart]:
        """A symbol that has lost one of those bars to a bad row is left out, since its indicators would be skewed."""
        found = {}
        for symbol in symbols:
            series = self._files.series(symbol)
            if series is None or series.days[0] >= before:
                continue
            if series.gaps:
                start = bisect_left(series.days, before) - max(count, 1)
                if self._files.fault(symbol, series.days[start] if start >= 0 else date.min, before):
                    continue
            if symbol not in self._charts:
                prices = series.opens, series.highs, series.lows, series.closes
                self._charts[symbol] = Chart(series.days, *prices, series.volumes)
            found[symbol] = self._charts[symbol]
        return found
