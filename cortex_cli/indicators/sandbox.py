"""Checking and running an indicator in Monty: a subset of Python, in a worker with no files, network or environment."""

import math
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

from pydantic_monty import (
    CollectString,
    Monty,
    MontyCrashedError,
    MontyError,
    MontyNamedTuple,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
    ResourceLimits,
)

from cortex_cli.domain.errors import BadInput, ServiceError
from cortex_cli.domain.fields import FieldType
from cortex_cli.domain.market import Bar
from cortex_cli.indicators.library import Indicator

SECONDS_MAX = 0.25
MEMORY_BYTES_MAX = 32 << 20
PRINTED_BYTES_MAX = 16 << 10
_GRACE_SECONDS = 0.2
_HUNG_SECONDS = 2.0
_MESSAGE_MAX = 300
_LIMITS = ResourceLimits(max_feed_duration_secs=SECONDS_MAX, max_memory=MEMORY_BYTES_MAX, max_suspensions=100)
_SOURCE_FEED = "<python-input-0>"
_TOO_SLOW = f"it ran for more than {SECONDS_MAX:g} s"
BARS_DEFAULT = 50
BARS_MAX = 1000
_ABOUT_MAX = 200
_DECLARED = f"""
try:
    compute
    _defined = True
except NameError:
    _defined = False
try:
    _count = BARS
except NameError:
    _count = {BARS_DEFAULT}
(_defined, _count)
"""


@dataclass(frozen=True, slots=True)
class SandboxResult:
    value: Any = None
    printed: str = ""
    error: str | None = None
    line: int | None = None
    exhausted: bool = False
    """Whether it used up its time or memory, which makes trying again costly."""

    def problem(self, name: str) -> str:
        return f"{name}.py{f', line {self.line}' if self.line else ''}: {self.error}"


class Sandbox:
    """One worker, started on first use and ended with this object. Each run has a fresh interpreter."""

    def compute(self, source: str, bars: Sequence[Bar], today: date) -> SandboxResult:
        """The value is a finite float, a boolean or None."""
        result = self.run(source, "compute(_bars)", today, {"_bars": tuple(map(_read_only, bars))})
        value = result.value
        if value is None or isinstance(value, bool):
            return result
        if not isinstance(value, int | float):
            error = f"compute returned a {type(value).__name__}; it must return a number, a boolean or None"
        elif abs(value) > sys.float_info.max or math.isnan(value):
            error = "compute returned a number that is not finite"
        else:
            return SandboxResult(float(value), result.printed)
        return SandboxResult(printed=result.printed, error=error)

    def run(self, source: str, expression: str, today: date, inputs: dict[str, Any] | None = None) -> SandboxResult:
        """Load the source, then evaluate one expression in its globals."""
        printed = CollectString(PRINTED_BYTES_MAX)
        policy = OSPolicy(datetime=datetime.combine(today, time(), UTC), sleep="zero", random_start={"seed": 0})
        try:
            with self._pool.checkout(limits=_LIMITS, os_policy=policy) as session:
                session.feed_run(source, print_callback=printed)
                value = session.feed_run(expression, inputs=inputs, print_callback=printed)
                return SandboxResult(value, printed.output)
        except MontyError as error:
            return _failure(error, printed.output)
        except (ValueError, TypeError, RuntimeError, OverflowError) as error:
            return SandboxResult(error=f"its result cannot be read: {str(error)[:_MESSAGE_MAX]}")

    @cached_property
    def _pool(self) -> Monty:
        if _runtime_owner() != os.getpid():
            raise ServiceError("the indicator sandbox cannot start in a fork of a process that has used it")
        try:
            pool = Monty(
                max_processes=1,
                checkout_timeout=_HUNG_SECONDS * 5,
                request_timeout=_HUNG_SECONDS,
                # Processor time where it can be had, so that a busy machine does not fail a good indicator.
                execution_clock="cpu" if sys.platform == "linux" else "wall",
                feed_duration_limit_grace=_GRACE_SECONDS,
            ).__enter__()
        except (OSError, RuntimeError, MontyError) as error:
            raise ServiceError(f"the indicator sandbox cannot start: {error}") from None
        weakref.finalize(self, _close, pool, os.getpid())
        return pool


