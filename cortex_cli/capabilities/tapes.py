"""What `replay` and `scorecard` share: which signals and prices, over which days."""

from datetime import date
from pathlib import Path

from pydantic import Field

from cortex_cli.adapters.prices.bar_files import BarFiles
from cortex_cli.capabilities.base import Input
from cortex_cli.capabilities.home import Home
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.errors import BadInput
from cortex_cli.domain.events import Event
from cortex_cli.profile.schema import Profile
from cortex_cli.replay.tape import Tape, load_tape

_WARNINGS_MAX = 30


class TapeInput(Input):
    prices: Path | None = Field(None, description="A folder of daily price files. Default: paths.pricesDir.")
    signals: Path | None = Field(None, description="A signal file to use instead of the sources and the archive.")
    from_: date | None = Field(None, alias="from", description="The first day. Default: that of the first signal.")
    to: date | None = Field(None, description="The last day. Default: that of the last bar.")


def open_bars(home: Home, profile: Profile, args: TapeInput) -> BarFiles:
    folder = args.prices or home.path(profile.paths.prices_dir)
    bars = BarFiles(folder, profile.paths.prices_date_order) if folder.is_dir() else None
    if bars is None or not bars.symbols():
        raise BadInput(
            f"{folder} has no price files; `cortex prices fetch` saves some, or pass --prices", code="no_prices"
        )
    return bars


def open_tape(home: Home, profile: Profile, args: TapeInput, bars: BarFiles) -> Tape:
    archive = home.store.events(Event.SIGNAL_RECEIVED, Event.SIGNAL_EXPIRED, Event.THESIS_SUBMITTED)
    tape = load_tape(profile, home.folder, bars, archive, args.signals.absolute() if args.signals else None)
    if not (tape.arrivals or tape.watched):
        raise BadInput("\n".join(["there are no dated signals to use", *capped(tape.warnings)]), code="no_signals")
    return tape


def span(tapes: list[Tape], args: TapeInput, *, bullish_only: bool = True) -> tuple[date, date]:
    """The days asked for, within those that have prices."""
    series = [each for tape in tapes for each in tape.priced(bullish_only=bullish_only).values()]
    if not series:
        missing = sorted({symbol for tape in tapes for symbol in tape.unpriced(date.min, date.max)})
        faults = filter(None, map(tapes[0].bars.fault, missing))
        lead = f"no bullish signal has prices (missing: {', '.join(missing[:20]) or 'none'})"
        raise BadInput("\n".join([lead, *capped(list(faults))]), code="no_prices")
    priced_from, priced_to = min(each.days[0] for each in series), max(each.days[-1] for each in series)
    signals_from = min(priced_from if tape.watched else trading_date(tape.arrivals[0].at) for tape in tapes)
    first, last = args.from_ or signals_from, args.to or priced_to
    if first > last or first > priced_to or last < priced_from:
        message = f"the range {first} to {last} is empty: the prices run from {priced_from} to {priced_to}"
        raise BadInput(message, code="empty_range")
    return max(first, priced_from), min(last, priced_to)


def capped(warnings: list[str]) -> list[str]:
    unique = list(dict.fromkeys(warnings))
    return unique[:_WARNINGS_MAX] + ([f"and {len(unique) - _WARNINGS_MAX} more"] if len(unique) > _WARNINGS_MAX else [])
