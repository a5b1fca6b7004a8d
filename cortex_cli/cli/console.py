"""Questions for the person at the terminal. They go to stderr, so that stdout stays one JSON object."""

import sys

from cortex_cli.cli.output import printable
from cortex_cli.domain.errors import BadInput


class Terminal:
    def tell(self, line: str) -> None:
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
