"""Every check on a buy. A buy over a limit is refused, never trimmed."""

from decimal import Decimal

from cortex_cli.domain.intents import MARKET, Action, OrderType, Terms
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import HUNDRED, ONE, ZERO, cents, dollars, percent_change, plain, round_to_tick
from cortex_cli.domain.orders import PHONE, Order, Proposal, ProposalStatus
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine import proposals
from cortex_cli.engine.blocks import why_blocked, why_phone_may_not_buy, why_too_little_reward
from cortex_cli.engine.context import BookTransaction, Refusal
from cortex_cli.engine.gate import additions
from cortex_cli.engine.gate.commitments import Commitments
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.strategy.sizing import meets_minimum

_LIMIT_PCT_MIN, _LIMIT_PCT_WITHOUT_BAND = Decimal("0.5"), Decimal(2)


def claim_buy(
    gate: GatePass, proposal: Proposal, *, approver: str | None = None, requote: bool = False
) -> Refusal | None:
    must_wait = additions.awaits_its_limit(gate, proposal)
    if proposal.is_held and not (must_wait and why_blocked(gate.tx, Action.BUY) is None):
        gate.commitments.release(proposal)
    if proposal.id in gate.commitments.reserved:
        return None
    if refusal := check_buy(gate, proposal, gate.commitments, requote=requote or proposal.is_held):
        return refusal
    if approver:
        proposals.approve(gate.tx, proposal, approver, gate.price(proposal.symbol))
    if must_wait:
        additions.hold(gate, proposal)
        return None
    if proposal.symbol in gate.tx.book.positions and (stops := gate.tx.book.open_orders().get(proposal.symbol)):
        # A broker may refuse a buy that could meet a resting stop. It is put back, for all the shares, after the fill.
        for stop in stops:
            gate.cancel(stop)
        gate.commitments.reserve(proposal, proposal.intent.terms.price or gate.price(proposal.symbol) or ZERO)
        return None
    gate.commitments.add(gate.intend(proposal, proposal.shares, _terms(gate, proposal), requote=requote))
    return None


def claim_or_refuse(gate: GatePass, proposal: Proposal) -> Refusal | None:
    """Nobody is there to try an automatic buy again, so a refusal ends it."""
    if refusal := claim_buy(gate, proposal):
        gate.record_refusal(proposal, refusal, ProposalStatus.REFUSED)
    return refusal


def _terms(gate: GatePass, proposal: Proposal) -> Terms:
    """A market buy could wait, as in a trading halt, and fill at any price. So it gets a limit where it can."""
    price, abilities = gate.price(proposal.symbol), gate.abilities
    can_bound = abilities.has_own_prices and (abilities.fractional_limits or not proposal.shares % 1)
    if not (price and can_bound) or proposal.intent.terms != MARKET:
        return proposal.intent.terms
    highest = price * (ONE + _room_pct(gate, proposal.shares * price) / HUNDRED)
    limit = round_to_tick(min(highest, gate.commitments.cash / proposal.shares))
    return Terms(OrderType.LIMIT, limit) if limit >= price else MARKET


def _room_pct(gate: GatePass, value: Decimal) -> Decimal:
    """How far over the price a buy may fill. One right at a cap keeps the least room, or it might never fill."""
    caps, band = gate.tx.profile.caps, gate.tx.profile.execution_behavior.price_band_pct
    rooms = [_LIMIT_PCT_WITHOUT_BAND if band is None else band]
    if caps.max_dollars_per_position is not None:
        rooms.append(percent_change(value, caps.max_dollars_per_position))
    if caps.max_total_exposure is not None:
        rooms.append(percent_change(value, caps.max_total_exposure - gate.commitments.exposure))
    return max(_LIMIT_PCT_MIN, min(rooms))


def cancel_if_late(gate: GatePass, order: Order) -> None:
    """Cancel a buy once entries are halted, it has expired or been withdrawn, or it keeps a stop away."""
    tx, proposal = gate.tx, order.proposal
    has_expired = proposal.intent.terms == MARKET and proposal.expires_at is not None and proposal.expires_at <= tx.now
    is_withdrawn = order.client_id in tx.book.marks.withdrawn
    is_late = has_expired or is_withdrawn or additions.keeps_a_stop_away(gate, order)
    if (is_late or tx.book.halted(tx.now)) and not tx.engine.posture.on_all:
        gate.cancel(order)


