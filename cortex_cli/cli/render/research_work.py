from collections.abc import Iterator

from cortex_cli.capabilities.ai.research_work import Worked
from cortex_cli.cli.output import Block, Problem
from cortex_cli.cli.render.research import headline


def work(result: Worked) -> Iterator[Block]:
    for run in filter(None, (*result.interrupted, result.run)):
        yield Problem(headline(run)) if run.status == "failed" else headline(run)
    yield f"{result.queued} queued." if result.queued else "Nothing is queued."
