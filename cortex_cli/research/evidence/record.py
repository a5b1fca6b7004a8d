"""One analyst's evidence, as it is kept in a run's `data/` folder."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cortex_cli.domain.errors import CortexError
from cortex_cli.domain.secrets import scrub
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.research.job import Request
from cortex_cli.store.disk import replace_file


@dataclass(slots=True)
class Evidence:
    """`sources` holds only those that had data. `notes` say what is missing, and why."""

    sources: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, read: Callable[[], object]) -> None:
        try:
            found = read()
        except CortexError as error:
            self.notes.append(f"{name}: {error.message[:500]}")
        except OSError as error:
            self.notes.append(f"{name}: {error.filename}: {error.strerror}")
        else:
            if found:
                self.sources[name] = found
            else:
                self.notes.append(f"{name}: nothing for this symbol up to the analysis date")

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


def file_name(symbol: str) -> str:
    """The symbol as one harmless part of a path: `BTC/USD` is `BTC_USD`."""
    return re.sub(r"^\.|[^A-Za-z0-9.^=-]", "_", symbol[:64]) or "_"


def us_stock(request: Request) -> str | None:
    """The symbol as a US stock, or None. A coin gives None, since `BTC` is also the ticker of a fund."""
    with suppress(ValueError):
        return normalize_symbol(request.symbol) if request.asset_type == "stock" else None
    return None
