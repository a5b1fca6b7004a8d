"""The paper account, and how its orders are matched against prices."""

from collections.abc import Mapping
from dataclasses import field, replace
from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.account import Holding
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.corporate_actions import ActionKind, CorporateAction
from cortex_cli.domain.intents import Action, Terms, TimeInForce
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ONE, ZERO, dollars, tidy
from cortex_cli.domain.orders import OrderReport, OrderStatus
from cortex_cli.domain.structs import frozen, mutable
from cortex_cli.profile.schema import Paper

_ACTIONS_REMEMBERED = 100
_BASIS_POINTS = Decimal(10_000)


def with_slippage(quote: Decimal, action: Action, costs: Paper) -> Decimal:
    slippage = costs.slippage_bps / _BASIS_POINTS
    return quote * (ONE + slippage if action is Action.BUY else ONE - slippage)


@frozen
class Ticket:
    """An order as the paper broker keeps it."""

    id: str
    symbol: str
    action: Action
    shares: Decimal
    terms: Terms
    placed_at: datetime

    def report(self, status: OrderStatus, note: str | None = None) -> OrderReport:
        return OrderReport(status, broker_id=self.id, note=note)


@mutable
class PaperAccount:
    is_open: bool = False
    cash: Decimal = ZERO
    holdings: dict[str, Holding] = field(default_factory=dict)
    orders: dict[str, tuple[datetime, OrderReport]] = field(default_factory=dict)
    """By client id, each order's last report and its time."""
    resting: dict[str, Ticket] = field(default_factory=dict)
    last_splits: dict[str, Split] = field(default_factory=dict)
    followed: list[CorporateAction] = field(default_factory=list)

    def reserved_shares(self) -> dict[str, Decimal]:
        reserved: dict[str, Decimal] = {}
        for ticket in self.resting.values():
            if ticket.action is Action.SELL:
                reserved[ticket.symbol] = reserved.get(ticket.symbol, ZERO) + ticket.shares
        return reserved

    def spendable(self) -> Decimal:
        if not self.resting:
            return self.cash
        buys = (ticket for ticket in self.resting.values() if ticket.action is Action.BUY)
        return self.cash - sum(ticket.shares * (ticket.terms.price or ZERO) for ticket in buys)

    def place(self, client_id: str, ticket: Ticket, price: Decimal | None, costs: Paper) -> None:
        """Fill an order at once if the price meets its terms, and otherwise let it rest."""
        held, is_met = self.holdings.get(ticket.symbol), price and ticket.terms.are_met(ticket.action, price)
        free = held.shares - self.reserved_shares().get(ticket.symbol, ZERO) if held else ZERO
        if price is None:
            report = ticket.report(OrderStatus.REJECTED, "the paper broker takes no order without a quote")
        elif ticket.action is Action.SELL and ticket.shares > free:
            report = ticket.report(OrderStatus.REJECTED, "not enough shares to sell")
        elif is_met and ticket.terms.stop_price:
            report = ticket.report(OrderStatus.REJECTED, "the price has already passed the stop")
        elif is_met:
            report = self._fill(ticket, price, costs)
        elif ticket.action is Action.BUY and ticket.shares * (ticket.terms.price or price) > self.spendable():
            report = ticket.report(OrderStatus.REJECTED, "not enough cash")
        else:
            self.resting[client_id], report = ticket, ticket.report(OrderStatus.WORKING)
        self.orders[client_id] = (ticket.placed_at, report)

    def cancel(self, client_id: str, now: datetime, note: str | None = None) -> None:
        if ticket := self.resting.pop(client_id, None):
            self.orders[client_id] = (now, ticket.report(OrderStatus.CANCELLED, note))

    def due(self, prices: Mapping[str, Decimal], now: datetime) -> list[str]:
        """The resting orders that have expired, or that these prices fill."""
        return [
            client_id
            for client_id, ticket in self.resting.items()
            if _has_expired(ticket, now)
            or (ticket.symbol in prices and ticket.terms.are_met(ticket.action, prices[ticket.symbol]))
        ]

    def match(self, prices: Mapping[str, Decimal], now: datetime, costs: Paper) -> None:
        for client_id in self.due(prices, now):
            if _has_expired(self.resting[client_id], now):
                self.cancel(client_id, now, "its day has ended")
            else:
                ticket = self.resting.pop(client_id)
                self.orders[client_id] = (now, self._fill(ticket, prices[ticket.symbol], costs))

    def _fill(self, ticket: Ticket, quote: Decimal, costs: Paper) -> OrderReport:
        """Slippage moves the price against the order, but never past its limit."""
        is_buy, fee = ticket.action is Action.BUY, costs.fee_per_order
        symbol, sign = ticket.symbol, 1 if is_buy else -1
        price = with_slippage(quote, ticket.action, costs)
        if limit := ticket.terms.limit_price:
            price = min(price, limit) if is_buy else max(price, limit)
        flow = -sign * ticket.shares * price - fee
        if is_buy and (short := -flow - self.spendable()) > 0:
            return ticket.report(
                OrderStatus.REJECTED, f"with slippage and the fee it is {dollars(short)} more than the cash"
            )
        self.cash += flow
        if is_buy:
            self._add(symbol, ticket.shares, price, ticket.placed_at)
        elif left := self.holdings[symbol].shares - ticket.shares:
            self.holdings[symbol] = replace(self.holdings[symbol], shares=left, free_shares=left)
        else:
            del self.holdings[symbol]
            self.last_splits.pop(symbol, None)
        return OrderReport(OrderStatus.FILLED, ticket.shares, price, fee, ticket.id)

    def follow(self, action: CorporateAction, now: datetime) -> None:
        """Apply a corporate action once. The symbol's resting orders are cancelled, being out of date."""
        symbol, held, split = action.symbol, self.holdings.get(action.symbol), action.split
        is_known = action in self.followed or (split and self.last_splits.get(symbol) == split)
        if held is None or is_known or action.kind is ActionKind.REORGANIZATION:
            return
        for client_id in [key for key, ticket in self.resting.items() if ticket.symbol == symbol]:
            self.cancel(client_id, now, f"a {action.kind}")
        self.followed = [*self.followed[-_ACTIONS_REMEMBERED:], action]
        self.last_splits |= {symbol: split} if split else {}
        self.cash += held.shares * action.cash
        del self.holdings[symbol]
        if action.child:
            self._add(action.child, tidy(held.shares * action.child_shares), None, None)
        if action.new:
            cost = held.cost and tidy(held.cost * action.old / action.new)
            self._add(action.into or symbol, tidy(held.shares * action.new / action.old), cost, held.managed_since)

    def _add(self, symbol: str, shares: Decimal, cost: Decimal | None, managed_since: datetime | None) -> None:
        if held := self.holdings.get(symbol):
            value = held.shares * (held.cost or cost or ZERO) + shares * (cost or held.cost or ZERO)
            shares, managed_since = held.shares + shares, held.managed_since
            cost = tidy(value / shares) or None
        self.holdings[symbol] = Holding(shares, shares, cost, managed_since)


def _has_expired(ticket: Ticket, now: datetime) -> bool:
    return ticket.terms.time_in_force is TimeInForce.DAY and trading_date(ticket.placed_at) < trading_date(now)
