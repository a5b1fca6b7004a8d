"""What a replay runs on: signals in order of time, and the bars of their symbols."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from cortex_cli.adapters.common.bars.series import Series
from cortex_cli.adapters.files.bars import BarFiles
from cortex_cli.adapters.files.signals import FileSignals
from cortex_cli.desk.theses import thesis_intent
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import BadInput, ServiceError
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.signals import Direction, Signal
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import FileSource, WatchlistSource

_UNDATED = datetime.min.replace(tzinfo=UTC)
LONG_WEEKEND = timedelta(days=4)
_JUMP_DOWN, _JUMP_UP = 0.68, 1.9
"""An open this far from the last close is as large as a 3:2 split or a 1:2 reverse split."""


@dataclass(frozen=True, slots=True)
class Arrival:
    """A signal, and the first moment at which a tick could have seen it."""

    at: datetime
    signal: Signal
    thesis: Intent | None = None
    """Set where the signal only stands for an agent's thesis, which is submitted instead of being polled."""


@dataclass
class ReplayInput:
    home: Path
    bars: BarFiles
    arrivals: list[Arrival] = field(default_factory=list)
    watched: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def priced(self, *, bullish_only: bool = True) -> dict[str, Series]:
        signals = (each.signal for each in self.arrivals)
        wanted = [each.symbol for each in signals if not bullish_only or each.direction is Direction.BULLISH]
        return {
            symbol: series for symbol in dict.fromkeys(wanted + self.watched) if (series := self.bars.series(symbol))
        }

    def can_buy(self, arrival: Arrival) -> bool:
        """Whether it is bullish, and came while its symbol has bars."""
        if arrival.signal.direction is not Direction.BULLISH:
            return False
        series = self.bars.series(arrival.signal.symbol)
        return series is not None and series.days[0] - LONG_WEEKEND <= trading_date(arrival.at) <= series.days[-1]

    def unpriced(self, first: date, last: date) -> dict[str, int]:
        """How many bullish signals of the range have no bar to be bought at, by symbol."""
        counts = Counter(symbol for symbol in self.watched if self.bars.series(symbol) is None)
        for each in self.arrivals:
            is_wanted = each.signal.direction is Direction.BULLISH and first <= trading_date(each.at) <= last
            if is_wanted and not self.can_buy(each):
                counts[each.signal.symbol] += 1
        return dict(sorted(counts.items()))

    def price_warnings(self, first: date, last: date) -> Iterator[str]:
        yield from self.bars.unplaced()
        yield from filter(None, map(self.bars.fault, self.unpriced(first, last)))
        for symbol, series in self.priced().items():
            yield from series.problems
            for day, close, opening in zip(series.days[1:], series.closes, series.opens[1:], strict=False):
                if not _JUMP_DOWN * close < opening < _JUMP_UP * close and first <= day <= last:
                    yield f"{symbol} goes from {close:g} to {opening:g} on {day}, which looks like an unadjusted split"


def load_input(
    profile: Profile, home: Path, bars: BarFiles, archive: Iterable[Mapping[str, Any]], signals_file: Path | None
) -> ReplayInput:
    """A signals file stands in for everything else. Otherwise: the profile's files and watchlists, and the archive."""
    inputs, names = ReplayInput(home, bars), [source.label for source in profile.sources]
    files = [source for source in profile.sources if isinstance(source, FileSource)]
    if signals_file:
        like = files[0] if files else FileSource(type="file", name=names[0] if names else None)
        rows = _read(like.model_copy(update={"path": str(signals_file)}), home, inputs, required=True)
        signals = [
            replace(each, source=str(each.fields["source"])) if each.fields.get("source") in names else each
            for each in rows
        ]
        archived = {}
    else:
        archived = _archived(archive, names)
        signals = [signal for source in files for signal in _read(source, home, inputs, required=False)]
        inputs.watched = [
            symbol for each in profile.sources if isinstance(each, WatchlistSource) for symbol in each.symbols
        ]
    dated = {
        (each.source, each.id): Arrival(each.timestamp, each)
        for each in reversed(signals)
        if each.timestamp != _UNDATED
    }
    undated = {(each.source, each.id) for each in signals if each.timestamp == _UNDATED} - archived.keys()
    if undated:
        inputs.warnings.append(
            f"{len(undated)} undated row(s) are left out: no `intake` has seen them, so they have no time"
        )
    if repeats := sum(dated.get((each.source, each.id), Arrival(_UNDATED, each)).signal != each for each in signals):
        inputs.warnings.append(f"{repeats} row(s) repeat the id of an earlier, different row and are left out")
    watchlists = {each.label for each in profile.sources if isinstance(each, WatchlistSource) and not signals_file}
    merged = archived | {key: each for key, each in reversed(dated.items()) if _returning(each.signal) not in archived}
    inputs.arrivals = sorted(
        (each for (name, _), each in merged.items() if name not in watchlists), key=lambda each: each.at
    )
    silent = set(names) - watchlists - {name for name, _ in merged}
    inputs.warnings += [
        f"source {name} has no dated or archived signals" for name in sorted(silent) if not signals_file
    ]
    return inputs


def _read(settings: FileSource, home: Path, inputs: ReplayInput, *, required: bool) -> list[Signal]:
    source, signals = FileSignals(settings, home), []
    try:
        for path in source.files():
            for row in source.read(path, _UNDATED):
                if isinstance(row, Signal):
                    signals.append(row)
                else:
                    inputs.warnings.append(row.message)
    except ServiceError as error:
        if required or signals:
            raise BadInput(error.message) from None
        inputs.warnings.append(error.message)
    return signals


def _returning(signal: Signal) -> tuple[str, str]:
    """The identity of a signal whose id had been used before."""
    return signal.source, f"{signal.id} {signal.timestamp.timestamp()}"


def _archived(events: Iterable[Mapping[str, Any]], names: list[str]) -> dict[tuple[str, str], Arrival]:
    """A feed's signal could not be acted on before it was received, whatever its own date."""
    arrivals: dict[tuple[str, str], Arrival] = {}
    for event in events:
        data = event["data"]
        if event["event"] == Event.THESIS_SUBMITTED and data.get("replay") and data["decision"] != "WATCH_ONLY":
            at, thesis = datetime.fromisoformat(event["ts"]), thesis_intent(data["replay"])
            signal = Signal(str(event["seq"]), "agent", thesis.symbol, Direction.BULLISH, at, "thesis")
            arrivals[signal.source, signal.id] = Arrival(at, signal, thesis)
        elif data.get("source") in names and "timestamp" in data:
            signal = Signal(
                *(data["signalId"], data["source"], data["symbol"], Direction(data["direction"])),
                *(datetime.fromisoformat(data["timestamp"]), data["type"], data["strength"], data["confidence"]),
                data["fields"],
            )
            first = arrivals.get((signal.source, signal.id))
            if first and first.signal.timestamp != signal.timestamp:  # A row that left its source and came back.
                signal = replace(signal, id=_returning(signal)[1])
            arrivals.setdefault((signal.source, signal.id), Arrival(datetime.fromisoformat(event["ts"]), signal))
    return arrivals
