from collections.abc import Iterator

from cortex_cli.capabilities.setup.schedule import Schedule
from cortex_cli.cli.output import Block, Verbatim


def schedule(result: Schedule) -> Iterator[Block]:
    if result.written or not (result.crontab or result.units):
        yield from (f"Wrote {path}" for path in result.written)
        yield from (f"Removed {path}" for path in result.removed)
        yield from result.notes
        return
    yield from (f"# {note}" for note in result.notes)
    if result.crontab:
        yield Verbatim(result.crontab)
    yield from (Verbatim(f"\n# {name}\n{text}") for name, text in result.units.items())
