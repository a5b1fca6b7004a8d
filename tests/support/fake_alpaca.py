"""Alpaca's trading and market data hosts on one loopback port, backed by an Exchange."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from cortex_cli.domain.calendar import NEW_YORK
from tests.support.exchange import Refusal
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
}
FAULTS_AFTER = {"error_after": SERVER_ERROR, "drop_after": Raw(), "garbage_after": Response(200, b'{"id": "')}


def stamp(moment):
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"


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
        self.snapshot_extras = {}  # by symbol
        self.invalid_symbols = set()  # Each fails any data request that names it.
        self.canned = {}  # (method, path): the response to give instead
        self.bars = {}

    @property
    def profile(self):
        return {"liveBroker": "alpaca", "alpaca": {"url": self.url, "dataUrl": self.url}}

    def respond(self, request):
        if (request.headers.get("APCA-API-KEY-ID"), request.headers.get("APCA-API-SECRET-KEY")) != (KEY_ID, SECRET):
            return UNAUTHORIZED
        if canned := self.canned.get((request.method, request.path)):
            return canned
        path = "/v2/orders/ID" if request.path.startswith("/v2/orders/") else request.path
        operation, handle = {
            ("GET", "/v2/account"): ("account", self._account),
            ("GET", "/v2/positions"): ("positions", self._positions),
            ("GET", "/v2/orders"): ("orders", self._orders),
            ("GET", "/v2/orders/ID"): ("orders", self._one_order),
            ("GET", "/v2/orders:by_client_order_id"): ("orders", self._one_order),
            ("POST", "/v2/orders"): ("place", self._place),
            ("DELETE", "/v2/orders/ID"): ("cancel", self._cancel),
            ("GET", "/v2/stocks/snapshots"): ("quotes", self._snapshots),
            ("GET", "/v2/stocks/bars"): ("bars", self._bars),
            ("GET", "/v1/corporate-actions"): ("splits", self._splits),
        }[request.method, path]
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
            "trading_blocked": False,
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
                "current_price": amount(self.exchange.prices.get(symbol)),
            }
            | self.position_extras.get(symbol, {})
            for symbol, shown in self.exchange.positions().items()
        ]
        return Response(200, rows)

    def _order(self, order):
        statuses = {"open": "partially_filled" if order.filled else "new", "cancelled": "canceled"}
        return {
            "id": order.id,
            "client_order_id": order.client_id,
            "symbol": order.symbol,
            "side": order.side,
            "type": "stop" if order.stop_price else "limit" if order.limit_price else "market",
            "time_in_force": "gtc" if order.stop_price else "day",
            "stop_price": amount(order.stop_price),
            "status": statuses.get(order.status, order.status),
            "qty": amount(order.shares),
            "filled_qty": amount(order.filled),
            "filled_avg_price": amount(order.average_price),
            "submitted_at": stamp(order.created_at),
            "replaced_by": None,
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
        orders = [order for order in orders if status in ("all", "open" if order.status == "open" else "closed")]
        return Response(200, [self._order(order) for order in orders[:limit]])

    def _one_order(self, request):
        wanted = request.query.get("client_order_id") or request.path.rpartition("/")[2]
        found = [order for order in self.exchange.listed() if wanted in (order.id, order.client_id)]
        return Response(200, self._order(found[0])) if found else NOT_FOUND

    def _place(self, request):
        body = request.json
        shares, stop = Decimal(body["qty"]), Decimal(body["stop_price"]) if body["type"] == "stop" else None
        if shares <= 0 or shares.as_tuple().exponent < -9 or len(body["client_order_id"]) > 128:
            return error(422, 40010001, "invalid order")
        if shares % 1 and body["time_in_force"] != "day":
            return error(422, 42210000, "fractional orders must be DAY orders")
        limit = Decimal(body["limit_price"]) if body["type"] == "limit" else None
        if (price := stop or limit) and price % Decimal("0.01" if price >= 1 else "0.0001"):
            return error(422, 42210000, "sub-penny increment does not fulfill minimum pricing criteria")
        order = self.exchange.place(body["client_order_id"], body["symbol"], body["side"], shares, stop, limit)
        # The reply comes before any fill or rejection, so a client has to poll.
        accepted = {"status": "pending_new", "filled_qty": "0", "filled_avg_price": None}
        return Response(200, self._order(order) | accepted)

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
                price = self.exchange.prices[symbol] and float(self.exchange.prices[symbol])
                found[symbol] = {
                    "latestTrade": {"t": now, "p": price, "s": 100},
                    "latestQuote": {"t": now, "bp": price or 0, "ap": price or 0},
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

    def _splits(self, request):
        query = request.query
        start, end = date.fromisoformat(query["start"]), date.fromisoformat(query["end"])
        rows = [
            (
                "forward_splits" if new > old else "reverse_splits",
                {"symbol": symbol, "new_rate": float(new), "old_rate": float(old)}
                | dict.fromkeys(("ex_date", "process_date"), str(day)),
            )
            for symbol, day, new, old in self.exchange.splits
            if symbol in query["symbols"].split(",") and start <= date.fromisoformat(str(day)) <= end
        ]
        return _page(request, "corporate_actions", rows)


def _page(request, key, rows):
    start = int(request.query.get("page_token", 0))
    end, groups = start + DATA_PAGE_ROWS, {}
    for name, row in rows[start:end]:
        groups.setdefault(name, []).append(row)
    return Response(200, {key: groups, "next_page_token": str(end) if end < len(rows) else None})
