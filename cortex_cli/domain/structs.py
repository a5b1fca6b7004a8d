"""Dataclasses that are quick to define.

`dataclass` compiles up to six methods for each class, and a tick defines about a hundred classes. These compile only
`__init__` and share the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@cache
def _reader(cls: Any) -> Callable[[Any], object]:
    return attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))


def _values(self: Any) -> object:
    return _reader(self.__class__)(self)


def _equals(self: Any, other: Any) -> bool:
    return self is other or (type(self) is type(other) and _values(self) == _values(other))


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def define(cls: Any, *, hashable: bool = False, kw_only: bool = False) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` writes one, which takes as long as `__init__`.
    cls.__eq__, cls.__repr__, cls.__hash__ = _equals, _repr, (lambda self: hash(_values(self))) if hashable else None
    return dataclass(cls, eq=False, repr=False, kw_only=kw_only)


@dataclass_transform(field_specifiers=(field,))
def mutable(cls: type[T]) -> type[T]:
    define(cls)
    return cls


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """Hashable, and read-only to mypy. Nothing checks that at run time."""
    define(cls, hashable=True)
    return cls
