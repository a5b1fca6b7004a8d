from collections.abc import Iterator

from cortex_cli.capabilities.ai.indicator import Changed, Checked, Indicators, Readings, Row
from cortex_cli.cli.output import Attention, Block, Table

_CHANGES = {
    "new": "It is not installed.",
    "replace": "Another version is installed.",
    "unchanged": "This version is installed.",
}


def list_indicators(result: Indicators) -> Iterator[Block]:
    rows = [(each.field, each.type, str(each.bars), each.hash[:12], each.about) for each in result.indicators]
    yield Table(("Field", "Type", ">Bars", "Hash", "About"), rows) if rows else "No indicator is installed."


def validate(result: Checked) -> Iterator[Block]:
    each = result.indicator
    yield f"{each.name}.py is valid: a {each.type} from {each.bars} bar(s). {_CHANGES[result.change]}"


def _value(row: Row) -> str:
    if row.value is None:
        return "failed" if row.failed else "-"
    return str(row.value).lower() if isinstance(row.value, bool) else f"{row.value:.10g}"


def run(result: Readings) -> Iterator[Block]:
    rows = [(row.symbol, str(row.last_bar or "-"), _value(row), row.reason or "") for row in result.rows]
    yield Table(("Symbol", "Last bar", f">{result.indicator.field}", "Reason"), rows)


def try_out(result: Readings) -> Iterator[Block]:
    yield from run(result)
    for row in result.rows:
        yield from (f"{row.symbol} {row.last_bar} printed: {line}" for line in row.printed.splitlines())


def install(result: Changed) -> Iterator[Block]:
    yield f"{result.message} ({result.indicator.hash[:12]})"
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)


remove = install
