from collections.abc import Iterator

from cortex_cli.capabilities.setup.connect import Connections
from cortex_cli.cli.output import Block, Table


def connect(result: Connections) -> Iterator[Block]:
    if result.message:
        yield result.message
    else:
        yield Table(("Service", "Credential"), [(each.name, each.origin or "none") for each in result.connections])


connections = connect
