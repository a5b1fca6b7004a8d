"""Whether this machine has the credentials and plugins that a profile needs. No service is called."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cortex_cli.adapters.common.net.credentials import SERVICES, check_destination
from cortex_cli.app.home import Home
from cortex_cli.app.settings import without_key
from cortex_cli.capabilities.setup.connect import origin_of
from cortex_cli.domain.errors import BadInput, LoginLost
from cortex_cli.profile.findings import Finding
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import PLUGIN_PREFIX, PluginSource, RemoteSource, ShadowAlphaFeed
from cortex_cli.profile.syntax import Path

if TYPE_CHECKING:
    from cortex_cli.adapters.plugins.registry import Kind


class Need(NamedTuple):
    service: str
    path: Path
    url: str


def needs(profile: Profile) -> Iterator[Need]:
    """Each place in the profile that leads to a service."""
    data_urls = {"alpaca": profile.alpaca.data_url, "robinhood": profile.robinhood.url}
    data_urls["shadowalpha"] = profile.shadowalpha_data_url
    if profile.mode == "live" and profile.live_broker:
        yield Need(profile.live_broker, ("liveBroker",), getattr(profile, profile.live_broker).url)
    if profile.quote_service in data_urls:
        yield Need(profile.quote_service, ("quoteSource",), data_urls[profile.quote_service])
    if profile.uses_bars and (provider := profile.enrichment.ta.provider) in data_urls:
        yield Need(provider, ("enrichment", "ta", "provider"), data_urls[provider])
    if profile.uses_shadowalpha_fields and profile.enrichment.shadowalpha.transport == "live":
        yield Need("shadowalpha", ("enrichment", "shadowalpha", "transport"), data_urls["shadowalpha"])
    for index, source in enumerate(profile.sources):
        if isinstance(source, ShadowAlphaFeed) and source.transport == "live":
            yield Need("shadowalpha", ("sources", index, "transport"), source.url)


def _model_key(home: Home, profile: Profile) -> Iterator[Finding]:
    """No key is only a warning, because the profile still runs. One that cannot be used fails every call."""
    path: Path = ("decider",) if profile.decider == "claude" else ("claude", "narrate")
    if message := without_key(home, profile):
        yield Finding(path, message, warning=True)
    elif profile.decider == "claude" or profile.narrates:
        from cortex_cli.adapters.claude.client import base_url, find_key

        try:
            find_key(home.credentials, base_url(home.env))
        except (BadInput, LoginLost) as error:
            yield Finding(path, error.message)


def _plugin_parts(profile: Profile) -> Iterator[tuple[Path, "Kind", str]]:
    if profile.decider.startswith(PLUGIN_PREFIX):
        yield ("decider",), "deciders", profile.decider
    if profile.quote_source.startswith(PLUGIN_PREFIX):
        yield ("quoteSource",), "prices", profile.quote_source
    for index, source in enumerate(profile.sources):
        if isinstance(source, PluginSource):
            yield ("sources", index, "plugin"), "sources", source.plugin


def plugin_faults(profile: Profile) -> Iterator[Finding]:
    """Imports the enabled plugins. These are not among a tick's checks, so that no plugin can invalidate a profile."""
    named = list(_plugin_parts(profile))
    if not (profile.plugins or named):
        return
    from cortex_cli.adapters.plugins.guard import PluginFailed
    from cortex_cli.adapters.plugins.registry import Plugins
    from cortex_cli.capabilities.ai.extensions import operations_of

    plugins = Plugins(profile.plugins)
    for name, problem in plugins.problems.items():
        yield Finding(("plugins", profile.plugins.index(name)), problem)
    for problem in operations_of(plugins.parts("capabilities"))[1]:
        yield Finding(("plugins",), problem)
    for path, kind, reference in named:
        try:
            plugins.find(kind, reference)
        except PluginFailed as error:
            if error.message not in plugins.problems.values():
                yield Finding(path, error.message)


def missing_credentials(home: Home, profile: Profile) -> Iterator[Finding]:
    yield from _model_key(home, profile)
    for index, source in enumerate(profile.sources):
        if isinstance(source, RemoteSource) and source.secret and not home.env.get(source.secret.env):
            yield Finding(("sources", index, "secret", "env"), f"{source.secret.env} is not set")
    for service, path, url in needs(profile):
        if origin_of(home, service) is None:
            variables = " and ".join(SERVICES[service].variables)
            yield Finding(path, f"needs {service} credentials: run `cortex connect {service}`, or set {variables}")
        elif found := home.credentials.find(service):
            try:
                check_destination(service, url, found.hosts)
            except BadInput as error:
                yield Finding(path, error.message)
