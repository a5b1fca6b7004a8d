"""One model of a brokerage account, shared by the loopback servers and the crash simulator."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from threading import RLock
from uuid import UUID

ZERO = Decimal(0)


class Refusal(Exception):
    """`args[0]` is duplicate, shares, cash, wash or ended."""


@dataclass
class Placed:
    id: str
    client_id: str
    symbol: str
    side: str
    shares: Decimal
    stop_price: Decimal | None
    created_at: datetime
    listed_at: datetime
    status: str = "open"  # open, filled, cancelled, expired or rejected
    filled: Decimal = ZERO
    value: Decimal = ZERO
    limit_price: Decimal | None = None

    def is_met_by(self, price):
        if self.limit_price:
            return price <= self.limit_price if self.side == "buy" else price >= self.limit_price
        return not self.stop_price or price <= self.stop_price

    @property
    def average_price(self):
        return round(self.value / self.filled, 6) if self.filled else None


@dataclass(frozen=True)
class Shown:
    shares: Decimal
    free: Decimal
    cost: Decimal | None


class Exchange:
    """A server holds `lock` while it handles a request, and first asks `fault(operation)` what to do with it.

    Operations: account, positions, orders, place, cancel, quotes, splits. Faults:
      error, throttle, unauthorized   refuse with a 500, a rate limit or a 401, and do nothing
      error_after, drop_after         do it, then answer 500, or close the connection
      garbage_after                   do it, then answer success with a body that cannot be read
    """

    def __init__(self, cash=10_000):
        self.lock = RLock()
        self.clock = lambda: datetime.now(UTC)
        self.cash = Decimal(cash)
        self.prices = {}  # None stands for a null price.
        self.holdings = {}  # symbol: (shares, cost)
        self.orders = []
        self.splits = []  # (symbol, date, new, old), as corporate actions
        self.on_place = "fill"  # or rest, or reject (accepted first, as a broker's risk desk does)
        self.on_cancel = "cancel"  # or fill (the fill wins the race), or ignore
        self.listing_delay = timedelta()
        self.frozen_positions = None  # What the positions call shows instead of the truth.
        self.calls = Counter()
        self._faults = defaultdict(deque)

    def fail(self, operation, *faults):
        self._faults[operation].extend(faults)

    def heal(self):
        self._faults.clear()

    def fault(self, operation):
        self.calls[operation] += 1
        return self._faults[operation].popleft() if self._faults[operation] else None

    def quote(self, **prices):
        """Move prices, which triggers resting stops and limits."""
        self.prices |= {symbol: None if price is None else Decimal(str(price)) for symbol, price in prices.items()}
        for order in self.open_orders():
            price = self.prices.get(order.symbol)
            if (order.stop_price or order.limit_price) and price and order.is_met_by(price):
                self.fill(order)

    def hold(self, symbol, shares, cost):
        self.holdings[symbol] = (Decimal(str(shares)), None if cost is None else Decimal(str(cost)))
        if not shares:
            del self.holdings[symbol]

    def shares(self, symbol):
        return self.holdings.get(symbol, (ZERO,))[0]

    def open_orders(self, symbol=None):
        return [order for order in self.orders if order.status == "open" and symbol in (None, order.symbol)]

    def free(self, symbol):
        reserved = sum(order.shares - order.filled for order in self.open_orders(symbol) if order.side == "sell")
        return self.shares(symbol) - reserved

    def positions(self):
        if self.frozen_positions is not None:
            return self.frozen_positions
        return {symbol: Shown(shares, self.free(symbol), cost) for symbol, (shares, cost) in self.holdings.items()}

    def listed(self):
        """Oldest first."""
        return [order for order in self.orders if order.listed_at <= self.clock()]

    def place(self, client_id, symbol, side, shares, stop_price=None, limit_price=None):
        """Like Alpaca, it lets a sale of shares that are not held open a short."""
        if any(order.client_id == client_id for order in self.orders):
            raise Refusal("duplicate")
        if any(order.side != side for order in self.open_orders(symbol)):
            raise Refusal("wash")
        if side == "sell" and self.shares(symbol) > 0 and shares > self.free(symbol):
            raise Refusal("shares")
        if side == "buy" and shares * (self.prices.get(symbol) or ZERO) > self.cash:
            raise Refusal("cash")
        now, order_id = self.clock(), str(UUID(int=len(self.orders) + 1, version=4))
        order = Placed(order_id, client_id, symbol, side, shares, stop_price, now, now + self.listing_delay)
        order.limit_price, price = limit_price, self.prices.get(symbol)
        self.orders.append(order)
        if self.on_place == "reject":
            order.status = "rejected"
        elif self.on_place == "fill" and stop_price is None and price and order.is_met_by(price):
            self.fill(order)
        return order

    def fill(self, order, total=None):
        """Fill up to a running total at the current price, whatever the order's status."""
        shares, price = (order.shares if total is None else Decimal(total)) - order.filled, self.prices[order.symbol]
        held, cost = self.holdings.get(order.symbol, (ZERO, price))
        if order.side == "buy" and shares:
            self.hold(
                order.symbol, held + shares, round((held * (cost or price) + shares * price) / (held + shares), 6)
            )
        elif shares:
            self.hold(order.symbol, held - shares, cost)
        self.cash += shares * price * (-1 if order.side == "buy" else 1)
        order.filled, order.value = order.filled + shares, order.value + shares * price
        if order.filled == order.shares and order.status == "open":
            order.status = "filled"

    def cancel(self, order_id):
        order = next(order for order in self.orders if order.id == order_id)
        if order.status != "open":
            raise Refusal("ended")
        if self.on_cancel == "fill":
            self.fill(order)
        elif self.on_cancel == "cancel":
            order.status = "cancelled"
