"""Expected failures, grouped by remedy. Each group has one exit code."""

from collections.abc import Iterable
from enum import IntEnum

from cortex_cli.domain.secrets import scrub


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    REFUSED = 3
    DEGRADED = 4
    BUSY = 75


class CortexError(Exception):
    """A failure that is shown as a message, never as a traceback. `code` is stable, for scripts."""

    exit_code = ExitCode.FAILED
    code = "failed"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        self.message = scrub(message)
        super().__init__(self.message)
        if code is not None:
            self.code = code


class DamagedState(CortexError):
    code = "damaged_state"


class ServiceError(CortexError):
    """A broker, feed, price file or model could not be read. Never the same as an empty answer."""

    code = "service_failed"


class LoginLost(ServiceError):
    code = "login_lost"


class BadInput(CortexError):
    exit_code = ExitCode.BAD_INPUT
    code = "bad_input"


class Refused(CortexError):
    exit_code = ExitCode.REFUSED
    code = "refused"


class Busy(CortexError):
    exit_code = ExitCode.BUSY
    code = "busy"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, with a leading space, or nothing."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean `{by_lower[nearest[0]]}`?" if nearest else ""


def excerpt(value: object, limit: int = 60) -> str:
    """Outside text, quoted and cut short for a message."""
    text = scrub(str(value))
    return repr(text if len(text) <= limit else text[:limit] + "...")
