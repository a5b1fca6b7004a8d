"""Fresh ratings as signals."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from cortex_cli.domain.signals import Direction, Scalar, Signal
from cortex_cli.engine.ports import Poll, Store
from cortex_cli.profile.sources import ResearchSource
from cortex_cli.research.queue import RESEARCH, Rated
from cortex_cli.research.runs import RunFolders

_MEANINGS = {
    "Buy": (Direction.BULLISH, 1.0),
    "Overweight": (Direction.BULLISH, 0.6),
    "Underweight": (Direction.BEARISH, 0.6),
    "Sell": (Direction.BEARISH, 1.0),
}


class ResearchSignals:
    def __init__(self, settings: ResearchSource, state_folder: Path, store: Store) -> None:
        self.name, self._folders, self._store = settings.label, RunFolders(state_folder), store

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        due = [each for each in self._store.read(RESEARCH).ratings if each.at <= now]
        poll = Poll(cursor={"count": len(due), "last": due[-1].run_id if due else None})
        if poll.cursor != cursor:
            poll.batches["runs"] = [self._signal(each) for each in due if self._folders.folder(each.run_id).is_dir()]
        return poll

    def _signal(self, rated: Rated) -> Signal:
        direction, strength = _MEANINGS[rated.rating]
        fields: dict[str, Scalar] = {"rating": rated.rating, "depth": rated.depth, "runId": rated.run_id}
        return Signal(
            rated.run_id, self.name, rated.symbol, direction, rated.at, "research", strength, rated.confidence, fields
        )
