"""Events that change a position: its shares, its cost, and what its exits are measured from."""

from datetime import date, datetime
from decimal import Decimal

from cortex_cli.domain.book import Book, Cooldown
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.book_events.proposals import Plan
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import Order
from cortex_cli.domain.position import Lot, Position, SplitLag

_COOLDOWNS_OF_A_POSITION = (Cooldown.STOP, Cooldown.EXIT, Cooldown.BROKER_STOP)


def _position_in(book: Book, symbol: str, at: datetime) -> Position:
    if symbol not in book.positions:
        book.positions[symbol] = Position(symbol, at, at)
    return book.positions[symbol]


def _remove(book: Book, symbol: str) -> None:
    del book.positions[symbol]
    book.day.bases.pop(symbol, None)


def _average(shares: Decimal, price: Decimal | None, more_shares: Decimal, more_price: Decimal) -> Decimal:
    if not shares or price is None:
        return more_price
    return tidy((shares * price + more_shares * more_price) / (shares + more_shares))


def _count_towards_day(book: Book, symbol: str, shares: Decimal, price: Decimal | None) -> None:
    """Keep the day's gain on shares that leave at this price. Negative shares arrive, and bring no gain with them."""
    if price and symbol in book.day.bases:
        book.day.realized += shares * (price - book.day.bases[symbol])


def add_bought(book: Book, order: Order, shares: Decimal, price: Decimal, fees: Decimal, at: datetime) -> None:
    """Add a buy's fill to that order's lot."""
    position, intent, bases = _position_in(book, order.symbol, at), order.proposal.intent, book.day.bases
    position.booked_at = min(position.booked_at, order.created_at)
    if not position.lots:
        position.opened_at, position.entry_rule, position.sources = at, intent.rule, intent.sources
        position.strategy, position.own_levels = intent.strategy, intent.own_levels
        # The broker showed these shares before the fill, so they were booked as external. Count them once.
        position.external_shares = max(ZERO, position.external_shares - shares)
    bases[order.symbol] = _average(position.total_shares, bases.get(order.symbol), shares, price)
    position.cost = _average(position.shares, position.cost, shares, price)
    position.peak = max(position.peak or ZERO, position.cost)
    lot = next((each for each in position.lots if each.order_id == order.id), Lot(order.id, ZERO, None))
    grown = Lot(order.id, lot.shares + shares, _average(lot.shares, lot.price, shares, price), lot.fees + fees)
    position.lots = [*(each for each in position.lots if each is not lot), grown]


class PositionEvent(BookEvent):
    symbol: str


class TradeClosed(PositionEvent, event=Event.TRADE_CLOSED):
    """Managed shares were sold. If the price is unknown, the day's result takes them at `last_price`."""

    shares: Decimal
    entry_at: datetime
    entry_price: Decimal | None
    exit_at: datetime
    exit_price: Decimal | None
    rule: str
    entry_rule: str | None
    pnl: Decimal | None
    fees: Decimal
    order_id: str | None
    last_price: Decimal | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        symbol, position = self.symbol, book.positions[self.symbol]
        position.lots = position.after_selling(self.shares)[0]
        _count_towards_day(book, symbol, self.shares, self.exit_price or self.last_price)
        if position.lots:
            return
        if position.external_shares:
            book.positions[symbol] = Position(symbol, at, at, external_shares=position.external_shares)
        else:
            _remove(book, symbol)
        ends = book.cooldowns.pop(symbol, {})
        if kept := {kind: end for kind, end in ends.items() if kind not in _COOLDOWNS_OF_A_POSITION}:
            book.cooldowns[symbol] = kept


class PositionReconciled(PositionEvent, event=Event.POSITION_RECONCILED):
    """The broker's count differs. Missing shares are the owner's first, so that the exits cover all that they can.

    The owner's trades were at unknown prices, so they are taken at `last_price` and leave the day's result as it is.
    """

    booked: Decimal
    broker: Decimal
    last_price: Decimal | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        position = _position_in(book, self.symbol, at)
        external = max(ZERO, self.broker - position.shares)
        _count_towards_day(book, self.symbol, position.external_shares - external, self.last_price)
        position.external_shares = external
        book.revision += 1
        if not position.total_shares:
            _remove(book, self.symbol)


class PositionAdopted(PositionEvent, event=Event.POSITION_ADOPTED):
    """The owner's shares come under the exit rules, as one lot."""

    shares: Decimal
    position_shares: Decimal
    cost: Decimal | None
    peak: Decimal | None
    opened_at: datetime

    def apply_to(self, book: Book, at: datetime) -> None:
        position = _position_in(book, self.symbol, at)
        position.lots, position.external_shares = [*position.lots, Lot(None, self.shares, self.cost)], ZERO
        position.cost, position.peak, position.opened_at = self.cost, self.peak, self.opened_at
        book.revision += 1


class CostLearned(PositionEvent, event=Event.COST_LEARNED):
    """The broker gives a cost for shares that were adopted without one."""

    cost: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].cost = self.cost


class PeakRaised(PositionEvent, event=Event.PEAK_RAISED):
    peak: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].peak = self.peak


class AtrRead(PositionEvent, event=Event.ATR_READ):
    atr: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].atr = self.atr


class SourceTurned(PositionEvent, event=Event.SOURCE_TURNED):
    source: str

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].source_turned = True


class SplitApplied(PositionEvent, event=Event.SPLIT_APPLIED):
    """Each `old` shares became `new`. The prices are given, since some may have been taken after the split."""

    date: date
    new: Decimal
    old: Decimal
    evidence: str
    position_shares: Decimal
    cost: Decimal | None
    peak: Decimal | None
    plan: Plan | None
    day_base: Decimal | None = None

    def apply_to(self, book: Book, at: datetime) -> None:
        position, split = book.positions[self.symbol], Split(self.symbol, self.date, self.new, self.old)
        position.lots = [
            Lot(lot.order_id, split.shares(lot.shares), lot.price and split.price(lot.price), lot.fees)
            for lot in position.lots
        ]
        position.external_shares = split.shares(position.external_shares)
        position.cost, position.peak, position.atr = self.cost, self.peak, None
        position.own_levels = self.plan.levels if self.plan else None
        position.splits.append(split)
        position.split_lag = SplitLag(split, position.shares)
        if self.day_base:
            book.day.bases[self.symbol] = self.day_base
        if (sale := book.proposals.get(self.symbol)) and sale.action is Action.SELL:
            sale.shares, sale.reference_price = split.shares(sale.shares), split.price(sale.reference_price)
        book.revision += 1


class SplitSettled(PositionEvent, event=Event.SPLIT_SETTLED):
    """The broker's figures have followed the split, or it has had long enough."""

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].split_lag = None
