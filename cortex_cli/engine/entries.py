"""From an intent to buy to a proposal: what stands in its way, and its size and price."""

from decimal import Decimal

from cortex_cli.domain.account import Asset
from cortex_cli.domain.book import Cooldown
from cortex_cli.domain.intents import Intent
from cortex_cli.domain.market import NoQuote
from cortex_cli.domain.money import dollars, plain
from cortex_cli.domain.orders import Proposal
from cortex_cli.domain.times import wall_clock
from cortex_cli.engine import proposals
from cortex_cli.engine.blocks import why_entries_blocked
from cortex_cli.engine.context import BookTransaction
from cortex_cli.engine.gate.gate_pass import GatePass
from cortex_cli.engine.ports import Skip
from cortex_cli.strategy.sizing import meets_minimum

_COOLDOWNS = {Cooldown.REJECTION: "you rejected a buy", Cooldown.REENTRY: "its position closed"}


def obstacle(tx: BookTransaction, symbol: str) -> Skip | None:
    """Why no buy of this symbol may be proposed now, whatever its price."""
    if symbol in tx.profile.entry.symbol_blocklist:
        return Skip(symbol, "blocklisted", "it is on entry.symbolBlocklist")
    if waiting := tx.book.proposals.get(symbol):
        return Skip(symbol, "open_proposal", f"proposal {waiting.id} is still open")
    for kind, cause in _COOLDOWNS.items():
        if end := tx.cooldown_end(kind, symbol):
            return Skip(symbol, f"{kind}_cooldown", f"{cause}; the {kind} cooldown ends at {wall_clock(end)}")
    block = why_entries_blocked(tx)
    return Skip(symbol, block.code, block.message) if block else None


def draft_buy(gate: GatePass, intent: Intent, equity: Decimal) -> Proposal | Skip:
    tx, symbol = gate.tx, intent.symbol
    quote, asset = gate.quote(symbol), gate.snapshot.assets.get(symbol, Asset())
    if unread := gate.snapshot.why_no_buys():
        return Skip(symbol, unread.code, unread.message)
    if asset.untradable:
        return Skip(symbol, "not_tradable", f"the broker takes no buys of it: {asset.untradable}")
    if isinstance(quote, NoQuote):
        return Skip(symbol, "no_quote", quote.reason)
    price = intent.terms.price or quote.price
    shares = tx.engine.strategy.sizer.shares(intent.size, price, equity, fractionable=asset.fractionable)
    if not meets_minimum(shares, price):
        message = f"sizing gives {plain(shares)} shares at {dollars(price)}, under the $1 minimum"
        return Skip(symbol, "below_minimum", message, {"shares": shares, "price": price})
    return proposals.draft(tx, intent, shares, quote.price)
