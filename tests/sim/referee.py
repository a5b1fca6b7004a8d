"""Stop levels and the daily loss, worked out from the exchange alone. It imports nothing of Cortex."""

from decimal import Decimal

STOP, TRAIL, DAILY_LOSS_MAX = Decimal("0.95"), Decimal("0.93"), 100
STOP_MAY_TRAIL_BY = Decimal("0.003")


class Violation(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


class Referee:
    """Only prices that a tick surely saw count, so each level is the least that the engine must keep."""

    def __init__(self, exchange):
        self.exchange, self.peaks = exchange, {}
        self.opening_equity = self.last_seen_equity = exchange.cash
        self.is_past_daily_loss = False

    def equity(self):
        exchange = self.exchange
        return exchange.cash + sum(shares * exchange.prices[each] for each, (shares, _) in exchange.holdings.items())

    def level(self, symbol):
        return max(self.exchange.holdings[symbol][1] * STOP, self.peaks.get(symbol, 0) * TRAIL)

    def due(self):
        return {symbol for symbol in self.exchange.holdings if self.exchange.prices[symbol] < self.level(symbol)}

    def note_tick(self, *, is_clean):
        self.last_seen_equity = self.equity() if is_clean else None
        if is_clean:
            self.peaks = {
                each: max(self.peaks.get(each, 0), self.exchange.prices[each]) for each in self.exchange.holdings
            }
            loss = self.opening_equity - self.equity() if self.opening_equity else 0
            self.is_past_daily_loss |= loss > DAILY_LOSS_MAX

    def begin_day(self):
        self.opening_equity, self.is_past_daily_loss = self.last_seen_equity, False

    def split(self, symbol, ratio):
        self.peaks[symbol] = self.peaks.get(symbol, 0) / Decimal(ratio)

    def check_placed(self, symbol, side, stop_price):
        if side == "buy":
            require(not self.is_past_daily_loss, f"bought {symbol} past the daily loss")
            self.peaks.pop(symbol, None)
        elif stop_price:
            require(stop_price < self.exchange.prices[symbol], f"a stop on {symbol} is at or above the market")

    def check_covered(self, symbols):
        """Each of these that no other order is buying or selling has its whole shares under a stop at its level."""
        for symbol in sorted(symbols):
            orders, whole = self.exchange.open_orders(symbol), int(self.exchange.shares(symbol))
            if whole and all(order.stop_price for order in orders):
                require(sum(order.shares - order.filled for order in orders) == whole, f"no stop rests for {symbol}")
                least = self.level(symbol) * (1 - STOP_MAY_TRAIL_BY)
                require(all(order.stop_price >= least for order in orders), f"the stop on {symbol} rests too low")
