from collections.abc import Iterator

from cortex_cli.capabilities.setup.recover import Recovery
from cortex_cli.cli.output import Attention, Block


def recover(result: Recovery) -> Iterator[Block]:
    for each in result.restored:
        kept = f"; the damaged file is kept as {each.damaged_copy}" if each.damaged_copy else ""
        yield Attention(f"Restored {each.file} {each.how}{kept}")
    if not result.restored:
        yield "Nothing is damaged."
