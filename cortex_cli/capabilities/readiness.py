"""Whether this machine has the credentials that a profile needs. Nothing is called."""

from collections.abc import Iterator

from cortex_cli.capabilities.home import Home
from cortex_cli.profile.findings import Finding
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import ShadowAlphaFeed


def missing_credentials(home: Home, profile: Profile) -> Iterator[Finding]:
    if not home.env.get("SHADOWALPHA_MCP_TOKEN"):
        for index, source in enumerate(profile.sources):
            if isinstance(source, ShadowAlphaFeed) and source.transport == "live":
                yield Finding(("sources", index, "transport"), "needs SHADOWALPHA_MCP_TOKEN")
    if profile.decider == "claude" and not home.env.get("ANTHROPIC_API_KEY"):
        yield Finding(("decider",), "needs ANTHROPIC_API_KEY", warning=True)
