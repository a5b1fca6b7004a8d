"""One model of a brokerage account, shared by the loopback servers and the crash simulator."""

import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from threading import RLock
from uuid import UUID, uuid4

from cortex_cli.domain.calendar import trading_date
from tests.support.faults import Call, Fault, Interrupted

ZERO = Decimal(0)


def exact(value):
    return None if value is None else Decimal(str(value))


class Refusal(Exception):
    """`args[0]` is ended, pending, intent, or a name in `Exchange._check`."""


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
    status: str = "open"  # open, filled, cancelled, expired, rejected or replaced
    filled: Decimal = ZERO
    value: Decimal = ZERO
    limit_price: Decimal | None = None
    time_in_force: str = "gtc"
    filled_at: datetime | None = None
    waits: bool = False  # Only `Exchange.fill` fills it.
    by_hand: bool = False
    was_approved: bool = False  # An agent asked for it, and the owner placed it.
    order_class: str = "simple"  # Any other is exempt from the wash-trade rule.
    replaced_by: str | None = None  # While it is still open, the replacement is pending.

    @property
    def type(self):
        return "stop" if self.stop_price else "limit" if self.limit_price else "market"

    def could_meet(self, other):
        """Alpaca's wash-trade rule: only two limits that do not reach each other may stand on opposite sides."""
        buy, sale = (self, other) if self.side == "buy" else (other, self)
        are_apart = buy.limit_price and sale.limit_price and buy.limit_price < sale.limit_price
        return self.side != other.side and other.order_class == "simple" and not are_apart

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
    """A server passes each request through `admit`, then holds `lock` and asks `fault(operation)` what to do with it.

    Operations: account, positions, position, orders, assets, review, place, replace, cancel, quotes, bars, splits (all
    corporate actions). `hang` and `refuse` also know `accounts`, Robinhood's list of them, apart from `account`.

    Faults for `fail`:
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
        self.on_replace = "replace"  # or fill (the old order fills first), or pending (until `finish_replacing`)
        self.enforces_intent = True  # Otherwise `sell_to_close` can open a short too.
        self.frees_ids = False  # Whether an order that has ended leaves its client id to another.
        self.refuses_washes = True
        self.refuses_high_stops = False  # A sell stop at or above the price.
        self.blocked = False
        self.day_only, self.untradable, self.closing_only, self.whole_only = set(), set(), set(), set()
        self.actions = []  # (type, row), as Alpaca gives them
        self.closes, self.adjusted_closes = {}, {}
        self.prints = {}  # symbol: a last trade that is not the price
        self.books = {}  # symbol: (bid, ask), in place of the price on both sides
        self.marks = {}  # symbol: what the positions call values it at, in place of the price
        self.traded_at = {}  # symbol: the time of its last trade, in place of now
        self.latency = 0  # Real seconds for every call.
        self.rate_limit, self.requests_used, self.window_end = None, 0, None  # For each minute; market data is free.
        self.log = []  # Every Call.
        self._faults = defaultdict(deque)
        self._standing = []

    def fail(self, operation, *faults):
        self._faults[operation].extend(faults)

    def heal(self):
        self._faults.clear()
        for fault in self._standing:
            fault.end()

    def hang(self, operations, *, after=False, **match):
        """No answer until the fault is ended. With `after` the request is carried out first. See Fault for `match`."""
        self._standing.append(fault := Fault(operations.split(), after=after, **match))
        return fault

    def refuse(self, operations, status, message, **match):
        self._standing.append(fault := Fault(operations.split(), status, message, **match))
        return fault

    def admit(self, call: Call, answer):
        """The result of `answer()`, unless a standing fault or the rate limit raises Interrupted."""
        with self.lock:
            self.log.append(call)
            is_throttled = call.operation not in ("quotes", "bars", "splits") and self._count_request()
            fault = None if is_throttled else next((each for each in self._standing if each.takes(call)), None)
            if is_throttled or (fault and not fault.after):
                self.calls[call.operation] += 1
        if self.latency:
            time.sleep(self.latency)
        if is_throttled:
            raise Interrupted(429, "rate limit exceeded")
        return fault.interrupt(answer) if fault else answer()

    def _count_request(self):
        """Returns whether it is one too many."""
        if self.window_end and self.clock() >= self.window_end:
            self.window_end, self.requests_used = None, 0
        self.window_end = self.window_end or self.clock() + timedelta(minutes=1)
        self.requests_used += 1
        return self.rate_limit is not None and self.requests_used > self.rate_limit

    def date_header(self):
        return {"Date": format_datetime(self.clock().astimezone(UTC), usegmt=True)}

    def fault(self, operation):
        self.calls[operation] += 1
        return self._faults[operation].popleft() if self._faults[operation] else None

    def quote(self, **prices):
        """Move prices, which triggers resting stops and limits."""
        self.prices |= {symbol: exact(price) for symbol, price in prices.items()}
        for order in self.open_orders():
            price = self.prices.get(order.symbol)
            if (order.stop_price or order.limit_price) and not order.waits and price and order.is_met_by(price):
                self.fill(order)

    def market(self, symbol):
        """The last trade, its time, the bid and the ask."""
        price = self.prices[symbol]
        bid, ask = map(exact, self.books.get(symbol, (price, price)))
        return exact(self.prints.get(symbol, price)), self.traded_at.get(symbol) or self.clock(), bid, ask

    def end_day(self):
        """Day orders expire, and the prices become the previous closes. The clock is the caller's to move."""
        self.closes, self.adjusted_closes = dict(self.prices), {}
        for order in self.open_orders():
            if order.time_in_force == "day":
                order.status = "expired"

    def announce(self, kind, day=None, **row):
        """List a corporate action by Alpaca's type and fields. Neither the account nor the price follows by itself."""
        dates = ["process_date"]
        if kind.endswith("merger") or kind in ("unit_split", "reorganization"):
            dates.append("effective_date")
        elif kind not in ("name_change", "worthless_removal", "redemption", "partial_call"):
            dates.append("ex_date")
        day = day or trading_date(self.clock())
        self.actions.append((kind, {"id": str(uuid4())} | dict.fromkeys(dates, day) | row))

    def hold(self, symbol, shares, cost):
        """Negative shares are a short."""
        self.holdings[symbol] = (exact(shares), exact(cost))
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

    def find(self, order_id):
        return next((order for order in self.orders if order.id == order_id), None)

    def covered(self, symbol):
        """The shares under resting stops."""
        return sum(order.shares - order.filled for order in self.open_orders(symbol) if order.stop_price)

    def place(
        self, client_id, symbol, side, shares, stop_price=None, limit_price=None, time_in_force=None, to_close=False
    ):
        """Like Alpaca, it lets a sale of shares that are not held open a short, unless the sale is `to_close`."""
        order = self._draft(client_id, symbol, side, shares, stop_price, limit_price, time_in_force)
        self._check(order)
        if side == "sell" and to_close and self.enforces_intent and self.shares(symbol) <= 0:
            raise Refusal("intent")
        return self._accept(order, self.on_place)

    def by_hand(self, side, symbol, shares, *, stop=None, limit=None, time_in_force=None, rest=False):
        """The owner's own order. Nothing is checked, and it fills if the price meets it, unless it is to `rest`."""
        with self.lock:
            order = self._draft(str(uuid4()), symbol, side, exact(shares), exact(stop), exact(limit), time_in_force)
            order.by_hand = True
            return self._accept(order, "rest" if rest else "fill")

    def replace(self, order_id, client_id=None, shares=None, stop_price=None, limit_price=None, time_in_force=None):
        """Put a new order in an open one's place. With no client id, it is the broker's own doing."""
        old = self.find(order_id)
        if old.status != "open" or old.replaced_by:
            raise Refusal("pending" if old.status == "open" else "ended")
        prices = exact(stop_price) or old.stop_price, exact(limit_price) or old.limit_price
        shares, lasts = exact(shares) or old.shares, time_in_force or old.time_in_force
        new = self._draft(client_id or str(uuid4()), old.symbol, old.side, shares, *prices, lasts)
        if client_id:
            self._check(new, released=old.shares - old.filled)
        old.replaced_by, new.status = new.id, "pending"
        self.orders.append(new)
        if self.on_replace == "fill":
            self.fill(old)
        if self.on_replace != "pending":
            self.finish_replacing()
        return new

    def finish_replacing(self):
        """Each pending replacement takes its place, or is rejected if the old order has ended."""
        for old in self.orders:
            if old.replaced_by and (new := self.find(old.replaced_by)).status == "pending":
                if old.status == "open":
                    old.status, new.status = "replaced", "open"
                else:
                    old.replaced_by, new.status = None, "rejected"

    def _draft(self, client_id, symbol, side, shares, stop_price, limit_price, time_in_force):
        now, order_id = self.clock(), str(UUID(int=len(self.orders) + 1, version=4))
        order = Placed(order_id, client_id, symbol, side, shares, stop_price, now, now + self.listing_delay)
        order.limit_price, order.time_in_force = limit_price, time_in_force or ("gtc" if stop_price else "day")
        return order

    def _check(self, order, released=ZERO):
        symbol, is_buy, price = order.symbol, order.side == "buy", self.prices.get(order.symbol) or ZERO
        remembered = self.open_orders() if self.frees_ids else self.orders
        faults = {
            "duplicate": any(each.client_id == order.client_id for each in remembered),
            "blocked": self.blocked,
            "untradable": symbol in self.untradable or (is_buy and symbol in self.closing_only),
            "fraction": symbol in self.whole_only and order.shares % 1,
            "day": symbol in self.day_only and order.time_in_force != "day",
            "stop": self.refuses_high_stops and order.stop_price and order.stop_price >= price,
            "wash": self.refuses_washes and any(map(order.could_meet, self.open_orders(symbol))),
            "shares": not is_buy and self.shares(symbol) > 0 and order.shares > self.free(symbol) + released,
            "cash": is_buy and order.shares * (order.limit_price or price) > self.cash,
        }
        for name, applies in faults.items():
            if applies:
                raise Refusal(name)

    def _accept(self, order, outcome):
        self.orders.append(order)
        order.waits, price = outcome == "rest" and not order.stop_price, self.prices.get(order.symbol)
        if outcome == "reject":
            order.status = "rejected"
        elif outcome == "fill" and order.stop_price is None and price and order.is_met_by(price):
            self.fill(order)
        return order

    def fill(self, order, total=None):
        """Fill up to a running total at the current price, whatever the order's status."""
        shares, price = (order.shares if total is None else Decimal(total)) - order.filled, self.prices[order.symbol]
        held, cost = self.holdings.get(order.symbol, (ZERO, price))
        if order.side == "buy" and held < 0:
            self.hold(order.symbol, held + shares, price)
        elif order.side == "buy" and shares:
            self.hold(
                order.symbol, held + shares, round((held * (cost or price) + shares * price) / (held + shares), 6)
            )
        elif shares:
            self.hold(order.symbol, held - shares, cost)
        self.cash += shares * price * (-1 if order.side == "buy" else 1)
        order.filled, order.value = order.filled + shares, order.value + shares * price
        order.filled_at = self.clock() if shares else order.filled_at
        if order.filled == order.shares and order.status == "open":
            order.status = "filled"

    def cancel(self, order_id):
        order = self.find(order_id)
        if order.status == "pending" or (order.status == "open" and order.replaced_by):
            raise Refusal("pending")
        if order.status != "open":
            raise Refusal("ended")
        if self.on_cancel == "fill":
            self.fill(order)
        elif self.on_cancel == "cancel":
            order.status = "cancelled"
