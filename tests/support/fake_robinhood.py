"""Robinhood's agentic MCP server on loopback, backed by an Exchange."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

from cortex_cli.domain.calendar import trading_date
from tests.support.exchange import Refusal, exact
from tests.support.fake_mcp import Drop, FakeMcp, Reply, tool_error, tool_result, tool_text
from tests.support.fake_oauth import FakeOAuth
from tests.support.faults import Call, Interrupted
from tests.support.loopback import Raw, Response

ACCOUNT = "900011112222"
OTHER_ACCOUNT = "500033334444"
TOKEN = "rh-bearer-s3cr3t"
REQUEST_LIFE = timedelta(minutes=30)

_TERMS = "account_number symbol side type quantity dollar_amount limit_price stop_price time_in_force market_hours"
TOOLS = {  # name: (the Exchange's operation, the arguments that it takes)
    "get_accounts": ("account", ""),
    "get_portfolio": ("account", "account_number"),
    "get_equity_positions": ("positions", "account_number cursor"),
    "get_equity_orders": ("orders", "account_number order_id state symbol created_at_gte cursor"),
    "get_trade_approval_setting": ("approvals", "account_number"),
    "get_trade_approvals": ("requests", "account_number approval_ids asset_class cursor"),
    "decline_trade_approval": ("cancel", "account_number approval_id"),
    "get_equity_tradability": ("assets", "account_number symbols"),
    "get_equity_quotes": ("quotes", "symbols"),
    "get_equity_historicals": ("bars", "symbols start_time end_time interval bounds adjustment_type"),
    "get_equity_fundamentals": ("bars", "symbols"),
    "get_earnings_calendar": ("bars", "start_date days filter"),
    "review_equity_order": ("review", _TERMS),
    "place_equity_order": ("place", f"{_TERMS} ref_id"),
    "cancel_equity_order": ("cancel", "account_number order_id"),
}
REFUSALS = {
    "duplicate": (409, "Reference ID must be unique."),
    "shares": (400, "Not enough shares to sell."),
    "cash": (400, "Not enough buying power."),
    "wash": (400, "Possible wash trade: an order on the other side is open."),
    "blocked": (403, "This account cannot trade."),
    "untradable": (400, "This stock is not tradable."),
    "fraction": (400, "This stock cannot be traded in fractions."),
    "day": (400, "Only day orders are allowed for this stock."),
    "stop": (400, "The stop price must be below the current price."),
    "ended": (403, "Order cannot be cancelled at this time."),
}


class ApiError(Exception):
    """A status and a body, which reach the client inside the text of a tool error."""


def figure(value):
    return None if value is None else f"{Decimal(value):.6f}"


def stamp(moment):
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


class FakeRobinhood(FakeMcp):
    path = "/mcp/trading"
    name = "robinhood-trading"

    def __init__(self, exchange):
        super().__init__()
        self.exchange = exchange
        self.oauth = FakeOAuth(self.origin, self.path)
        self.profile = {"liveBroker": "robinhood", "robinhood": {"url": self.url}}
        self.env = {"ROBINHOOD_MCP_TOKEN": TOKEN}
        self.account_extras = {}
        self.bars = {}
        self.sectors = {}
        self.earnings = []  # (symbol, ISO day)
        self.accounts = {OTHER_ACCOUNT: False, ACCOUNT: True}  # number: whether it is agentic
        self.page_size = 20
        self.error_form = "http"  # or tool: how a 500 or a rate limit arrives
        self.review_alert = None
        self.needs_approval = False
        self.approvals = {}  # id: the arguments of an order that is not answered
        self.asked_at, self.answers = {}, {}  # by id
        self.unknown_fails_batch = False
        self.edits = {}  # tool: a function that changes its `data` in place

    def __exit__(self, *details):
        self.exchange.heal()
        super().__exit__(*details)

    def respond(self, request):
        response = super().respond(request)
        if isinstance(response, Raw):
            return response
        return Response(response.status, response.body, self.exchange.date_header() | response.headers)

    def is_authorized(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ") in {TOKEN, *self.oauth.access_tokens}

    def other_route(self, request):
        return self.oauth.handle(request)

    def call_tool(self, name, arguments):
        if name not in TOOLS or set(arguments) - set(TOOLS[name][1].split()):
            return tool_error("unknown tool or argument", rh_error_category="invalid_request")
        try:
            return self.exchange.admit(self._call(name, arguments), lambda: self._call_admitted(name, arguments))
        except Interrupted as fault:
            if fault.status is None:
                raise Drop from None
            detail = json.dumps({"detail": fault.message})
            return tool_error("RATE_LIMITED" if fault.status == 429 else f"API error {fault.status}: {detail}")

    def _call(self, name, arguments):
        operation = "accounts" if name == "get_accounts" else TOOLS[name][0]
        if "order_id" in arguments:
            return Call.about(operation, self.exchange.find(arguments["order_id"]))
        symbols = [arguments["symbol"]] if "symbol" in arguments else arguments.get("symbols", ())
        kind = arguments.get("type", "").removesuffix("_market") or None
        return Call(operation, tuple(symbols), arguments.get("side"), kind)

    def _call_admitted(self, name, arguments):
        with self.exchange.lock:
            fault = self.exchange.fault(TOOLS[name][0])
            result = None if fault in ("error", "throttle", "unauthorized") else self._run(name, arguments)
        if fault == "unauthorized":
            raise Reply(401, {"error": "invalid_token"})
        if fault == "drop_after":
            raise Drop
        if fault == "garbage_after":
            return tool_text("<html>OK</html>")
        if fault and self.error_form == "http":
            raise Reply(429, b"", {"Retry-After": "0"}) if fault == "throttle" else Reply(500)
        if fault:
            return tool_error("RATE_LIMITED: slow down" if fault == "throttle" else "API error 500: Server Error")
        return result

    def _run(self, name, arguments):
        try:
            if "account_number" in TOOLS[name][1] and not self.accounts.get(arguments.get("account_number")):
                text = "FORBIDDEN: agent not authorized to access this account"
                return tool_error(text, rh_error_category="unauthorized")
            data = getattr(self, name)(arguments)
        except (ApiError, Refusal) as error:
            status, body = REFUSALS[error.args[0]] if isinstance(error, Refusal) else error.args
            body = json.dumps({"detail": body} if isinstance(body, str) else body, separators=(",", ":"))
            return tool_error(f"API error {status}: {body}", rh_error_category="invalid_request")
        self.edits.get(name, lambda data: None)(data)
        return tool_result({"data": data, "guide": "Show this to the user."})

    def _with_extras(self, row):
        return {key: value for key, value in (row | self.account_extras).items() if value is not None}

    def _page(self, key, rows, arguments):
        start = int(arguments.get("cursor", "at-0").removeprefix("at-"))
        end = start + self.page_size
        return {key: rows[start:end] or None, **({"next": f"at-{end}"} if end < len(rows) else {})}

    def get_accounts(self, arguments):
        common = {"type": "cash", "state": "active", "deactivated": self.exchange.blocked, "nickname": "Agentic"}
        rows = [
            {"account_number": number, "agentic_allowed": agentic, "is_default": not agentic, **common}
            for number, agentic in self.accounts.items()
        ]
        return {"accounts": [self._with_extras(row) for row in rows]}

    def get_portfolio(self, arguments):
        cash, prices = self.exchange.cash, self.exchange.prices
        stock = sum(held.shares * (prices.get(symbol) or 0) for symbol, held in self.exchange.positions().items())
        power = {"buying_power": figure(cash * 2), "unleveraged_buying_power": figure(cash), "display_currency": "USD"}
        totals = {"total_value": figure(cash + stock), "equity_value": figure(stock), "cash": figure(cash)}
        return self._with_extras({**totals, "pending_deposits": "0", "currency": "USD", "buying_power": power})

    def get_trade_approval_setting(self, arguments):
        return {"setting": {"human_must_approve_trades": self.needs_approval}}

    def get_equity_positions(self, arguments):
        rows = [
            {
                "symbol": symbol,
                "quantity": figure(held.shares),
                "shares_available_for_sells": figure(held.free),
                "shares_held_for_sells": figure(held.shares - held.free),
                "type": "long" if held.shares > 0 else "short",
                **({} if held.cost is None else {"average_buy_price": figure(held.cost)}),
            }
            for symbol, held in self.exchange.positions().items()
        ]
        return self._page("positions", rows, arguments)

    def get_equity_tradability(self, arguments):
        symbols, exchange = arguments["symbols"], self.exchange
        if len(symbols) > 10:
            raise ApiError(400, "At most 10 symbols.")
        rows = [
            {
                "symbol": symbol,
                "state": "active",
                "tradeable": symbol not in exchange.untradable,
                "fractional_tradability": "untradable" if symbol in exchange.whole_only else "tradable",
                "account_type_tradabilities": [{"account_type": "cash", "account_type_tradability": allowed}],
            }
            for symbol in symbols
            if symbol in exchange.prices
            for allowed in ["position_closing_only" if symbol in exchange.closing_only else "tradable"]
        ]
        return {"results": rows or None, "not_found": [symbol for symbol in symbols if symbol not in exchange.prices]}

    def get_equity_quotes(self, arguments):
        missing = [symbol for symbol in arguments["symbols"] if symbol not in self.exchange.prices]
        if missing and (self.unknown_fails_batch or missing == arguments["symbols"]):
            raise ApiError(404, {"missing_instruments": missing})
        return {"results": [{"quote": self._quote(each)} for each in arguments["symbols"] if each not in missing][::-1]}

    def _quote(self, symbol):
        exchange = self.exchange
        (last, traded_at, bid, ask), close = exchange.market(symbol), exact(exchange.closes.get(symbol))
        return {
            "symbol": symbol,
            "last_trade_price": figure(last),
            "venue_last_trade_time": stamp(traded_at).replace("Z", "000Z"),
            "last_non_reg_trade_price": None,
            "venue_last_non_reg_trade_time": None,
            "bid_price": figure(bid or 0),
            "ask_price": figure(ask or 0),
            **dict.fromkeys(("venue_bid_time", "venue_ask_time"), stamp(exchange.clock()).replace("Z", "000Z")),
            "previous_close": figure(close),
            "adjusted_previous_close": figure(exact(exchange.adjusted_closes.get(symbol, close))),
            "previous_close_date": str(trading_date(exchange.clock()) - timedelta(days=1)),
            "has_traded": True,
            "state": "active",
        }

    def get_equity_historicals(self, arguments):
        symbols, start, end = arguments["symbols"], arguments["start_time"][:10], arguments.get("end_time", "9")[:10]
        if len(symbols) > 10 or arguments.get("interval") != "day":
            raise ApiError(400, "At most 10 symbols, by day.")
        results = [
            {"symbol": symbol, "bars": [self._bar(bar) for bar in self.bars[symbol] if start <= str(bar.day) <= end]}
            for symbol in symbols
            if symbol in self.bars
        ]
        return {"results": results or None, "not_found": [symbol for symbol in symbols if symbol not in self.bars]}

    def get_equity_fundamentals(self, arguments):
        if len(symbols := arguments["symbols"]) > 10:
            raise ApiError(400, "At most 10 symbols.")
        return {"results": [{"symbol": each, "sector": self.sectors.get(each)} for each in symbols]}

    def get_earnings_calendar(self, arguments):
        if abs(arguments["days"]) > 31:
            raise ApiError(400, "At most 31 days.")
        start = arguments["start_date"]
        end = (datetime.fromisoformat(start) + timedelta(days=arguments["days"])).date().isoformat()
        rows = [{"symbol": symbol, "report": {"date": day}} for symbol, day in self.earnings if start <= day < end]
        return {"results": rows or None}

    def _bar(self, bar):
        prices = {f"{name}_price": figure(getattr(bar, name)) for name in ("open", "high", "low", "close")}
        return {"begins_at": f"{bar.day}T00:00:00Z", **prices, "volume": bar.volume}

    def get_equity_orders(self, arguments):
        since = datetime.fromisoformat(arguments.get("created_at_gte", "2000-01-01T00:00:00Z"))
        rows = [
            self._order(order)
            for order in reversed(self.exchange.listed())
            if order.created_at >= since
            and arguments.get("order_id", order.id) == order.id
            and arguments.get("symbol", order.symbol) == order.symbol
        ]
        rows = [row for row in rows if arguments.get("state", row["state"]) == row["state"]]
        return self._page("orders", rows, arguments)

    def _order(self, order):
        ended = "partially_filled_rest_cancelled" if order.filled else "cancelled"
        states = {"open": "partially_filled" if order.filled else "confirmed"}
        states |= dict.fromkeys(("cancelled", "expired", "replaced"), ended)
        return {
            "id": order.id,
            "ref_id": order.client_id,
            "symbol": order.symbol,
            "side": order.side,
            "type": "limit" if order.limit_price else "market",
            "price": figure(order.limit_price),
            "time_in_force": "gtc" if order.time_in_force == "gtc" else "gfd",
            "placed_agent": "user" if order.by_hand or order.was_approved else "agentic",
            "agent_initiated": not order.by_hand,
            "executions": [{"timestamp": stamp(order.filled_at)}] if order.filled_at else [],
            "trigger": "stop" if order.stop_price else "immediate",
            "state": states.get(order.status, order.status),
            "quantity": figure(order.shares),
            "cumulative_quantity": figure(order.filled),
            "stop_price": figure(order.stop_price),
            "average_price": figure(order.average_price),
            "fees": "0.000000",
            "created_at": stamp(order.created_at),
        }

    def review_equity_order(self, arguments):
        symbol, shares, alert = arguments["symbol"], Decimal(arguments["quantity"]), self.review_alert
        if arguments["side"] == "sell" and shares > self.exchange.free(symbol):
            alert = "EQUITY_MAX_SELL_SHARES_EXCEEDED"
        if arguments["side"] == "buy" and shares * (self.exchange.prices.get(symbol) or 0) > self.exchange.cash:
            alert = "EQUITY_NOT_ENOUGH_BP"
        return {"symbol": symbol, "order_checks": {"alertType": alert} if alert else {}, "quote_data": None}

    def place_equity_order(self, arguments):
        shares, stop = Decimal(arguments["quantity"]), Decimal(arguments.get("stop_price", 0))
        if (arguments["type"] == "stop_market") != bool(stop) or (stop > 1 and stop != round(stop, 2)):
            raise ApiError(400, "Invalid stop price.")
        if shares % 1 and (stop or arguments.get("time_in_force") == "gtc"):
            raise ApiError(400, {"non_field_errors": ["Invalid trigger for fractional order."]})
        if shares % 1 and arguments["type"] == "limit":
            raise ApiError(400, "Limit order quantity cannot include fractional shares.")
        if self.needs_approval:
            approval_id = str(uuid4())
            self.approvals[approval_id], self.asked_at[approval_id] = arguments, self.exchange.clock()
            return {"approval": self._approval(approval_id)}
        unfilled = {"state": "unconfirmed", "cumulative_quantity": "0.000000", "average_price": None, "executions": []}
        return {"order": self._order(self._place(arguments)) | unfilled}

    def _place(self, arguments):
        ref_id, symbol, side = arguments["ref_id"], arguments["symbol"], arguments["side"]
        shares, stop = Decimal(arguments["quantity"]), Decimal(arguments.get("stop_price", 0)) or None
        is_new = all(order.client_id != ref_id for order in self.exchange.orders)
        if is_new and side == "sell" and shares > self.exchange.free(symbol):
            raise Refusal("shares")  # Robinhood has no short sales.
        limit = Decimal(arguments["limit_price"]) if arguments["type"] == "limit" else None
        lasts = "gtc" if arguments.get("time_in_force") == "gtc" else "day"
        return self.exchange.place(ref_id, symbol, side, shares, stop, limit, lasts)

    def approve(self, approval_id):
        """The customer approves in the app. The order's ref_id is the approval's id."""
        order = self._place(self.approvals.pop(approval_id) | {"ref_id": approval_id})
        order.was_approved, self.answers[approval_id] = True, "APPROVED"
        return order

    def decline(self, approval_id):
        del self.approvals[approval_id]
        self.answers[approval_id] = "DECLINED"

    def pending(self):
        return [key for key in self.approvals if self.exchange.clock() <= self.asked_at[key] + REQUEST_LIFE]

    def _approval(self, key):
        state = self.answers.get(key) or ("PENDING" if key in self.pending() else "EXPIRED")
        times = {"created_at": stamp(self.asked_at[key]), "expires_at": stamp(self.asked_at[key] + REQUEST_LIFE)}
        row = {"approval_id": key, "state": f"APPROVAL_STATE_{state}", "is_edited": False, **times}
        if asked := self.approvals.get(key):
            prices = {name: {"amount": asked[name]} for name in ("limit_price", "stop_price") if name in asked}
            terms = {name: asked[name] for name in ("symbol", "side", "quantity", "time_in_force")}
            row["proposed_order"] = {"order_type": asked["type"], **terms, **prices}
        return row

    def get_trade_approvals(self, arguments):
        keys = [key for key in arguments.get("approval_ids") or self.pending() if key in self.asked_at]
        return self._page("approvals", [self._approval(key) for key in keys], arguments)

    def decline_trade_approval(self, arguments):
        if arguments["approval_id"] not in self.pending():
            raise ApiError(400, "The approval is not pending.")
        self.decline(arguments["approval_id"])
        return {"result": self._approval(arguments["approval_id"])}

    def cancel_equity_order(self, arguments):
        if all(order.id != arguments["order_id"] for order in self.exchange.orders):
            raise ApiError(404, "Not found.")
        self.exchange.cancel(arguments["order_id"])
        return {"accepted": True}
