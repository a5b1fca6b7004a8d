"""The few things that hold every order of one kind, whatever its symbol."""

from cortex_cli.domain.orders import Action
from cortex_cli.engine.context import Ledger, Refusal


def hold_on(ledger: Ledger, action: Action) -> Refusal | None:
    profile, posture, buying = ledger.profile, ledger.engine.posture, action is Action.BUY
    if (profile.execution if buying else profile.exit_execution) == "off":
        return Refusal("execution_off", "execution is off, so nothing is sent")
    if posture.on_all:
        return posture.on_all
    if buying:
        return hold_on_entries(ledger)
    if ledger.book.halt and ledger.book.halt.all_orders:
        return Refusal("halted", f"all orders are halted ({ledger.book.halt.reason}); `cortex resume` lifts it")
    return None


def hold_on_entries(ledger: Ledger) -> Refusal | None:
    """These stop buys from being proposed, as well as from being sent."""
    if ledger.engine.posture.on_buys:
        return ledger.engine.posture.on_buys
    if halt := ledger.book.halted(ledger.now):
        return Refusal("halted", f"entries are halted: {halt.reason}")
    if problem := ledger.profile.reward_risk_problem:
        return Refusal("reward_risk", problem)
    return None
