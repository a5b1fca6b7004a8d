"""Alpaca's trading and market data hosts on one loopback port, backed by an Exchange."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from cortex_cli.domain.calendar import NEW_YORK
from tests.support.exchange import Refusal, exact
from tests.support.faults import Call, Interrupted
from tests.support.loopback import Loopback, Raw, Response

KEY_ID, SECRET = "PKINVENTEDKEYID00001", "invented-alpaca-secret-0123456789"
ACCOUNT_ID, ACCOUNT_NUMBER = "5f0c1a52-7d1e-4c3b-9a64-0b8e2d6f4a17", "PA3TEST90417"
DATA_PAGE_ROWS = 7


def error(status, code, message, **headers):
    return Response(status, {"code": code, "message": message}, headers)


NOT_FOUND = error(404, 40410000, "order not found")
SERVER_ERROR = error(500, 50010000, "internal server error occurred")
UNAUTHORIZED = Response(401, {"message": "unauthorized."})
REFUSALS = {
    "duplicate": error(422, 40010001, "client_order_id must be unique"),
    "shares": error(403, 40310000, "insufficient qty available for order"),
    "cash": error(403, 40310000, "insufficient buying power"),
    "wash": error(403, 40310000, "potential wash trade detected. use complex orders"),
    "ended": error(422, 42210000, "order is not cancelable"),
    "pending": error(422, 42210000, "order is in pending_replace status"),
    "intent": error(422, 42210000, "position intent mismatch, inferred: sell_to_open"),
    "blocked": error(403, 40310000, "account is not authorized to trade"),
    "untradable": error(422, 42210000, "asset is not tradable"),
    "fraction": error(403, 40310000, "asset is not fractionable"),
    "day": error(422, 42210000, "only day orders are allowed for hard-to-borrow asset"),
    "stop": error(422, 42210000, "stop price must be less than current price"),
}
FAULTS_AFTER = {"error_after": SERVER_ERROR, "drop_after": Raw(), "garbage_after": Response(200, b'{"id": "')}


def stamp(moment):
    return moment and f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"


def amount(value):
    return None if value is None else f"{Decimal(value):f}"


class FakeAlpaca(Loopback):
    """The `*_extras` are merged into replies. In `account_extras` alone, None removes the key."""

    def __init__(self, exchange):
        super().__init__()
        self.exchange = exchange
        self.env = {"APCA_API_KEY_ID": KEY_ID, "APCA_API_SECRET_KEY": SECRET}
        self.account_extras = {}
        self.position_extras = {}  # by symbol
        self.order_extras = {}  # by client id
        self.asset_extras = {}  # by symbol
        self.snapshot_extras = {}  # by symbol
        self.invalid_symbols = set()  # Each fails any data request that names it.
        self.canned = {}  # (method, path): the response to give instead
        self.bars = {}

    @property
    def profile(self):
        return {"liveBroker": "alpaca", "alpaca": {"url": self.url, "dataUrl": self.url}}

    def __exit__(self, *details):
        self.exchange.heal()
        super().__exit__(*details)

    def respond(self, request):
        response, exchange = self._route(request), self.exchange
        if isinstance(response, Raw):
            return response
        headers = exchange.date_header()
        if exchange.rate_limit and exchange.window_end and not request.path.startswith(("/v2/stocks", "/v1")):
            headers["X-RateLimit-Remaining"] = str(max(0, exchange.rate_limit - exchange.requests_used))
            headers["X-RateLimit-Reset"] = str(int(exchange.window_end.timestamp()))
        return Response(response.status, response.body, headers | response.headers)

    def _route(self, request):
        if (request.headers.get("APCA-API-KEY-ID"), request.headers.get("APCA-API-SECRET-KEY")) != (KEY_ID, SECRET):
            return UNAUTHORIZED
        if canned := self.canned.get((request.method, request.path)):
            return canned
        parent = request.path.rpartition("/")[0]
        path = f"{parent}/ID" if parent in ("/v2/orders", "/v2/assets", "/v2/positions") else request.path
        operation, handle = {
            ("GET", "/v2/account"): ("account", self._account),
            ("GET", "/v2/positions"): ("positions", self._positions),
            ("GET", "/v2/positions/ID"): ("position", self._position),
            ("GET", "/v2/orders"): ("orders", self._orders),
            ("GET", "/v2/orders/ID"): ("orders", self._one_order),
            ("GET", "/v2/orders:by_client_order_id"): ("orders", self._one_order),
            ("POST", "/v2/orders"): ("place", self._place),
            ("PATCH", "/v2/orders/ID"): ("replace", self._replace),
            ("GET", "/v2/assets/ID"): ("assets", self._asset),
            ("DELETE", "/v2/orders/ID"): ("cancel", self._cancel),
            ("GET", "/v2/stocks/snapshots"): ("quotes", self._snapshots),
            ("GET", "/v2/stocks/bars"): ("bars", self._bars),
            ("GET", "/v1/corporate-actions"): ("splits", self._actions),
        }[request.method, path]
        try:
            return self.exchange.admit(self._call(operation, request), lambda: self._answer(operation, handle, request))
        except Interrupted as fault:
            return error(fault.status, fault.status * 100_000 + 10_000, fault.message) if fault.status else Raw()

    def _call(self, operation, request):
        name = request.query.get("client_order_id") or request.path.rpartition("/")[2]
        if operation == "place":
            return Call(operation, (request.json["symbol"],), request.json["side"], request.json["type"])
        if symbols := name if operation == "assets" else request.query.get("symbols"):
            return Call(operation, tuple(symbols.split(",")))
        return Call.about(
            operation, next((each for each in self.exchange.orders if name in (each.id, each.client_id)), None)
        )

    def _answer(self, operation, handle, request):
        with self.exchange.lock:
            fault = self.exchange.fault(operation)
            if fault == "throttle":
                reset = str(int(self.exchange.clock().timestamp()) + 1)
                return error(429, 42910000, "rate limit exceeded", **{"X-RateLimit-Reset": reset})
            if fault in ("error", "unauthorized"):
                return SERVER_ERROR if fault == "error" else UNAUTHORIZED
            if invalid := self.invalid_symbols.intersection(request.query.get("symbols", "").split(",")):
                return Response(400, {"message": f"invalid symbol: {min(invalid)}"})
            try:
                response = handle(request)
            except Refusal as refusal:
                response = REFUSALS[refusal.args[0]]
            return FAULTS_AFTER[fault] if fault else response

    def _account(self, request):
        cash = self.exchange.cash
        row = {
            "id": ACCOUNT_ID,
            "account_number": ACCOUNT_NUMBER,
            "status": "ACTIVE",
            "cash": amount(cash),
            "buying_power": amount(cash * 4),
            "non_marginable_buying_power": amount(cash),
            "multiplier": "4",
            "trading_blocked": self.exchange.blocked,
        }
        return Response(200, {key: value for key, value in (row | self.account_extras).items() if value is not None})

    def _positions(self, request):
        rows = [
            {
                "symbol": symbol,
                "asset_class": "us_equity",
                "side": "long" if shown.shares > 0 else "short",
                "qty": amount(shown.shares),
                "qty_available": amount(shown.free),
                "avg_entry_price": amount(shown.cost),
                "cost_basis": amount(shown.cost and shown.cost * shown.shares),
                "current_price": amount(exact(self.exchange.marks.get(symbol, self.exchange.prices.get(symbol)))),
            }
            | self.position_extras.get(symbol, {})
            for symbol, shown in self.exchange.positions().items()
        ]
        return Response(200, rows)

    def _position(self, request):
        rows = [row for row in self._positions(request).body if row["symbol"] == request.path.rpartition("/")[2]]
        return Response(200, rows[0]) if rows else error(404, 40410000, "position does not exist")

    def _asset(self, request):
        symbol, exchange = request.path.rpartition("/")[2], self.exchange
        if symbol not in exchange.prices:
            return error(404, 40410000, f"asset not found for {symbol}")
        row = {
            "symbol": symbol,
            "class": "us_equity",
            "status": "active",
            "tradable": symbol not in exchange.untradable | exchange.closing_only,
            "fractionable": symbol not in exchange.whole_only,
        }
        return Response(200, row | self.asset_extras.get(symbol, {}))

    def _order(self, order):
        working = "pending_replace" if order.replaced_by else "partially_filled" if order.filled else "new"
        statuses = {"open": working, "pending": "pending_new", "cancelled": "canceled"}
        return {
            "id": order.id,
            "client_order_id": order.client_id,
            "symbol": order.symbol,
            "side": order.side,
            "asset_class": "us_equity",
            "type": order.type,
            "order_class": order.order_class,
            "time_in_force": order.time_in_force,
            "limit_price": amount(order.limit_price),
            "stop_price": amount(order.stop_price),
            "status": statuses.get(order.status, order.status),
            "qty": amount(order.shares),
            "filled_qty": amount(order.filled),
            "filled_avg_price": amount(order.average_price),
            "submitted_at": stamp(order.created_at),
            "created_at": stamp(order.created_at),
            "filled_at": stamp(order.filled_at),
            "replaced_by": order.replaced_by if order.status == "replaced" else None,
        } | self.order_extras.get(order.client_id, {})

    def _orders(self, request):
        query, orders = request.query, self.exchange.listed()[::-1]
        limit, status = int(query.get("limit", 50)), query.get("status", "open")
        if limit > 500 or {"before_order_id", "after"} <= set(query):
            return error(422, 40010001, "invalid paging")
        if "before_order_id" in query:
            orders = orders[[order.id for order in orders].index(query["before_order_id"]) + 1 :]
        if "after" in query:
            orders = [order for order in orders if order.created_at > datetime.fromisoformat(query["after"])]
        if "symbols" in query:
            orders = [order for order in orders if order.symbol in query["symbols"].split(",")]
        if status != "all":
            orders = [order for order in orders if (order.status in ("open", "pending")) == (status == "open")]
        return Response(200, [self._order(order) for order in orders[:limit]])

    def _one_order(self, request):
        wanted = request.query.get("client_order_id") or request.path.rpartition("/")[2]
        found = [order for order in self.exchange.listed() if wanted in (order.id, order.client_id)]
        return Response(200, self._order(found[0])) if found else NOT_FOUND

    def _place(self, request):
        body = request.json
        if invalid := _invalid(body):
            return invalid
        prices = (Decimal(body[f"{kind}_price"]) if body["type"] == kind else None for kind in ("stop", "limit"))
        terms = (Decimal(body["qty"]), *prices, body["time_in_force"], body.get("position_intent") == "sell_to_close")
        return self._receipt(self.exchange.place(body["client_order_id"], body["symbol"], body["side"], *terms))

    def _replace(self, request):
        body, old = request.json, self.exchange.find(request.path.rpartition("/")[2])
        if old is None:
            return NOT_FOUND
        if old.shares % 1 or Decimal(body["qty"]) % 1 or {"symbol", "side", "type"} & set(body):
            return error(422, 42210000, "only the price and whole shares of an order can be changed")
        changes = map(body.get, ("client_order_id", "qty", "stop_price", "limit_price", "time_in_force"))
        return _invalid(body) or self._receipt(self.exchange.replace(old.id, *changes))

    def _receipt(self, order):
        # The reply comes before any fill or rejection, so a client has to poll.
        accepted = {"status": "pending_new", "filled_qty": "0", "filled_avg_price": None}
        return Response(200, self._order(replace(order, filled_at=None)) | accepted)

    def _cancel(self, request):
        order_id = request.path.rpartition("/")[2]
        if not any(order.id == order_id for order in self.exchange.orders):
            return NOT_FOUND
        self.exchange.cancel(order_id)
        return Response(204)

    def _snapshots(self, request):
        now, found = stamp(self.exchange.clock()), {}
        for symbol in request.query["symbols"].split(","):
            if symbol in self.exchange.prices:
                last, traded_at, bid, ask = self.exchange.market(symbol)
                found[symbol] = {
                    "latestTrade": {"t": stamp(traded_at), "p": last and float(last), "s": 100},
                    "latestQuote": {"t": now, "bp": float(bid or 0), "ap": float(ask or 0)},
                } | self.snapshot_extras.get(symbol, {})
        return Response(200, found)

    def _bars(self, request):
        query = request.query
        start, end = datetime.fromisoformat(query["start"]), datetime.fromisoformat(query["end"])
        if query.get("feed", "sip") == "sip" and end > self.exchange.clock() - timedelta(minutes=15):
            return Response(403, {"message": "subscription does not permit querying recent SIP data"})
        rows = [
            (symbol, {"t": stamp(at), "v": bar.volume} | dict(zip("ohlc", map(float, bar[1:5]), strict=True)))
            for symbol in sorted(query["symbols"].split(","))
            for bar in self.bars.get(symbol, ())
            if start <= (at := datetime.combine(bar.day, time(), NEW_YORK)) <= end
        ]
        return _page(request, "bars", rows)

    def _actions(self, request):
        query = request.query
        splits = [
            (
                "forward_split" if new > old else "reverse_split",
                {"symbol": symbol, "new_rate": new, "old_rate": old, "ex_date": day, "process_date": day},
            )
            for symbol, day, new, old in self.exchange.splits
        ]
        rows = [
            (f"{kind}s", {name: _plain(value) for name, value in row.items()})
            for kind, row in splits + self.exchange.actions
            if any(name.endswith("symbol") and row[name] in query["symbols"].split(",") for name in row)
            and kind in query.get("types", kind).split(",")
            and query["start"] <= str(row["process_date"]) <= query["end"]
        ]
        return _page(request, "corporate_actions", rows)


def _plain(value):
    return float(value) if isinstance(value, Decimal) else str(value) if isinstance(value, date) else value


def _invalid(body):
    shares, price = Decimal(body["qty"]), exact(body.get("stop_price") or body.get("limit_price"))
    if shares <= 0 or shares.as_tuple().exponent < -9 or len(body["client_order_id"]) > 128:
        return error(422, 40010001, "invalid order")
    if shares % 1 and body["time_in_force"] != "day":
        return error(422, 42210000, "fractional orders must be DAY orders")
    if price and price % Decimal("0.01" if price >= 1 else "0.0001"):
        return error(422, 42210000, "sub-penny increment does not fulfill minimum pricing criteria")
    return None


def _page(request, key, rows):
    start = int(request.query.get("page_token", 0))
    end, groups = start + DATA_PAGE_ROWS, {}
    for name, row in rows[start:end]:
        groups.setdefault(name, []).append(row)
    return Response(200, {key: groups, "next_page_token": str(end) if end < len(rows) else None})
