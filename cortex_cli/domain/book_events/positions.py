"""Events that change a position: its shares, its cost, and what its exits are measured from."""

from copy import deepcopy
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

from cortex_cli.domain.book import Book, Cooldown
from cortex_cli.domain.book_events.base import BookEvent
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import DEFAULT_STRATEGY, OwnLevels
from cortex_cli.domain.money import ZERO, tidy
from cortex_cli.domain.orders import Order
from cortex_cli.domain.position import Atr, Lot, Position

_COOLDOWNS_OF_A_POSITION = (
    *(Cooldown.STOP, Cooldown.EXIT, Cooldown.KEPT),
    *(Cooldown.BROKER_STOP, Cooldown.RAISE, Cooldown.RETRY),
)


def _position_in(book: Book, symbol: str, at: datetime) -> Position:
    if symbol not in book.positions:
        book.positions[symbol] = Position(symbol, at, at)
    return book.positions[symbol]


def _remove(book: Book, symbol: str) -> None:
    del book.positions[symbol]
    book.day.bases.pop(symbol, None)
    book.brakes.last_prices.pop(symbol, None)


def _end_cooldowns(book: Book, symbol: str, *kinds: Cooldown) -> None:
    ends = book.cooldowns.pop(symbol, {})
    if kept := {kind: end for kind, end in ends.items() if kind not in kinds}:
        book.cooldowns[symbol] = kept


def average(shares: Decimal, price: Decimal | None, more_shares: Decimal, more_price: Decimal) -> Decimal:
    if not shares or price is None:
        return more_price
    return tidy((shares * price + more_shares * more_price) / (shares + more_shares))


def _count_towards_day(book: Book, symbol: str, shares: Decimal, price: Decimal | None) -> None:
    """Keep the day's gain on shares that leave at this price. Negative shares arrive, and bring no gain with them."""
    if price is not None and symbol in book.day.bases:
        book.day.realized += shares * (price - book.day.bases[symbol])
    elif price is not None:
        book.brakes.count_missed_move(symbol, shares, price)


def add_bought(book: Book, order: Order, shares: Decimal, price: Decimal, fees: Decimal, at: datetime) -> None:
    """Add a buy's fill to that order's lot."""
    intent, symbol = order.proposal.intent, order.symbol
    position, bases = _position_in(book, symbol, at), book.day.bases
    position.booked_at = min(position.booked_at, order.created_at)
    if not position.lots:
        position.opened_at, position.entry_rule, position.sources = at, intent.rule, intent.sources
        position.strategy, position.own_levels = intent.strategy, intent.own_levels
        # The broker showed these shares before the fill, so they were booked as external. Count them once.
        position.external_shares = max(ZERO, position.external_shares - shares)
    held, total = position.shares, position.total_shares
    book.brakes.count_missed_move(symbol, total, price)
    book.brakes.last_prices.pop(symbol, None)
    bases[symbol] = average(total, bases.get(symbol), shares, price)
    if position.adjusted_cost:
        position.adjusted_cost = average(held, position.adjusted_cost, shares, price)
    position.cost = average(held, position.cost, shares, price)
    position.peak = max(position.peak or ZERO, position.basis or price)
    for lot in position.lots:
        if lot.order_id == order.id:
            grown = Lot(order.id, lot.shares + shares, average(lot.shares, lot.price, shares, price), lot.fees + fees)
            position.lots = [*(each for each in position.lots if each is not lot), grown]
            return
    position.lots = [*position.lots, Lot(order.id, shares, price, fees)]
    if intent.set_levels:  # Only at its first fill, since the owner may move them before the next.
        position.set_levels = intent.set_levels.over(position.set_levels)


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
    strategy: str | None = DEFAULT_STRATEGY

    def apply_to(self, book: Book, at: datetime) -> None:
        symbol, position = self.symbol, book.positions[self.symbol]
        left = position.after_selling(self.shares)[0]
        position.lots, position.lots_sold = left, position.lots_sold + len(position.lots) - len(left)
        book.note_for_strategies(book.sold_on, symbol, at)
        _count_towards_day(book, symbol, self.shares, self.last_price if self.exit_price is None else self.exit_price)
        if position.lots:
            return
        if position.external_shares:
            book.positions[symbol] = Position(symbol, at, at, external_shares=position.external_shares)
        else:
            _remove(book, symbol)
        _end_cooldowns(book, symbol, *_COOLDOWNS_OF_A_POSITION)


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
        if self.broker > self.booked:
            book.vanished.pop(self.symbol, None)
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
        position.adjusted_cost = None
        position.cost, position.peak, position.opened_at = self.cost, self.peak, self.opened_at
        book.revision += 1


