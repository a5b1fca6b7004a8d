"""Why no buy, or no sale, may be sent, whatever its symbol."""

from cortex_cli.domain.intents import Action
from cortex_cli.engine.context import BookTransaction, Refusal


def why_blocked(tx: BookTransaction, action: Action) -> Refusal | None:
    profile, posture, buying = tx.profile, tx.engine.posture, action is Action.BUY
    if (profile.execution if buying else profile.exit_execution) == "off":
        return Refusal("execution_off", "execution is off, so nothing is sent")
    if posture.on_all:
        return posture.on_all
    if buying:
        return why_entries_blocked(tx)
    if tx.book.halt and tx.book.halt.all_orders:
        return Refusal("halted", f"all orders are halted ({tx.book.halt.reason}); `cortex resume` lifts it")
    return None


def why_entries_blocked(tx: BookTransaction) -> Refusal | None:
    """What keeps buys from being proposed, as well as from being sent."""
    if tx.engine.posture.on_buys:
        return tx.engine.posture.on_buys
    if halt := tx.book.halted(tx.now):
        return Refusal("halted", f"entries are halted: {halt.reason}")
    if problem := tx.profile.reward_risk_problem:
        return Refusal("reward_risk", problem)
    return None
