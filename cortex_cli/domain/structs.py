"""Dataclasses that are quick to define.

`dataclass` compiles up to six methods for each class, and a tick defines over a hundred classes and makes few of them.
These compile only `__init__`, when it is first called, and share the rest.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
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


@cache
def _arguments(cls: Any) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*(each.name for each in fields(cls)))


def copy_of(struct: T) -> T:
    """A shallow copy of one with several positional fields, in a fraction of the time that `copy` takes."""
    cls: Any = type(struct)
    twin: T = cls(*_arguments(cls)(struct))
    return twin


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__name__}({', '.join(shown)})"


def _new_list() -> list[Any]:
    """Pydantic asks for each factory's signature, and that of `list` itself takes a tokenizer to work out."""
    return []


def _compiled_on_first_call(cls: Any) -> Callable[..., None]:
    def first_call(self: Any, /, *args: Any, **kwargs: Any) -> None:
        same_fields = [(each.name, each.type, copy(each)) for each in fields(cls)]
        namespace = {name: getattr(cls, name) for name in ("__doc__", "__post_init__") if hasattr(cls, name)}
        twin: Any = make_dataclass(cls.__name__, same_fields, namespace=namespace, eq=False, repr=False)
        cls.__init__ = twin.__init__
        twin.__init__(self, *args, **kwargs)

    return first_call


def define(cls: Any, *, hashable: bool = False, kw_only: bool = False) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise `dataclass` writes one, which takes as long as `__init__`.
    cls.__eq__, cls.__repr__, cls.__hash__ = _equals, _repr, (lambda self: hash(_values(self))) if hashable else None
    cls.__init__ = _compiled_on_first_call(cls)
    for each in fields(dataclass(cls, init=False, eq=False, repr=False, kw_only=kw_only)):
        if each.default_factory is list:
            each.default_factory = _new_list
        # A default left on the class, such as an enum member, slows each read of the field.
        if each.init and each.name in vars(cls):
            delattr(cls, each.name)
    return cls


@dataclass_transform(field_specifiers=(field,))
def mutable(cls: type[T]) -> type[T]:
    define(cls)
    return cls


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """Hashable, and read-only to mypy. Nothing checks that at run time."""
    define(cls, hashable=True)
    return cls
