"""ShadowAlpha's three feeds."""

from cortex_cli.adapters.shadowalpha.ideas import IdeasFeed
from cortex_cli.adapters.shadowalpha.portfolios import PortfolioFeed
from cortex_cli.adapters.shadowalpha.predictions import PredictionsFeed
from cortex_cli.adapters.shadowalpha.transport import Transport
from cortex_cli.engine.ports import Source, Store
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import IdeasSource, PortfolioSource, PredictionsSource, ShadowAlphaFeed


def feed_for(settings: ShadowAlphaFeed, transport: Transport, store: Store, profile: Profile) -> Source:
    if isinstance(settings, PortfolioSource):
        return PortfolioFeed(settings, transport, store)
    if isinstance(settings, PredictionsSource):
        return PredictionsFeed(settings, transport, store, profile)
    assert isinstance(settings, IdeasSource)
    return IdeasFeed(settings, transport, profile)
