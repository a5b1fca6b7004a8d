"""One analyst's evidence, as it is kept in a run's `data/` folder."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cortex_cli.domain.errors import CortexError
from cortex_cli.domain.secrets import scrub
from cortex_cli.store.disk import replace_file


@dataclass(slots=True)
class Evidence:
    """`sources` holds only those that had data. `notes` say what is missing, and why."""

    sources: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, read: Callable[[], object]) -> None:
        try:
            if found := read():
                self.sources[name] = found
            else:
                self.notes.append(f"{name}: nothing for this symbol up to the analysis date")
        except CortexError as error:
            self.notes.append(f"{name}: {error.message[:500]}")
        except OSError as error:
            self.notes.append(f"{name}: {error.filename}: {error.strerror}")

    def save(self, folder: Path, name: str) -> None:
        (folder / "data").mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(folder / "data" / f"{name}.json", scrub(json.dumps(asdict(self), indent=1, default=str)).encode())

    @classmethod
    def load(cls, folder: Path, name: str) -> "Evidence":
        path = folder / "data" / f"{name}.json"
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            raise CortexError(f"{path} is missing or damaged; start the run again") from None
