"""Questions for the person at the terminal. They go to stderr, so that stdout stays one JSON object."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cortex_cli.domain.errors import BadInput

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_BAR_DELAY_SECONDS = 0.5
_BAR_WIDTH = 40


def printable(text: str) -> str:
    """The text with its control codes escaped."""
    return text if text.isprintable() else re.sub(_CONTROL, lambda hit: hit[0].encode("unicode_escape").decode(), text)


class Console:
    def tell(self, line: str) -> None:
        """Show a line that is not part of the result."""
        print(printable(line), file=sys.stderr, flush=True)

    def ask(self, question: str, *, secret: bool = False) -> str:
        """An answer may also be piped in, one line for each question."""
        if secret and sys.stdin.isatty():
            from getpass import getpass

            return getpass(f"{question}: ", stream=sys.stderr)
        print(f"{printable(question)}: ", end="", file=sys.stderr, flush=True)
        if answer := sys.stdin.readline():
            return answer.strip()
        print(file=sys.stderr)
        raise BadInput(f"no answer was given to: {question}", code="no_answer")

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[], None]]:
        """Draw a bar if the work is slow. Rich's bar would start a thread, and a sweep cannot fork with one."""
        started, done, drawn = time.monotonic(), 0, -1
        is_terminal = sys.stderr.isatty()

        def advance() -> None:
            nonlocal done, drawn
            done += 1
            filled = done * _BAR_WIDTH // total
            if is_terminal and filled != drawn and time.monotonic() - started > _BAR_DELAY_SECONDS:
                drawn = filled
                print(f"\r[{'#' * filled:<{_BAR_WIDTH}}] {done}/{total}", end="", file=sys.stderr, flush=True)

        try:
            yield advance
        finally:
            if drawn >= 0:
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
