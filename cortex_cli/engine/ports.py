"""Everything that the engine needs from outside. Any read may raise ServiceError."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from cortex_cli.domain.account import Asset, Balance, Holding, Holdings
from cortex_cli.domain.book import Book
from cortex_cli.domain.corporate_actions import CorporateAction
from cortex_cli.domain.events import Record
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.market import Bar, Quotes
from cortex_cli.domain.orders import ListedOrder, Order, OrderReport
from cortex_cli.domain.signals import Signal
from cortex_cli.domain.structs import frozen, mutable
from cortex_cli.strategy.cards import Age, Enriched
from cortex_cli.strategy.chart import Chart

T = TypeVar("T")


class Clock(Protocol):
    def now(self) -> datetime: ...

    def sleep(self, seconds: float) -> None: ...

    def trust(self, broker_time: datetime) -> None:
        """Follow the time that a broker has just given, if this machine's is far from it."""


@frozen
class Document(Generic[T]):
    """A stored value. `kind` is a dataclass, and `kind()` is the value before anything is stored."""

    name: str
    kind: type[T]
    cache: bool = False
    """A cache has no backup, and starts afresh when it is damaged."""
    resilient: bool = False
    """When it is damaged its backup is used unasked, because the exits must not wait for `cortex recover`."""
    witness: str | None = None
    """Text whose presence in the audit log proves that the document once existed."""
    version: int = 1
    """`store/migrations` brings an older one up to it."""
    large: bool = False
    """A process's next edit goes on with the value that it committed, so that must not be changed in between."""


class Draft(Protocol):
    """Edits and records that are made without the lock, because they are many, for a transaction to include."""

    def edit(self, document: Document[T]) -> T: ...

    def record(self, record: Record) -> None: ...

    def encode(self, *documents: Document[Any]) -> None:
        """Encode the records and these documents now, so that the transaction need not."""


class Transaction(Protocol):
    def include(self, draft: Draft) -> None:
        """Raises Busy if a document has changed since the draft read it."""

    def edit(self, document: Document[T]) -> T:
        """The current value, to be changed in place."""

    def replace(self, document: Document[T], value: T) -> None: ...

    def record(self, record: Record) -> None: ...


class Store(Protocol):
    def read(self, document: Document[T]) -> T:
        """The last committed value, without a lock. Do not change it."""

    def draft(self) -> Draft: ...

    def transaction(self) -> AbstractContextManager[Transaction]:
        """Hold the state lock. Edits and records are committed together, unless the block raises."""

    def hold_sender(self) -> str:
        """Inside a transaction: take a lock that marks orders as being sent by this process, and name it."""

    def release_sender(self) -> None: ...

    def is_sending(self, sender: str) -> bool: ...


class Abilities(NamedTuple):
    """How brokers differ, as far as the engine must know. The defaults are what is safe to assume of any."""

    lists_at_once: bool = False
    """An order that it does not list was never placed, and one that it has cancelled never fills."""
    has_own_prices: bool = True
    """Otherwise it fills at Cortex's quotes, so no order can go without one."""
    applies_actions: bool = True
    """Otherwise a corporate action moves the price, and its count and cost never follow."""
    replaces_orders: bool = False
    """Whether `submit` can put an order in the place of a resting one, with no moment uncovered."""
    fractional_limits: bool = False
    """Whether a limit order may be for a fraction of a share."""
    never_shorts: bool = False
    """It refuses any sale of more shares than are free."""
    has_approvals: bool = False
    """Its owner can have each order wait for approval in its app."""
    is_private: bool = False
    """No other home can reach the account."""
    takes_batches: bool = False
    """Whether `submit` places many orders in one step. Otherwise it is given one at a time."""


class Broker(Protocol):
    """Its methods may be called from many threads at once, and one call that hangs must not hold up another."""

    @property
    def abilities(self) -> Abilities: ...

    def account_id(self) -> str:
        """Which account the credentials reach."""

    def balance(self) -> Balance: ...

    def holdings(self) -> Holdings:
        """It must not depend on `balance`, since a stop needs no cash."""

    def holding(self, symbol: str) -> Holding | None:
        """One long holding, by another call than `holdings` makes. None if there is none, or no such call."""
        return None

    def lookup(self, orders: Sequence[Order]) -> dict[str, OrderReport]:
        """Reports by client id. An order is left out only if the broker answered and does not list it."""

    def has_filled(self, client_id: str) -> bool:
        """Whether an order with that id has a fill, by another call than `listed` makes. False with no such call."""
        return False

    def listed(self, since: datetime, symbol: str | None = None) -> list[ListedOrder]:
        """Every open order and every order placed since then, whoever placed it, oldest first."""
        return []

    def assets(self, symbols: Collection[str]) -> dict[str, Asset]:
        """A symbol that could not be read is left out."""
        return {}

    def needs_approval(self) -> bool | None:
        """Whether orders now wait for the owner's approval in the broker's app. None if it does not say."""
        return None

    def requests(self) -> list[ListedOrder]:
        """The orders that wait for that approval, whoever asked. Each has its request's id for a client id."""
        return []

    def review(self, order: Order) -> OrderReport | None:
        """Whatever must be asked before a buy is placed. A report means that it is not to be sent. Never raises."""
        return None

    def submit(self, orders: Sequence[Order]) -> list[OrderReport]:
        """One report for each order, without raising. REJECTED means surely not placed; any doubt is UNKNOWN.

        The order is its first and only request, since the gate's last check comes just before it.
        """

    def cancel(self, order: Order) -> None:
        """Ask only. A fill or an approval can still win, so the order's end is learned from `lookup`."""

    def follow(self, prices: Mapping[str, Decimal], actions: Sequence[CorporateAction]) -> bool:
        """Show the market to a broker that has none of its own. Returns whether that changed its account."""
        return False


