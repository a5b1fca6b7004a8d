"""Why a buy or a sale may not be sent, whatever its symbol and size."""

from datetime import datetime
from decimal import Decimal

from cortex_cli.domain.book import Book
from cortex_cli.domain.intents import Action, Intent
from cortex_cli.domain.orders import Order
from cortex_cli.engine.context import BookTransaction, Engine, Refusal
from cortex_cli.profile.schema import Profile


def why_blocked(tx: BookTransaction, action: Action) -> Refusal | None:
    return _on_orders(tx.engine, tx.book, tx.now, action)


def why_entries_blocked(tx: BookTransaction) -> Refusal | None:
    """What keeps buys from being proposed, as well as from being sent."""
    return _on_entries(tx.engine, tx.book, tx.now)


def why_not_now(engine: Engine, book: Book, now: datetime, order: Order) -> Refusal | None:
    """What can have changed since the order passed the gate."""
    expires_at = order.proposal.expires_at
    if order.action is Action.BUY and expires_at and expires_at <= now:
        return Refusal("expired", "its proposal has expired")
    if order.action is Action.BUY and order.client_id in book.marks.withdrawn:
        return Refusal("withdrawn", "its source has turned bearish")
    closed = None if engine.in_hours(now) else Refusal("market_closed", "the market has closed")
    return _on_orders(engine, book, now, order.action) or closed


def why_phone_may_not_buy(profile: Profile) -> Refusal | None:
    """A live book that is not armed sends nothing at all, so only an armed profile's word counts."""
    if profile.mode == "paper" or profile.phone.allow_live:
        return None
    message = "approving a live buy from the phone needs phone.allowLive in the armed profile"
    return Refusal("live_confirm_not_allowed", message)


def _on_orders(engine: Engine, book: Book, now: datetime, action: Action) -> Refusal | None:
    profile, buying = engine.profile, action is Action.BUY
    if (profile.execution if buying else profile.exit_execution) == "off":
        return Refusal("execution_off", "execution is off, so nothing is sent")
    if engine.posture.on_all:
        return engine.posture.on_all
    if buying:
        return _on_entries(engine, book, now)
    if (halt := book.own_halt(now)) and halt.all_orders:
        return Refusal("halted", f"all orders are halted ({halt.reason}); `cortex resume` lifts it")
    return None


def _on_entries(engine: Engine, book: Book, now: datetime) -> Refusal | None:
    if engine.posture.on_buys:
        return engine.posture.on_buys
    if halt := book.halted(now):
        return Refusal(halt.brake or "halted", f"entries are halted: {halt.reason}")
    return None


def why_too_little_reward(tx: BookTransaction, intent: Intent, price: Decimal) -> Refusal | None:
    """Why the buy's own exits fall short of `minRewardRiskRatio`, if they do. A thesis is judged by the profile's."""
    if (wanted := tx.profile.entry.min_reward_risk_ratio) is None:
        return None
    exits, own = tx.strategy(intent.strategy).exits, intent.own_levels if intent.strategy else None
    problem = exits.short_of_reward(wanted, intent.terms.price or price, own, intent.set_levels)
    return Refusal("reward_risk", problem) if problem else None
