"""The field types and base models for ShadowAlpha's rows, and the reading of a feed's rows as signals."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cortex_cli.adapters.common.rows import ServiceRow
from cortex_cli.adapters.shadowalpha.transport import Reply
from cortex_cli.domain.errors import excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.signals import Scalar, Signal
from cortex_cli.domain.symbols import symbol_or_none
from cortex_cli.engine.ports import BadRow

_INDEXES = frozenset({"SPX", "SPXW", "XSP", "NDX", "VIX", "RUT", "DJX"})
_TEXT_MAX = 200


def _shorten(value: object) -> str | None:
    return value.strip()[:_TEXT_MAX].encode(errors="replace").decode() if isinstance(value, str) else None


Fields = dict[str, Scalar]
Float = Annotated[float, BeforeValidator(to_decimal)]
PositiveFloat = Annotated[float, Field(gt=0), BeforeValidator(to_decimal)]
Integer = Annotated[int, Field(strict=False), BeforeValidator(to_decimal)]
ShortText = Annotated[str, Field(min_length=1), BeforeValidator(_shorten)]


def rule_field(name: str) -> Any:
    """Declares an optional field that rules know as `name`."""
    return Field(None, serialization_alias=name)


class FieldsRow(ServiceRow):
    def rule_fields(self) -> Fields:
        """Each `rule_field` that has a value, under the name that rules use."""
        names = {key: field.serialization_alias for key, field in type(self).model_fields.items()}
        return {name: value for key, value in self if (name := names[key]) and value is not None}


class SignalRow(FieldsRow):
    id: ShortText | Integer | None = Field(None, union_mode="left_to_right")
    symbol: ShortText | None = None

    def stock(self) -> str | None:
        """The ticker, or None for what is not a stock, such as `BTC-USD`. Raises ValueError if there is no symbol."""
        if self.symbol is None:
            raise ValueError("it has no symbol")
        symbol = symbol_or_none(self.symbol)
        return None if symbol in _INDEXES else symbol

    def required_id(self) -> str:
        if self.id is None:
            raise ValueError("it has no id")
        return str(self.id)


def read_time(value: object) -> datetime | None:
    """A time with no offset is UTC. Raises ValueError for one that is there but cannot be read."""
    if value is None or value == "":
        return None
    try:
        found = datetime.fromisoformat(str(value).strip())
        return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{excerpt(value)} is not a time") from None


def read_rows(place: str, rows: Iterable[object], read: Callable[[Reply], list[Signal]]) -> list[Signal | BadRow]:
    """The signals in `rows`, with a BadRow in place of each row for which `read` raises ValueError."""
    found: list[Signal | BadRow] = []
    for position, row in enumerate(rows, 1):
        try:
            if not isinstance(row, dict):
                raise ValueError("it is not a JSON object")
            found += read(row)
        except ValueError as error:
            # Prices change between polls, so they are left out of the id and the bad row is reported once.
            which = (row.get("id"), row.get("symbol")) if isinstance(row, dict) else None
            identity = sha256(ascii((place, which, str(error))).encode()).hexdigest()[:16]
            found.append(BadRow(f"bad:{identity}", f"{place}, row {position}: {error}"))
    return found
