from collections.abc import Iterator

from cortex_cli.capabilities.trading.live import Arming, Disarming
from cortex_cli.cli.output import Block
from cortex_cli.cli.render.decide import outcome


def arm(result: Arming) -> Iterator[Block]:
    yield from result.preview
    yield f"Armed {result.broker} account {result.account}. After an edit, buys stop until you arm again."


def disarm(result: Disarming) -> Iterator[Block]:
    if result.was_armed:
        yield "Disarmed. Nothing is sent now, stops included. Orders that rest at the broker stay there."
    else:
        yield "Nothing was armed."


adopt = orders_resolve = outcome
