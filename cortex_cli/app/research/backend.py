"""The process that one analysis runs in: its backend, its variables, a job on stdin and an outcome on stdout."""

import os
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.app.home import Home
from cortex_cli.domain.errors import CortexError, excerpt
from cortex_cli.profile.schema import Profile
from cortex_cli.research.child import exit_with_worker
from cortex_cli.research.job import Analysis, Request

CALL_SECONDS = 300
_NEVER_PASSED = ("APCA_", "ROBINHOOD_", "SHADOWALPHA_", "CORTEX_")
_PROVIDERS = ("OPENAI", "OPENAI_COMPATIBLE", "ANTHROPIC", "GOOGLE", "DEEPSEEK")


def child_variables(home: Home, profile: Profile) -> dict[str, str]:
    """The model's variables. A saved key that may not go to the configured host is left out."""
    names = ["ANTHROPIC_BASE_URL"]
    if profile.research.backend == "tradingagents":
        names += [f"{provider}_API_KEY" for provider in _PROVIDERS] + profile.research.tradingagents.env
        names += [name for name in home.env if name.startswith("TRADINGAGENTS_")]
    variables = _without_brokers({name: home.env[name] for name in names if name in home.env})
    with suppress(CortexError):
        if key := _anthropic_key(home, profile):
            variables["ANTHROPIC_API_KEY"] = key
    return variables


def why_not_ready(home: Home, profile: Profile) -> str | None:
    """Why no run could succeed, if that can be told without starting one."""
    if profile.research.backend == "tradingagents":
        if problem := _interpreter_problem(profile):
            return problem
        if barred := [name for name in profile.research.tradingagents.env if name.upper().startswith(_NEVER_PASSED)]:
            return f"research.tradingagents.env names {barred[0]}, which is never passed to an analysis; remove it"
    try:
        _anthropic_key(home, profile)
    except CortexError as error:
        return error.message
    return None


def _anthropic_key(home: Home, profile: Profile) -> str | None:
    """The key, or None if the backend needs none. Its host is checked here: the child cannot tell a saved key."""
    from cortex_cli.adapters.claude.client import base_url, find_key

    url = base_url(home.env)
    if profile.research.backend == "tradingagents":
        config = profile.research.tradingagents.config
        if config.get("llm_provider", home.env.get("TRADINGAGENTS_LLM_PROVIDER")) != "anthropic":
            return None
        url = str(config.get("backend_url", home.env.get("TRADINGAGENTS_LLM_BACKEND_URL")) or url)
    return find_key(home.credentials, url)


def _interpreter_problem(profile: Profile) -> str | None:
    python = os.path.expanduser(profile.research.tradingagents.python or "")
    if not os.path.isabs(python):
        return "set research.tradingagents.python to the full path of a Python that has TradingAgents 0.x installed"
    if not (os.path.isfile(python) and os.access(python, os.X_OK)):
        return f"research.tradingagents.python is {python}, which is not a program"
    return None


def _without_brokers(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not name.upper().startswith(_NEVER_PASSED)}


INPUT = TypeAdapter(tuple[dict[str, Any], Request, Path])
"""The profile's data, the request and the run's folder."""
OUTCOME: TypeAdapter[Analysis | str] = TypeAdapter(Analysis | str)
"""The analysis, or a string that says why it failed."""


def cause_of(error: Exception) -> str:
    if isinstance(error, CortexError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'a file'}: {error.strerror}"
    return f"internal error ({type(error).__name__}: {excerpt(error, 300)})"


def analyse(
    profile: Profile, request: Request, folder: Path, credentials: Credentials, env: Mapping[str, str]
) -> Analysis:
    """Works from what `gather` left in `folder`. Raises CortexError."""
    settings = profile.research
    if settings.backend == "tradingagents":
        from cortex_cli.research.tradingagents import run_tradingagents

        if problem := _interpreter_problem(profile):
            raise CortexError(problem, code="backend_failed")
        return run_tradingagents(settings, request, folder, _without_brokers(env))
    from cortex_cli.adapters.claude.client import ClaudeClient
    from cortex_cli.research.pipeline import run_pipeline

    with closing(ClaudeClient(credentials, env, timeout_seconds=CALL_SECONDS)) as claude:
        return run_pipeline(claude, settings.model or profile.claude.model, settings.max_model_calls, request, folder)


def main() -> None:
    exit_with_worker(int(sys.argv[1]))
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Whatever a library prints must not be taken for the outcome.
        try:
            data, request, folder = INPUT.validate_json(sys.stdin.buffer.read())
            profile, credentials = Profile.model_validate(data), Credentials(folder, os.environ)
            outcome = OUTCOME.dump_json(analyse(profile, request, folder, credentials, os.environ))
        except Exception as error:
            outcome = OUTCOME.dump_json(cause_of(error).encode(errors="replace").decode())
        answer.write(outcome)
    os._exit(0)  # A backend's leftover threads must not hold up the queue.


if __name__ == "__main__":
    main()