@cache
def _runtime_owner() -> int:
    """The id of the process that first used Monty, whose native threads make it hang in any later fork.

    Python cannot see those threads, so this starts an idle one: a sweep does not fork a process that has threads.
    """
    threading.Thread(target=threading.Event().wait, name="monty-runtime", daemon=True).start()
    return os.getpid()


def _close(pool: Monty, owner: int) -> None:
    if os.getpid() == owner:
        pool.__exit__(None, None, None)


def _read_only(bar: Bar) -> MontyNamedTuple:
    prices = map(float, (bar.open, bar.high, bar.low, bar.close))
    return MontyNamedTuple("Bar", Bar._fields, (bar.day, *prices, bar.volume))


def _failure(error: MontyError, printed: str) -> SandboxResult:
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        timed_out = isinstance(error, MontyCrashedError) and error.timed_out
        message = _TOO_SLOW if timed_out else f"the sandbox stopped: {str(error)[:_MESSAGE_MAX]}"
        return SandboxResult(printed=printed, error=message, exhausted=True)
    frames = error.traceback()
    lines = [each.line for each in frames if each.filename == _SOURCE_FEED or isinstance(error, MontySyntaxError)]
    message = " ".join(error.display("type-msg")[:_MESSAGE_MAX].split())
    exhausted = isinstance(error.exception(), TimeoutError | MemoryError)
    if message.startswith("TimeoutError: ") and "limit" in message:
        message = _TOO_SLOW
    elif message.startswith("MemoryError"):
        message = f"it used over {MEMORY_BYTES_MAX >> 20} MiB of memory or printed over {PRINTED_BYTES_MAX >> 10} KiB"
    return SandboxResult(None, printed, message, lines[-1] if lines else None, exhausted)


def check(name: str, source: str, today: date) -> Indicator:
    """Load it, read BARS, and call it once on invented bars, so that no real prices are needed. Raises BadInput."""
    sandbox = Sandbox()
    loaded = sandbox.run(source, _DECLARED, today)
    if loaded.error:
        raise BadInput(loaded.problem(name), code="invalid_indicator")
    defined, count = loaded.value
    if not defined:
        raise BadInput(f"{name}.py: it must define the function compute(bars)", code="invalid_indicator")
    if type(count) is not int or not 1 <= count <= BARS_MAX:
        raise BadInput(f"{name}.py: BARS must be a whole number from 1 to {BARS_MAX}", code="invalid_indicator")
    tried = sandbox.compute(source, _invented(count, today), today)
    if tried.error:
        raise BadInput(f"{tried.problem(name)} (on {count} invented bars)", code="invalid_indicator")
    kind = FieldType.BOOLEAN if isinstance(tried.value, bool) else FieldType.NUMBER
    return Indicator(name, source, count, _about(source), kind)


def _about(source: str) -> str:
    """The first line, if it is a comment or opens a docstring."""
    first = source.lstrip().partition("\n")[0]
    return first.strip("#\"' \t")[:_ABOUT_MAX] if first.startswith(("#", '"""', "'''")) else ""


def _invented(count: int, today: date) -> list[Bar]:
    """Made-up bars that move every day, so that an ordinary ratio never divides by zero."""
    days = (today - timedelta(days=back) for back in range(count * 2 + 3, 0, -1))
    bars = []
    for index, day in enumerate([day for day in days if day.weekday() < 5][-count:]):
        opening, close = (Decimal(f"{100 + index / 20 + 3 * math.sin(index * 2 + shift):.2f}") for shift in (0, 1))
        volume = 1_000_000 + index % 7 * 50_000
        bars.append(Bar(day, opening, max(opening, close) + 1, min(opening, close) - 1, close, volume))
    return bars
