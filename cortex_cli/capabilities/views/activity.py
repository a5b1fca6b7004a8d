"""What a command that can trade reports: everything that it put on record."""

from typing import Any

from cortex_cli.app.home import Home
from cortex_cli.capabilities.base import Output
from cortex_cli.capabilities.views.records import (
    EventView,
    OrderView,
    ProposalView,
    event_view,
    orders_in,
    proposals_in,
)
from cortex_cli.domain.events import BOOKKEEPING, Event
from cortex_cli.engine.context import Engine
from cortex_cli.store.codec import as_logged

_LEFT_OUT = BOOKKEEPING | {Event.SIGNAL_RECEIVED, Event.SIGNAL_EXPIRED}


class Activity(Output):
    proposals: list[ProposalView]
    orders: list[OrderView]
    events: list[EventView]
    problems: list[str]


def activity(home: Home, engine: Engine) -> dict[str, Any]:
    """The fields of an Activity."""
    events = [as_logged(record) for record in engine.records if record.event not in _LEFT_OUT]
    return {
        "proposals": proposals_in(home, events),
        "orders": orders_in(events),
        "events": [event_view(event) for event in events],
        "problems": engine.problems,
    }
