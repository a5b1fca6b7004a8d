"""ShadowAlpha's MCP server on loopback, with invented rows."""

import json

from tests.support.fake_mcp import FakeMcp, tool_error, tool_text

TOKEN = "invented-shadowalpha-token"


def idea(symbol="ACME", **changes):
    return {
        "symbol": symbol, "sector": "Energy", "opp": 80, "buzz": 3.5, "spike_ratio": 4, "day_pct": 1.5,
        "bullish_count": 9, "bearish_count": 2, "avg_confidence": 0.7, "avg_analyst_rating": 58,
        "recent_3d_sources": 6, "buy_zone_active": True, "is_new_entrant": False,
    } | changes  # fmt: skip


def prediction(number, symbol="ACME", **changes):
    return {
        "id": number, "source_id": "post-1", "channel_handle": "steady", "symbol": symbol, "direction": "bullish",
        "post_timestamp": "2026-03-02 14:58:00+00:00", "target_price": 60, "entry_price": 50, "confidence": 0.7,
        "specificity_tier": 2,
    } | changes  # fmt: skip


def trade(number, symbol="ACME", **changes):
    return {
        "id": number, "symbol": symbol, "direction": "bullish", "entry_price": 50, "quantity": 12, "status": "open",
        "entry_date": "2026-03-02T14:59:00+00:00", "option_type": None,
    } | changes  # fmt: skip


class FakeShadowAlpha(FakeMcp):
    """`faults` replaces a tool's result, or is raised. Replies are text only, so a float NaN goes out bare."""

    def __init__(self):
        super().__init__()
        self.ideas, self.predictions, self.trades, self.candles = [], [], [], []
        self.bars = {}  # by symbol, in place of `candles`
        self.prices = {"ACME": 50, "BOLT": 20}
        self.faults = {}

    def is_authorized(self, request):
        return request.headers.get("Authorization") == f"Bearer {TOKEN}"

    def calls(self, tool):
        return [arguments for name, arguments in self.tool_calls if name == tool]

    def call_tool(self, name, arguments):
        if isinstance(fault := self.faults.get(name), Exception):
            raise fault
        payload = getattr(self, name)(**arguments)
        return fault or (tool_text(json.dumps(payload)) if payload else tool_error("not found"))

    def get_stock_ideas(self, limit=None):
        return {"ideas": self.ideas[:limit]}

    def search_predictions(self, date_from, sort_by, limit):
        return {"predictions": self.predictions[:limit]}

    def get_analyst(self, handle):
        return {"analyst": {"channel_handle": handle, "rating_score": 61, "blended_win_rate": 64}}

    def _latest(self):
        return max((each["id"] for each in self.trades), default=0)

    def list_portfolios(self):
        record = {"total_return_pct": 12, "win_rate_pct": 60}
        return {"portfolios": [{"id": 7, "name": "Example", "latest_trade_id": self._latest(), "performance": record}]}

    def get_portfolio_signals(self, portfolio, after_id, limit, exited_after=""):
        exits = [each for each in self.trades if each.get("exit_date", "") > exited_after]
        return portfolio in ("7", "Example") and {
            "portfolio": {"id": 7, "name": "Example"},
            "new_entries": [each for each in self.trades if each["id"] > after_id][:limit],
            "new_exits": exits[:limit],
            "cursors": {
                "last_id": self._latest(),
                "last_exit_date": max((e["exit_date"] for e in exits), default=None),
            },
        }

    def get_conviction(self, symbol):
        figures = {"consensus_count": 11, "avg_shadow_score": 52, "avg_confidence": 0.6, "buy_zone_active": False}
        return {"symbol": symbol, "analyzed": True, "bull_case": [{}, {}, {}], "bear_case": [{}], **figures}

    def get_symbol_predictions(self, symbol, days_back, limit):
        rows = [("bullish", 0.8, 3), ("bullish", None, float("nan")), ("bearish", 0.6, -1)]
        keys = ("direction", "confidence", "pnl_pct")
        return {"symbol": symbol, "predictions": [dict(zip(keys, row, strict=True)) for row in rows]}

    def get_price(self, symbol, days=None):
        price = self.prices.get(symbol)
        if bars := self.bars.get(symbol):
            candles = [
                {"date": str(bar.day)} | {key: float(getattr(bar, key)) for key in bar._fields[1:]}
                for bar in bars
                if (bars[-1].day - bar.day).days < (days or 1)
            ]
            return {"symbol": symbol, "known": True, "current_price": price, "daily_candles": candles}
        return {"symbol": symbol, "known": price is not None, "current_price": price, "daily_candles": self.candles}