def check_buy(gate: GatePass, proposal: Proposal, commitments: Commitments, *, requote: bool = False) -> Refusal | None:
    """Why the buy may not be sent now, if it may not."""
    tx, snapshot, quote = gate.tx, gate.snapshot, gate.quote(proposal.symbol)
    profile, symbol = tx.profile, proposal.symbol
    if proposal.expires_at and proposal.expires_at <= tx.now:
        return Refusal("expired", f"the proposal expired at {wall_clock(proposal.expires_at)}")
    if block := why_blocked(tx, Action.BUY) or snapshot.why_no_buys() or why_closed(tx):
        return block
    if proposal.approved_by == PHONE and (block := why_phone_may_not_buy(profile)):
        return block
    if symbol in profile.entry.symbol_blocklist:
        return Refusal("blocklisted", f"{symbol} is on entry.symbolBlocklist")
    if tx.strategy(proposal.intent.strategy).execution == "off":
        return Refusal("execution_off", f"execution is off for the strategy {proposal.intent.strategy}")
    if poor := why_too_little_reward(tx, proposal.intent, proposal.reference_price):
        return poor
    is_held = symbol in commitments.symbols or symbol in snapshot.holdings.long
    is_addition = may_add(tx, symbol, proposal.intent.strategy) and symbol not in commitments.on_order
    if symbol in snapshot.holdings.unreadable or (is_held and not is_addition):
        return Refusal("already_held", f"{symbol} is already held or on order")
    if (asset := snapshot.assets.get(symbol)) and asset.untradable:
        return Refusal("not_tradable", f"the broker takes no buys of {symbol}: {asset.untradable}")
    if isinstance(quote, NoQuote):
        return Refusal("no_quote", quote.reason)
    fills_at = min(quote.price, proposal.intent.terms.limit_price or quote.price)
    for levels in (proposal.intent.set_levels, proposal.intent.own_levels):
        if levels and (passed := levels.why_passed(fills_at)):
            return Refusal("exit_plan_passed", passed)
    bands, moved = profile.execution_behavior, percent_change(proposal.reference_price, quote.price)
    key, band = ("openBandPct", bands.open_band_pct) if proposal.opens_at else ("priceBandPct", bands.price_band_pct)
    if band is not None and abs(moved) > band and not requote:
        message = (
            f"the price moved {moved:+.2f}% from {dollars(proposal.reference_price)} to {dollars(quote.price)}, "
            f"outside {key} of {plain(band)}"
        )
        message += "; `--requote` accepts the current price" if proposal.status is ProposalStatus.PENDING else ""
        return Refusal("price_band", message, band, cents(abs(moved)))
    return _check_size(tx, proposal, proposal.intent.terms.price or quote.price, commitments)


def check_room(gate: GatePass, proposal: Proposal, price: Decimal) -> Refusal | None:
    """What `check_buy` says of a buy that is over a cap or the cash at this quote. Any other is left to its claim."""
    is_over = _check_size(gate.tx, proposal, proposal.intent.terms.price or price, gate.commitments)
    return is_over and check_buy(gate, proposal, gate.commitments)


def why_closed(tx: BookTransaction) -> Refusal | None:
    if tx.engine.in_hours(tx.now):
        return None
    return Refusal("market_closed", f"the market is closed until {wall_clock(tx.profile.calendar.next_open(tx.now))}")


def may_add(tx: BookTransaction, symbol: str, strategy: str | None) -> bool:
    """Whether the strategy holds the symbol, and may buy more of it."""
    position = tx.book.positions.get(symbol)
    if position is None or position.strategy != strategy or position.disputed_since or position.split_lag:
        return False
    return bool(position.lots) and position.buys < tx.strategy(strategy).limits.max_buys


def _check_size(tx: BookTransaction, proposal: Proposal, price: Decimal, commitments: Commitments) -> Refusal | None:
    caps, symbol, shares, value = tx.profile.caps, proposal.symbol, proposal.shares, proposal.shares * price
    if not meets_minimum(shares, price):
        return Refusal("below_minimum", f"the order is worth {dollars(value)}, under the $1 minimum", 1, value)
    held = tx.book.value_of(tx.book.positions[symbol]) if symbol in tx.book.positions else ZERO
    slots = len(commitments.symbols) + (symbol not in commitments.symbols)
    limits: list[tuple[str, Decimal | int | None, Decimal | int]] = [
        ("maxSharesPerOrder", caps.max_shares_per_order, shares),
        ("maxDollarsPerPosition", caps.max_dollars_per_position, held + value),
        ("maxOpenPositions", caps.max_open_positions, slots),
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