class Prices(Protocol):
    def quotes(self, symbols: Collection[str]) -> Quotes:
        """An entry for each symbol. The engine judges their age."""


@runtime_checkable
class ActionFeed(Protocol):
    def actions(self, symbols: Collection[str], since: date, until: date) -> list[CorporateAction]:
        """What happens to these stocks between two days, in order. `until` may be in the future."""


class History(Protocol):
    @property
    def remote(self) -> bool:
        """Whether asking may mean waiting for a service."""

    def bars(self, symbols: Collection[str], count: int, before: date) -> dict[str, list[Bar]]:
        """Up to `count` split-adjusted daily bars dated before `before`, oldest first. Unknown symbols are left out."""


class Enricher(Protocol):
    def fields(self, symbols: Collection[str], names: Collection[str]) -> Mapping[str, Enriched]:
        """Per-symbol fields by symbol and name. The names all share one prefix, such as `ta.`."""


class StrategyData(Enricher, Protocol):
    """What strategies are judged on. Its `fields` also gives `sector` and `daysToEarnings`, one name to a call."""

    def universe(self, file_name: str) -> list[str]:
        """The tickers in a file. Raises ServiceError, naming the file and the line."""

    def charts(self, symbols: Collection[str], count: int, before: date) -> dict[str, Chart]:
        """At least `count` split-adjusted bars from before `before`, or all there are. Unknown symbols are left out."""

    def why_no_chart(self, symbol: str, count: int, before: date) -> str | None:
        """Why `charts` left the symbol out, where more is known than that it has no bars."""


@frozen
class BadRow:
    """`id` is stable while the row is unchanged, so that the fault is reported once."""

    id: str
    message: str
    may_be_spent: bool = False
    """It is garbled, or waits for a line in the profile. It may have given a signal, so its batch forgets nothing."""


@mutable
class Poll:
    """What a source has now.

    A batch is everything that one part of a source, such as one file, now lists; None means that the part is gone.
    Unchanged batches are left out. Signals dated in the future are ignored, so a source must offer them again.
    The cursor is committed with the signals and handed to the next poll.
    """

    batches: dict[str, list[Signal | BadRow] | None] = field(default_factory=dict)
    cursor: dict[str, Any] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    cursor_to_repeat: dict[str, Any] | None = None
    """Committed instead if some rows must wait, to have them offered again. By default, the cursor that was given."""
    signals_before: dict[str, int] = field(default_factory=dict)
    """For each batch whose text has not changed, how many signals it has given, perhaps under another mapping."""
    passed_over: dict[str, datetime] = field(default_factory=dict)
    """When each batch was saved that release 0.1 would not have opened."""


class Source(Protocol):
    @property
    def name(self) -> str: ...

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll: ...


class Sources(Protocol):
    def poll(self, cursors: Mapping[str, Mapping[str, Any]], now: datetime) -> dict[str, Poll]:
        """Every source's poll by name, without raising: a source that fails keeps its cursor and lists the failure."""


@frozen
class Situation:
    """`candidates` are the fresh bullish signals of symbols that may be bought. `window` has every fresh signal."""

    now: datetime
    candidates: Mapping[str, list[Signal]]
    window: Mapping[str, list[Signal]]
    book: Book
    age: Age


@frozen
class Skip:
    """`gist` is what must change for the skip to be worth recording again."""

    symbol: str
    reason: str
    message: str
    numbers: Mapping[str, Decimal | str | list[dict[str, Any]] | None] = field(default_factory=dict)
    gist: str = ""


@mutable
class Decision:
    buys: list[Intent] = field(default_factory=list)
    sells: list[Intent] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Decider(Protocol):
    def decide(self, situation: Situation) -> Decision:
        """Called outside the state lock. A decider only asks: price and limits are the engine's."""
