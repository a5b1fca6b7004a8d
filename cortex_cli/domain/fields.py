"""The fields that rule cards can test."""

import re
from dataclasses import dataclass
from enum import StrEnum


class FieldType(StrEnum):
    NUMBER = "number"
    STRING = "string"
    BOOLEAN = "boolean"
    LIST = "list"


OPERATORS: dict[FieldType, tuple[str, ...]] = {
    FieldType.NUMBER: ("==", "!=", ">=", ">", "<=", "<"),
    FieldType.STRING: ("==", "!="),
    FieldType.BOOLEAN: ("==", "!="),
    FieldType.LIST: ("has",),
}
WINDOW = "window."
ENRICHED = ("ta.", "conviction.", "predictions.", "ind.")
"""Prefixes of the per-symbol fields, which are fetched only when a rule names them."""

PERIOD_MAX = 500


@dataclass(frozen=True, slots=True)
class FieldDef:
    """With `periodic`, the N in the name stands for a number of days, as in `ta.rsiN`."""

    name: str
    description: str
    type: FieldType = FieldType.NUMBER
    periodic: bool = False

    def matches(self, name: str) -> bool:
        if not self.periodic:
            return name == self.name
        found = re.fullmatch(re.escape(self.name).replace("N", r"([1-9]\d{0,2})"), name)
        return found is not None and 2 <= int(found[1]) <= PERIOD_MAX


@dataclass(frozen=True, slots=True)
class SourceFields:
    """A source's own fields. An `open` source may bring any other, because its columns are not declared."""

    fields: tuple[FieldDef, ...] = ()
    open: bool = False


@dataclass(frozen=True, slots=True)
class FieldCatalog:
    common: tuple[FieldDef, ...]
    sources: dict[str, SourceFields]


SIGNAL_FIELDS = (
    FieldDef("type", "The kind of signal, as its source names it", FieldType.STRING),
    FieldDef("strength", "From 0 to 1"),
    FieldDef("confidence", "From 0 to 1, where the source gives one"),
    FieldDef("ageMinutes", "The signal's age, on the clock that `signalTtlClock` names"),
    FieldDef("window.distinctSources", "How many sources the card's matching signals come from"),
    FieldDef("window.signalCount", "How many fresh signals match the card"),
    FieldDef("window.maxStrength", "The strongest of the matching signals"),
    FieldDef("window.types", "The types of the matching signals", FieldType.LIST),
)
