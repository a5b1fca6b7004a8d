"""`cortex connect anthropic`."""

from contextlib import closing

from pydantic import BaseModel

from cortex_cli.app.home import Home
from cortex_cli.capabilities.setup.connect import ConnectInput, ask_credential
from cortex_cli.profile.schema import Profile


class Ready(BaseModel):
    ready: bool


def connect(home: Home, profile: Profile, args: ConnectInput) -> str:
    """One small call proves the key, the profile's model and structured output together."""
    from cortex_cli.adapters.claude.client import ClaudeClient, base_url
    from cortex_cli.adapters.common.net.web import host_of

    url = base_url(home.env)
    (key,) = ask_credential(home, "anthropic", url, chosen=True)
    seconds = profile.claude.timeout_seconds
    with closing(ClaudeClient(home.credentials, home.env, timeout_seconds=seconds, key=key)) as claude:
        answer = claude.ask(profile.claude.model, "This is a connection test.", "Are you ready?", Ready, 1024)
    home.credentials.save("anthropic", (key,), url)
    return f"Connected to {answer.model} at {host_of(url)}."
