from collections.abc import Iterator

from cortex_cli.capabilities.ai.calls import Capabilities
from cortex_cli.capabilities.base import Output
from cortex_cli.cli.output import Block, Problem, Table, Verbatim


def capabilities(result: Capabilities) -> Iterator[Block]:
    rows = [(each.id, str(each.version), each.effect, each.title) for each in result.capabilities]
    yield Table(("ID", ">Version", "Effect", "Title"), rows)
    yield from (Problem(f"problem: {problem}") for problem in result.problems)


def call(result: Output) -> Iterator[Block]:
    yield Verbatim(result.model_dump_json(ensure_ascii=True) + "\n")
