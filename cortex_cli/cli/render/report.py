from collections.abc import Iterator

from cortex_cli.capabilities.account.report import Report
from cortex_cli.cli.output import Block


def report(result: Report) -> Iterator[Block]:
    yield f"Wrote {result.path}"
