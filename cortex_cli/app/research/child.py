"""The process that one analysis runs in: a job on stdin, an outcome on stdout."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.domain.errors import CortexError, excerpt
from cortex_cli.profile.schema import Profile
from cortex_cli.research.child import exit_with_worker
from cortex_cli.research.job import Analysis, Request


@dataclass(frozen=True, slots=True)
class ChildInput:
    profile: dict[str, Any]
    request: Request
    folder: Path


INPUT = TypeAdapter(ChildInput)
OUTCOME: TypeAdapter[Analysis | str] = TypeAdapter(Analysis | str)
"""The analysis, or a string that says why it failed."""


def cause_of(error: Exception) -> str:
    if isinstance(error, CortexError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'a file'}: {error.strerror}"
    return f"internal error ({type(error).__name__}: {excerpt(error, 300)})"


def _analyse(job: ChildInput) -> Analysis:
    from cortex_cli.app.research.backend import analyse

    credentials = Credentials(job.folder, os.environ)
    return analyse(Profile.model_validate(job.profile), job.request, job.folder, credentials, os.environ)


def main() -> None:
    exit_with_worker(int(sys.argv[1]))
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Whatever a library prints must not be taken for the outcome.
        try:
            outcome = OUTCOME.dump_json(_analyse(INPUT.validate_json(sys.stdin.buffer.read())))
        except Exception as error:
            outcome = OUTCOME.dump_json(cause_of(error).encode(errors="replace").decode())
        answer.write(outcome)
    os._exit(0)  # A backend's leftover threads must not hold up the queue.


if __name__ == "__main__":
    main()
