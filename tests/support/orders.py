"""Orders made by hand, for trying a broker without the engine."""

from decimal import Decimal
from uuid import uuid4

from cortex_cli.domain.intents import MARKET, Intent, OrderType, Purpose, Terms, TimeInForce
from cortex_cli.domain.orders import Order, Proposal


def an_order(action, symbol, shares, price, now, *, stop=None, limit=None, client_id=None):
    purpose, terms = Purpose.ENTER if action == "buy" else Purpose.EXIT, MARKET
    if stop:
        purpose, terms = Purpose.PROTECT, Terms(OrderType.STOP, Decimal(stop), TimeInForce.GTC)
    elif limit:
        terms = Terms(OrderType.LIMIT, Decimal(limit))
    shares, price, client_id = Decimal(shares), Decimal(price), client_id or str(uuid4())
    proposal = Proposal("abc1", Intent(symbol, purpose, "rule", "why", terms=terms), shares, price, now)
    return Order(f"o-{client_id}", client_id, proposal, shares, terms, price, now)
