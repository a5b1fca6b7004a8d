"""A book worked out from the audit log alone: to check the stored one, or to replace it when its backup is lost too."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from cortex_cli.domain.book import Book, Day, Halt, Position, SplitLag
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.domain.market import Split
from cortex_cli.domain.money import ZERO, tidy, to_decimal
from cortex_cli.domain.orders import Action, ExitPlan, ExitRule, Order, OrderStatus, Proposal, ProposalStatus

_PROPOSAL_ENDINGS = (
    Event.PROPOSAL_REJECTED,
    Event.PROPOSAL_EXPIRED,
    Event.PROPOSAL_SUPERSEDED,
    Event.PROPOSAL_WITHDRAWN,
)


def _plan(data: dict[str, Any]) -> ExitPlan | None:
    return ExitPlan.from_data(data["plan"]) if data.get("plan") else None


@dataclass
class Rebuilt:
    """Positions, peaks, open proposals and orders, halts, paper cash, and the day's buys with their result.

    Prices and cooldowns are not in the log, so older holdings count towards the day from their next price on.
    """

    book: Book = field(default_factory=Book)
    _orders: dict[str, Order] = field(default_factory=dict)

    def follow(self, events: Iterable[dict[str, Any]]) -> Book:
        for event in events:
            self.take(event)
        for position in self.book.positions.values():
            is_todays_buy = self.book.day and self.book.day.date == trading_date(position.opened_at)
            position.day_base = position.cost if is_todays_buy and position.entry_rule else None
        return self.book

    def take(self, event: dict[str, Any]) -> None:
        name, data, moment = event["event"], event["data"], datetime.fromisoformat(event["ts"])
        if name == Event.PAPER_RESET:
            self.book = Book(issued=self.book.issued)
        elif name == Event.PAPER_OPENED:
            self.book.cash = Decimal(data["cash"])
        elif name == Event.HALTED and data["scope"] == "day":
            self._day(moment).halting_loss = Decimal(data["actual"])
        elif name == Event.DAY_CLOSED:
            self.book.day = None
        elif name in (Event.HALTED, Event.RESUMED):
            self.book.halt = Halt(data["reason"], moment, data["scope"] == "all") if name == Event.HALTED else None
        elif name.startswith("proposal_") or name == Event.ORDER_REFUSED:
            self._proposal(name, data, moment)
        elif name == Event.MODEL_CALLED and data.get("rationale"):
            if (waiting := self.book.proposals.get(data["symbol"])) and waiting.id == data["proposal"]:
                waiting.rationale = data["rationale"]
        elif name.startswith("order_"):
            self._order(name, data, moment)
        elif name in (Event.POSITION_ADOPTED, Event.SPLIT_APPLIED, Event.PEAK_RAISED, Event.TRADE_CLOSED):
            self._position(name, data, moment)

    def _day(self, moment: datetime) -> Day:
        if self.book.day is None or self.book.day.date != trading_date(moment):
            self.book.day = Day(trading_date(moment))
        return self.book.day

    def _proposal(self, name: str, data: dict[str, Any], moment: datetime) -> None:
        book, symbol = self.book, data["symbol"]
        waiting = book.proposals.get(symbol)
        if name == Event.PROPOSAL_CREATED:
            book.issued = max(book.issued, int(data["proposalId"][3:]))
            expires_at = datetime.fromisoformat(data["expiresAt"]) if data["expiresAt"] else None
            figures = Decimal(data["shares"]), Decimal(data["referencePrice"])
            proposal = Proposal(
                data["proposalId"],
                symbol,
                Action(data["action"]),
                *figures,
                data["rule"],
                data["rationale"],
                moment,
                expires_at,
            )
            proposal.status, proposal.approved_by = ProposalStatus(data["status"]), data["approvedBy"]
            proposal.sources, proposal.plan = data["sources"], _plan(data)
            book.proposals[symbol] = proposal
        elif waiting and waiting.id == data["proposalId"]:
            if name == Event.PROPOSAL_APPROVED:
                waiting.status, waiting.approved_by = ProposalStatus.APPROVED, data["by"]
                waiting.expires_at = None if waiting.action is Action.SELL else waiting.expires_at
            elif name in _PROPOSAL_ENDINGS or data.get("status") == ProposalStatus.REFUSED:
                del book.proposals[symbol]
                if name == Event.PROPOSAL_REJECTED and waiting.is_partial:
                    book.positions[symbol].partial_taken = True

    def _order(self, name: str, data: dict[str, Any], moment: datetime) -> None:
        book = self.book
        if name == Event.ORDER_INTENDED:
            proposal = self._resting_stop(data, moment) if data["stopPrice"] else book.proposals.pop(data["symbol"])
            proposal.status, proposal.stop_price = ProposalStatus.SUBMITTED, to_decimal(data["stopPrice"])
            figures = Decimal(data["shares"]), to_decimal(data["price"])
            self._orders[data["orderId"]] = Order(data["orderId"], data["clientId"], proposal, *figures, moment)
            self._day(moment).buys += proposal.action is Action.BUY
        order = self._orders[data["orderId"]]
        order.attempts += name == Event.ORDER_RESENT
        order.status, order.broker_id = OrderStatus(data["status"]), data.get("brokerId") or order.broker_id
        order.filled_shares, order.fill_price = Decimal(data["filledShares"]), to_decimal(data["fillPrice"])
        if order.is_open:
            book.orders[order.client_id] = order
        else:
            book.orders.pop(order.client_id, None)
        if name == Event.ORDER_FILLED:
            self._fill(order, Decimal(data["newShares"]), Decimal(data["price"]), Decimal(data["fees"]), moment)

    def _resting_stop(self, data: dict[str, Any], moment: datetime) -> Proposal:
        """It is never an open proposal, so its order is the first that the log hears of it."""
        self.book.issued = max(self.book.issued, int(data["proposalId"][3:]))
        figures = Decimal(data["shares"]), Decimal(data["price"])
        return Proposal(data["proposalId"], data["symbol"], Action.SELL, *figures, data["rule"], "", moment, None)

    def _fill(self, order: Order, shares: Decimal, price: Decimal, fees: Decimal, moment: datetime) -> None:
        order.fees += fees
        self.book.cash += (-shares if order.action is Action.BUY else shares) * price - fees
        if order.action is Action.BUY:
            position = self.book.positions.setdefault(order.symbol, Position(order.symbol, moment, moment))
            position.cost = tidy(
                (position.shares * (position.cost or ZERO) + shares * price) / (position.shares + shares)
            )
            position.shares += shares
            position.peak = max(position.peak or ZERO, position.cost)
            position.entry_rule, position.sources = order.proposal.rule, order.proposal.sources
            position.plan = order.proposal.plan

    def _position(self, name: str, data: dict[str, Any], moment: datetime) -> None:
        symbol = data["symbol"]
        position = self.book.positions.setdefault(symbol, Position(symbol, moment, moment))
        if name == Event.TRADE_CLOSED:
            position.shares -= Decimal(data["shares"])
            position.partial_taken |= data["rule"] == ExitRule.PARTIAL_TAKE_PROFIT
            if data["pnl"] and position.entry_rule and trading_date(position.opened_at) == trading_date(moment):
                self._day(moment).realized += Decimal(data["pnl"])
        elif name == Event.PEAK_RAISED:
            position.peak = Decimal(data["peak"])
        else:
            position.shares, position.cost = Decimal(data["positionShares"]), to_decimal(data["cost"])
            position.peak = to_decimal(data["peak"])
        if name == Event.POSITION_ADOPTED:
            position.opened_at = datetime.fromisoformat(data["openedAt"])
        elif name == Event.SPLIT_APPLIED:
            position.plan = _plan(data)
            day = datetime.fromisoformat(data["date"]).date()
            position.splits.append(Split(symbol, day, Decimal(data["new"]), Decimal(data["old"])))
            position.split_lag = SplitLag(position.splits[-1], position.shares)  # Until the broker is seen to agree.
        if not position.shares:
            del self.book.positions[symbol]


def differences(stored: Book, rebuilt: Book) -> list[str]:
    """Where a book and its log disagree about shares, open proposals or open orders."""

    def facts(book: Book) -> dict[str, object]:
        managed = [position for position in book.positions.values() if position.shares]
        return {
            **{f"the shares of {position.symbol}": position.shares for position in managed},
            **{f"the proposal for {symbol}": proposal.id for symbol, proposal in book.proposals.items()},
            **{f"order {each.id}": f"{each.status}" for each in book.orders.values() if each.is_open},
        }

    ours, theirs = facts(stored), facts(rebuilt)
    return [
        f"{subject}: the book has {ours.get(subject, 'none')} and the log has {theirs.get(subject, 'none')}"
        for subject in ours | theirs
        if ours.get(subject) != theirs.get(subject)
    ]
