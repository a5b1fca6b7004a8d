"""A book of format 1, and its log, as format 2. The first commit after that restates the whole book in the log."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from cortex_cli.domain.account import account_key
from cortex_cli.domain.book import Book
from cortex_cli.domain.calendar import trading_date
from cortex_cli.domain.events import Event
from cortex_cli.domain.intents import DEFAULT_STRATEGY, STOPS, ExitRule, Purpose
from cortex_cli.domain.secrets import mask

Data = dict[str, Any]
_WATCHED_FOR = {"buy": timedelta(days=1), "sell": timedelta(minutes=30)}
_INCOMPLETE = (Event.BOOK_OPENED, Event.ALERT_RAISED, Event.ALERT_CLEARED, Event.POSITION_RECONCILED)
"""Left out of a rebuild. The next tick finds the alerts and the owner's own shares again."""


def _kind_of_trade(action: str, rule: str, shares: str, stop_price: str | None) -> Data:
    """The fields of an intent that format 1 left to be told from the rule and the stop price."""
    if stop_price:
        return {
            "purpose": Purpose.PROTECT,
            "size": None,
            "terms": {"type": "stop", "price": stop_price, "time_in_force": "gtc"},
        }
    purpose = Purpose.ENTER if action == "buy" else Purpose.STOP_OUT if rule in STOPS else Purpose.EXIT
    is_partial = action == "sell" and rule == ExitRule.PARTIAL_TAKE_PROFIT
    return {"purpose": purpose, "size": {"unit": "shares", "value": shares} if is_partial else None, "terms": {}}


def _exits(plan: Data | None) -> Data:
    return {"own_levels": plan, "strategy": None if plan and not plan["with_profile"] else DEFAULT_STRATEGY}


def _proposal(old: Data) -> Data:
    kind = _kind_of_trade(old["action"], old["rule"], old["shares"], old["stop_price"])
    return old | {"intent": old | kind | _exits(old["plan"]) | {"reason": old["rationale"]}}


def _order(old: Data) -> Data:
    proposal, ended_at = _proposal(old["proposal"]), old["ended_at"]
    until = ended_at and (datetime.fromisoformat(ended_at) + _WATCHED_FOR[proposal["action"]]).isoformat()
    return old | {"proposal": proposal, "terms": proposal["intent"]["terms"], "watch_until": until}


def _position(old: Data, day: Data) -> Data:
    lot = {"order_id": None, "shares": old["shares"], "price": old["cost"], "fees": old["unbooked_fees"]}
    return (
        old
        | _exits(old["plan"])
        | {"atr": old["atr"] and [old["atr"], day["date"]]}
        | ({"lots": [lot]} if float(old["shares"]) else {"cost": None})
    )


def _alert(old: Data) -> Data:
    kind, _, source = old["kind"].partition(" ")
    return old | {"kind": kind, "subject": source or old["symbol"]}


def from_format_1(old: Data) -> Data:
    """Keys that format 2 does not have are ignored when the result is read."""

    def by_symbol(name: str) -> Data:
        return {symbol: each[name] for symbol, each in old["positions"].items() if each[name] is not None}

    cooldowns: Data = {}
    for key, end in old["cooldowns"].items():
        kind, _, symbol = key.partition(":")
        cooldowns.setdefault(symbol, {})[kind] = end
    account, alerts = old["account_id"], map(_alert, old["alerts"].values())
    return old | {
        "is_logged": False,
        "account_key": account and account_key(account),
        "positions": {symbol: _position(each, old["day"]) for symbol, each in old["positions"].items()},
        "proposals": {symbol: _proposal(each) for symbol, each in old["proposals"].items()},
        "orders": {client_id: _order(each) for client_id, each in old["orders"].items()},
        "cooldowns": cooldowns,
        "alerts": {f"{each['kind']}:{each['subject'] or ''}": each for each in alerts},
        "day": (old["day"] or {"date": "0001-01-01"}) | {"bases": by_symbol("day_base")},
        "marks": {
            "synced_at": old["synced_at"],
            "account": account and mask(account),
            "spendable": old["spendable"],
            "prices": {
                symbol: [price, old["positions"][symbol]["priced_at"]] for symbol, price in by_symbol("price").items()
            },
            "broker_costs": by_symbol("broker_cost"),
            "faults": by_symbol("unprotected"),
            "senders": {
                client_id: [each["sender"], each["created_at"]]
                for client_id, each in old["orders"].items()
                if each["sender"]
            },
        },
    }


def events_from_format_1(book: Book, name: str, data: Data, at: datetime) -> Iterator[tuple[str, Data]]:
    """One event of a format 1 log as today's events, given the book so far. It has no cooldowns or source exits."""
    if book.day.date != trading_date(at):
        yield Event.DAY_OPENED, {"date": trading_date(at), "bases": {}}
    if name == Event.PAPER_OPENED:
        yield Event.ACCOUNT_SYNCED, {"accountKey": account_key("paper"), "cash": data["cash"]}
    elif name == Event.PAPER_RESET:
        yield name, {"issued": book.issued, "revision": book.revision}
    elif name == Event.PROPOSAL_CREATED:
        strategy = None if data["plan"] and not data["plan"]["withProfile"] else DEFAULT_STRATEGY
        kind = _kind_of_trade(data["action"], data["rule"], data["shares"], None)
        yield name, data | kind | {"strategy": strategy, "strength": 0.5}
    elif "orderId" in data and name != Event.TRADE_CLOSED:
        yield name, _order_event(book, name, data, at)
    elif name == Event.POSITION_ADOPTED:
        held = book.positions[data["symbol"]].shares if data["symbol"] in book.positions else 0
        yield name, data | {"shares": Decimal(data["positionShares"]) - held}
    elif name not in _INCOMPLETE and (name != Event.SPLIT_APPLIED or data["symbol"] in book.positions):
        yield name, data


def _order_event(book: Book, name: str, data: Data, at: datetime) -> Data:
    purpose = _kind_of_trade(data["action"], data["rule"], data["shares"], data["stopPrice"])["purpose"]
    order, waiting = book.orders.get(data["clientId"]), book.proposals.get(data["symbol"])
    return (
        {"note": None}
        | data
        | {
            "purpose": purpose,
            "limitPrice": None,
            "timeInForce": "gtc" if data["stopPrice"] else "day",
            "referencePrice": waiting.reference_price if waiting else data.get("price"),
            "brokerId": data.get("brokerId") or (order and order.broker_id),
            "watchUntil": at + _WATCHED_FOR[data["action"]] if data["status"] == "cancelled" else None,
        }
    )
