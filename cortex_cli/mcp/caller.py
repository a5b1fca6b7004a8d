"""Runs each tool call as a separate `cortex call` process.

That way the server holds no state, every call sees the profile and the plugins as they are now, and cancelling
one kills its process, which the store is built to survive.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import anyio

from cortex_cli.app.home import Home
from cortex_cli.domain.errors import ExitCode
from cortex_cli.domain.times import rfc3339

CALL_SECONDS_MAX = 300
CALLS_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class CallResult:
    exit_code: int
    body: dict[str, Any]

    @classmethod
    def failure(cls, code: str, message: str) -> "CallResult":
        return cls(ExitCode.FAILED, {"error": {"code": code, "message": message}})

    @property
    def error(self) -> dict[str, str] | None:
        return self.body["error"] if self.body.keys() == {"error"} and self.exit_code else None


class Caller:
    def __init__(self, home: Home) -> None:
        self._home, self._slots = home, anyio.Semaphore(CALLS_AT_ONCE)

    async def call(self, capability: str, arguments: Mapping[str, Any], actor: str) -> CallResult:
        now = ["--now", rfc3339(self._home.simulated_now)] if self._home.simulated_now else []
        command = [*self._home.process("call", capability, "-"), *now, "--json"]
        env = {**os.environ, "CORTEX_ACTOR": actor, "CORTEX_DEBUG": ""}
        async with self._slots:
            with anyio.move_on_after(CALL_SECONDS_MAX):
                done = await anyio.run_process(command, input=json.dumps(arguments).encode(), env=env, check=False)
                try:
                    return CallResult(done.returncode, json.loads(done.stdout))
                except ValueError:
                    return CallResult.failure(
                        "no_result", f"{capability} ended with code {done.returncode} and no result"
                    )
        return CallResult.failure("timeout", f"{capability} was stopped after {CALL_SECONDS_MAX} s")
