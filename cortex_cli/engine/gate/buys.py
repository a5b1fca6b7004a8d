"""Every check on a buy. A buy over a limit is refused, never trimmed."""

from decimal import Decimal

from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import NoQuote, Quote
from cortex_cli.domain.money import ZERO, cents, dollars, percent_change, plain
from cortex_cli.domain.orders import Order, Proposal
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine.blocks import why_blocked
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.marks import today
from cortex_cli.engine.snapshot import Snapshot
from cortex_cli.strategy.sizing import meets_minimum


class Commitments:
    """What the account is in for: holdings, open buys, and fills that the broker does not show yet."""

    def __init__(self, tx: BookTransaction, *, without: Order | None = None) -> None:
        book = tx.book
        self.symbols = set(book.positions)
        self.exposure = sum(map(book.value_of, book.positions.values()), ZERO)
        self.cash = book.marks.spendable + sum(min(ZERO, fills.cash_flow) for fills in book.settling.values())
        self.buys_today = today(tx).buys - (without is not None)
        for order in book.orders.values():
            if order.is_open and order is not without:
                self._count(order)

    def add(self, order: Order) -> None:
        self.buys_today += 1
        self._count(order)

    def _count(self, order: Order) -> None:
        self.symbols.add(order.symbol)
        if order.action is Action.BUY:
            value = order.unfilled * (
                order.proposal.intent.terms.price or order.price or order.proposal.reference_price
            )
            self.exposure, self.cash = self.exposure + value, self.cash - value


def check_buy(
    tx: BookTransaction,
    snapshot: Snapshot,
    proposal: Proposal,
    quote: Quote | NoQuote,
    commitments: Commitments,
    *,
    requote: bool,
) -> Refusal | None:
    """Why the buy may not be sent at this quote, if it may not."""
    profile, symbol = tx.profile, proposal.symbol
    if proposal.expires_at and proposal.expires_at <= tx.now:
        return Refusal("expired", f"the proposal expired at {wall_clock(proposal.expires_at)}")
    if block := why_blocked(tx, Action.BUY):
        return block
    if not tx.engine.in_hours(tx.now):
        return Refusal("market_closed", f"the market is closed until {wall_clock(profile.calendar.next_open(tx.now))}")
    if symbol in profile.entry.symbol_blocklist:
        return Refusal("blocklisted", f"{symbol} is on entry.symbolBlocklist")
    if symbol in commitments.symbols or symbol in snapshot.account.holdings or symbol in snapshot.account.unreadable:
        return Refusal("already_held", f"{symbol} is already held or on order")
    if isinstance(quote, NoQuote):
        return Refusal("no_quote", quote.reason)
    if proposal.intent.own_levels and proposal.intent.own_levels.are_passed_by(quote.price):
        return Refusal("exit_plan_passed", f"the price of {dollars(quote.price)} is not between its own exits")
    band, moved = profile.execution_behavior.price_band_pct, percent_change(proposal.reference_price, quote.price)
    if band is not None and abs(moved) > band and not requote:
        message = (
            f"the price moved {moved:+.2f}% from {dollars(proposal.reference_price)} to {dollars(quote.price)}, "
            f"outside priceBandPct of {plain(band)}; `--requote` accepts the current price"
        )
        return Refusal("price_band", message, band, cents(abs(moved)))
    return _check_size(tx, proposal, proposal.intent.terms.price or quote.price, commitments)


def _check_size(tx: BookTransaction, proposal: Proposal, price: Decimal, commitments: Commitments) -> Refusal | None:
    caps, shares, value = tx.profile.caps, proposal.shares, proposal.shares * price
    if not meets_minimum(shares, price):
        return Refusal("below_minimum", f"the order is worth {dollars(value)}, under the $1 minimum", 1, value)
    limits: list[tuple[str, Decimal | int | None, Decimal | int]] = [
        ("maxSharesPerOrder", caps.max_shares_per_order, shares),
        ("maxDollarsPerPosition", caps.max_dollars_per_position, value),
        ("maxOpenPositions", caps.max_open_positions, len(commitments.symbols) + 1),
        ("maxTotalExposure", caps.max_total_exposure, commitments.exposure + value),
        ("maxBuysPerDay", caps.max_buys_per_day, commitments.buys_today + 1),
    ]
    for name, limit, actual in limits:
        if limit is not None and actual > limit:
            return over_cap(name, limit, actual)
    if value > commitments.cash:
        message = f"it costs {dollars(value)}, and {dollars(commitments.cash)} of cash is free"
        return Refusal("insufficient_cash", message, commitments.cash, value)
    return None


def over_cap(name: str, limit: Decimal | int, actual: Decimal | int) -> Refusal:
    shown = plain(round(Decimal(actual), 6))
    return Refusal(name, f"caps.{name} is {plain(Decimal(limit))}, and this buy would make it {shown}", limit, actual)
