"""The model's answers, kept with the signals that they were about, so that nothing is asked twice or lost."""

from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import Literal

from cortex_cli.domain.signals import Signal
from cortex_cli.engine.ports import Document

Choice = Literal["buy", "sell", "hold"]


def identity(signal: Signal) -> str:
    return sha256(ascii((signal.source, signal.id, signal.timestamp.timestamp())).encode()).hexdigest()[:16]


@dataclass(slots=True)
class ModelAnswer:
    choice: Choice
    reason: str
    at: datetime
    signals: list[str]
    held_since: datetime | None = None
    """Which position it is about, if it is about one."""

    def covers(self, signals: list[Signal]) -> bool:
        return set(map(identity, signals)) <= set(self.signals)


@dataclass(slots=True)
class ModelAnswers:
    by_symbol: dict[str, ModelAnswer] = field(default_factory=dict)


MODEL_ANSWERS = Document("model-verdicts", ModelAnswers, cache=True)
