"""From a profile to an engine with its adapters. Each adapter is imported only by the profiles that name it."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from cortex_cli.adapters.bundled import bundled
from cortex_cli.capabilities.home import Home
from cortex_cli.capabilities.settings import SETTINGS, InForce, record_settings
from cortex_cli.domain.errors import BadInput
from cortex_cli.engine.context import Engine
from cortex_cli.engine.ports import Broker, Decider, Prices, Source, Store
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import FileSource, SourceSection
from cortex_cli.store.memory import MemoryStore

if TYPE_CHECKING:
    from cortex_cli.adapters.alpaca.api import AlpacaApi
    from cortex_cli.adapters.robinhood.api import RobinhoodApi


def _unavailable(what: str) -> BadInput:
    return BadInput(f"{what} is not available in this release", code="adapter_unavailable")


@dataclass
class Adapters:
    """One command's adapters. Each is built once and shared, and `resources` closes their connections."""

    home: Home
    profile: Profile
    store: Store
    advance_fixture: bool = False
    resources: ExitStack = field(default_factory=ExitStack)

    def fixture(self, override: str | None, name: str) -> Path:
        return self.home.path(override) if override else bundled(f"fixtures/{name}")

    @cached_property
    def alpaca(self) -> "AlpacaApi":
        from cortex_cli.adapters.alpaca.api import AlpacaApi

        api = AlpacaApi(self.profile.alpaca, self.home.credentials, self.home.clock)
        self.resources.callback(api.close)
        return api

    @cached_property
    def robinhood(self) -> "RobinhoodApi":
        from cortex_cli.adapters.robinhood.api import RobinhoodApi

        api = RobinhoodApi(self.profile.robinhood, self.home.credentials, self.home.clock)
        self.resources.callback(api.close)
        return api

    @cached_property
    def broker(self) -> Broker:
        if self.profile.mode == "live" and self.profile.live_broker == "alpaca":
            from cortex_cli.adapters.brokers.alpaca import AlpacaBroker

            return AlpacaBroker(self.alpaca)
        if self.profile.mode == "live":
            from cortex_cli.adapters.brokers.robinhood import RobinhoodBroker

            return RobinhoodBroker(self.robinhood)
        from cortex_cli.adapters.brokers.paper import PaperBroker

        return PaperBroker(self.store, self.home.clock, self.profile.paper)

    @cached_property
    def prices(self) -> Prices:
        source, paths = self.profile.quote_service, self.profile.paths
        if source == "file":
            from cortex_cli.adapters.prices.quote_file import QuoteFile

            return QuoteFile(self.home.path(paths.quotes_file), self.home.clock)
        if source == "fixture":
            from cortex_cli.adapters.prices.quote_fixture import QuoteFixture

            path = self.fixture(paths.quotes_fixture, "quotes.json")
            return QuoteFixture(path, self.store, self.home.clock, advance=self.advance_fixture)
        if source == "alpaca":
            from cortex_cli.adapters.prices.alpaca import AlpacaPrices

            return AlpacaPrices(self.alpaca, self.profile.quote_age_max)
        if source == "robinhood":
            from cortex_cli.adapters.prices.robinhood import RobinhoodPrices

            return RobinhoodPrices(self.robinhood, self.profile.quote_age_max)
        raise _unavailable(f"quoteSource {source}")

    def source(self, settings: SourceSection) -> Source:
        if isinstance(settings, FileSource):
            from cortex_cli.adapters.sources.file import FileSignals

            return FileSignals(settings, self.home.folder)
        raise _unavailable(f"the {settings.type} source")

    @cached_property
    def decider(self) -> Decider:
        from cortex_cli.engine.rules import RulesDecider

        if self.profile.decider == "claude":
            raise _unavailable("the claude decider")
        return RulesDecider(self.profile)


def _book_name(adapters: Adapters, chosen: InForce, *, offline: bool) -> str:
    """An unarmed live book follows the credentials to whichever account they reach. An armed one never moves."""
    if chosen.profile.mode == "paper" or chosen.armed or (offline and chosen.book):
        return chosen.book
    broker = str(chosen.profile.live_broker)
    name = f"{broker}-{sha256(adapters.broker.account_id().encode()).hexdigest()[:8]}"
    if name != chosen.book:
        with adapters.store.transaction() as transaction:
            transaction.edit(SETTINGS).live_books[broker] = name
    return name


@contextmanager
def open_engine(
    home: Home, chosen: InForce, *, dry_run: bool = False, advance_fixture: bool = False, offline: bool = False
) -> Iterator[tuple[Engine, Adapters]]:
    """A dry run works on a copy of the state in memory. Work that is `offline` must not need the broker to be up."""
    store: Store = MemoryStore(home.store) if dry_run else home.store
    adapters = Adapters(home, chosen.profile, store, advance_fixture)
    with adapters.resources:
        record_settings(home, store, chosen)
        engine = Engine(
            chosen.profile,
            store,
            home.clock,
            adapters.broker,
            adapters.prices,
            new_salt=lambda: secrets.token_hex(16),
            book_name=_book_name(adapters, chosen, offline=offline),
            actor=home.actor,
            posture=chosen.posture,
            dry_run=dry_run,
        )
        yield engine, adapters
