"""`cortex connect shadowalpha`."""

from contextlib import closing
from urllib.parse import urlsplit

from cortex_cli.app.home import Home
from cortex_cli.capabilities.setup.connect import ConnectInput, ask_credential
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import ShadowAlphaFeed


def _url(profile: Profile) -> str:
    """The profile's first live ShadowAlpha address, or its first address if none is live."""
    users = [each for each in profile.sources if isinstance(each, ShadowAlphaFeed)]
    enrichment = profile.enrichment.shadowalpha
    choices = [(each.transport, each.url) for each in users] + [(enrichment.transport, enrichment.url)]
    return next((url for transport, url in choices if transport == "live"), choices[0][1])


def connect(home: Home, profile: Profile, args: ConnectInput) -> str:
    from cortex_cli.adapters.shadowalpha.live import LiveTransport
    from cortex_cli.adapters.shadowalpha.transport import listed

    url = _url(profile)
    values = ask_credential(home, "shadowalpha", url)
    with closing(
        LiveTransport(url, home.credentials, home.store, home.clock, for_exits=False, token=values[0])
    ) as live:
        listed("get_stock_ideas", live.call("get_stock_ideas", {"limit": 1}), "ideas")
    home.credentials.save("shadowalpha", values, url)
    return f"Connected to ShadowAlpha at {urlsplit(url).hostname}."
