"""What the three feeds share in turning rows into signals."""

from collections.abc import Callable, Iterable
from hashlib import sha256

from cortex_cli.adapters.shadowalpha.transport import Reply
from cortex_cli.adapters.shadowalpha.values import text, whole
from cortex_cli.domain.signals import Signal
from cortex_cli.domain.symbols import normalize_symbol
from cortex_cli.engine.ports import BadRow

_INDEXES = frozenset({"SPX", "SPXW", "XSP", "NDX", "VIX", "RUT", "DJX"})


def stock(row: Reply) -> str | None:
    """None for what cannot be bought as a stock, such as `BTC-USD`, which is no fault of the row."""
    name = text(row.get("symbol"))
    if name is None:
        raise ValueError("it has no symbol")
    try:
        symbol = normalize_symbol(name)
    except ValueError:
        return None
    return None if symbol in _INDEXES else symbol


def row_id(row: Reply) -> str:
    found = text(row.get("id")) or whole(row.get("id"))
    if found is None:
        raise ValueError("it has no id")
    return str(found)


def read_rows(place: str, rows: Iterable[object], read: Callable[[Reply], list[Signal]]) -> list[Signal | BadRow]:
    """`read` raises ValueError for a bad row, which costs only itself."""
    found: list[Signal | BadRow] = []
    for position, row in enumerate(rows, 1):
        try:
            if not isinstance(row, dict):
                raise ValueError("it is not a JSON object")
            found += read(row)
        except ValueError as error:
            # Prices in a row move from poll to poll, so they are no part of the fault's identity.
            which = (row.get("id"), row.get("symbol")) if isinstance(row, dict) else None
            identity = sha256(ascii((place, which, str(error))).encode()).hexdigest()[:16]
            found.append(BadRow(f"bad:{identity}", f"{place}, row {position}: {error}"))
    return found