class CostLearned(PositionEvent, event=Event.COST_LEARNED):
    """The broker gives a cost for shares that were adopted without one."""

    cost: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].cost = self.cost


class LevelsFixed(PositionEvent, event=Event.LEVELS_FIXED):
    """A strategy's `stopAt` and `targetAt`, worked out from the cost after a fill."""

    stop_price: Decimal | None
    target_price: Decimal | None

    def apply_to(self, book: Book, at: datetime) -> None:
        position = book.positions[self.symbol]
        levels = position.own_levels or OwnLevels()
        position.own_levels = replace(levels, stop_price=self.stop_price, target_price=self.target_price)


class LevelsSet(PositionEvent, event=Event.LEVELS_SET):
    """The owner's stop and target as they now stand. Having turned down an old level does not quiet a new one."""

    stop_price: Decimal | None
    target_price: Decimal | None

    def apply_to(self, book: Book, at: datetime) -> None:
        position, has_any = book.positions[self.symbol], self.stop_price or self.target_price
        before = position.set_levels or OwnLevels()
        position.set_levels = OwnLevels(self.stop_price, self.target_price) if has_any else None
        if self.stop_price != before.stop_price:
            _end_cooldowns(book, self.symbol, Cooldown.STOP)
        if self.target_price != before.target_price:
            _end_cooldowns(book, self.symbol, Cooldown.EXIT)


class PeakRaised(PositionEvent, event=Event.PEAK_RAISED):
    peak: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].peak = self.peak


class AtrRead(PositionEvent, event=Event.ATR_READ):
    atr: Decimal
    date: date
    multiplier: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        position = book.positions[self.symbol]
        floor = position.atr.stop(position.peak, self.multiplier) if position.atr and position.peak else ZERO
        position.atr = Atr(self.atr, self.date, self.multiplier, floor)


class SourceTurned(PositionEvent, event=Event.SOURCE_TURNED):
    source: str

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].source_turned = True


class PositionDisputed(PositionEvent, event=Event.POSITION_DISPUTED):
    booked: Decimal
    broker: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        book.positions[self.symbol].disputed_since = at


class DisputeSettled(PositionEvent, event=Event.DISPUTE_SETTLED):
    """`vanished` shares are taken to be gone only because the broker kept saying so, and are remembered."""

    evidence: str
    vanished: Decimal = ZERO

    def apply_to(self, book: Book, at: datetime) -> None:
        position = book.positions[self.symbol]
        position.disputed_since = None
        if self.vanished:
            lot = Lot(None, self.vanished, position.cost)
            book.vanished[self.symbol] = replace(deepcopy(position), lots=[lot], external_shares=ZERO, booked_at=at)


class PositionReturned(PositionEvent, event=Event.POSITION_RETURNED):
    shares: Decimal

    def apply_to(self, book: Book, at: datetime) -> None:
        back, position = book.vanished.pop(self.symbol), book.positions.get(self.symbol)
        back.lots = [Lot(None, self.shares, back.cost)]
        if position and position.lots:
            position.lots = [*position.lots, *back.lots]
        else:
            book.positions[self.symbol], back.external_shares = back, position.external_shares if position else ZERO
        book.revision += 1
