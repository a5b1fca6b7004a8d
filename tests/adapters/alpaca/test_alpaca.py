import gzip
import stat
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from threading import Event

import pytest

from cortex_cli.adapters.alpaca.api import AlpacaApi
from cortex_cli.adapters.alpaca.broker import AlpacaBroker
from cortex_cli.adapters.alpaca.prices import AlpacaPrices
from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.common.net.web import BadReply, NoReply, NotSent, Web
from cortex_cli.domain.account import Holding
from cortex_cli.domain.client_ids import client_id
from cortex_cli.domain.corporate_actions import ActionKind, CorporateAction
from cortex_cli.domain.errors import LoginLost, ServiceError
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import Bar, NoQuote
from cortex_cli.domain.orders import Cause, OrderStatus
from cortex_cli.domain.times import parse_time
from cortex_cli.profile.schema import Alpaca
from tests.support.exchange import Exchange
from tests.support.fake_alpaca import ACCOUNT_NUMBER, KEY_ID, SECRET, FakeAlpaca, error
from tests.support.loopback import Loopback, Raw, Response
from tests.support.orders import an_order

NOW = parse_time("2026-03-02T10:00")
TYPED = f"{KEY_ID}\n{SECRET}\n"


@pytest.fixture
def exchange(desk):
    exchange = Exchange()
    exchange.clock = lambda: desk.now
    exchange.quote(AAPL=100, MSFT=200)
    return exchange


@pytest.fixture
def fake(exchange, desk):
    with FakeAlpaca(exchange) as fake:
        desk.profile(alpaca=fake.profile["alpaca"], quoteSource="alpaca")
        yield fake


@pytest.fixture
def api(fake, tmp_path):
    settings = Alpaca.model_validate(fake.profile["alpaca"])
    with closing(AlpacaApi(settings, Credentials(tmp_path, fake.env), SetClock(NOW))) as api:
        yield api


@pytest.fixture
def broker(api):
    return AlpacaBroker(api)


@pytest.fixture
def prices(api):
    return AlpacaPrices(api, timedelta(minutes=5))


def order(name="a", action=Action.BUY, shares=10, stop=None):
    return an_order(action, "AAPL", shares, 100, NOW, stop=stop, client_id=name)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        *[(name, "working") for name in ("accepted", "pending_cancel", "done_for_day", "held", "never_seen")],
        ("canceled", "cancelled"),
        ("expired", "cancelled"),
        ("filled", "filled"),
    ],
)
def test_every_status_carries_its_fill(broker, fake, theirs, ours):
    broker.submit([order()])
    fake.order_extras["a"] = {"status": theirs, "filled_qty": "4"}
    report = broker.lookup([order()])["a"]
    assert (report.status, report.filled_shares, report.fill_price) == (ours, 4, 100)


@pytest.mark.parametrize(
    "damage",
    [{"filled_qty": None}, {"filled_qty": "0"}, {"filled_avg_price": None}, {"status": 7}, {"client_order_id": None}],
)
def test_an_unreadable_order_is_unknown_and_hides_no_other(broker, fake, damage):
    orders = [order("a"), order("b")]
    broker.submit(orders)
    fake.order_extras["a"] = damage
    assert {name: report.status for name, report in broker.lookup(orders).items()} == {"a": "unknown", "b": "filled"}


def test_only_alpacas_own_404_means_not_listed(broker, fake):
    assert broker.lookup([order()]) == {}
    fake.canned["GET", "/v2/orders:by_client_order_id"] = Response(404, b"<html>Not Found</html>")
    assert broker.lookup([order()])["a"].status is OrderStatus.UNKNOWN


@pytest.mark.parametrize(("new_shares", "new_filled"), [(6, 3), (10, 7)])
def test_a_replaced_order_is_followed_and_cancelled(broker, fake, exchange, new_shares, new_filled):
    exchange.on_place = "rest"
    broker.submit([order()])
    successor = exchange.place("theirs", "AAPL", "buy", Decimal(new_shares))
    exchange.fill(exchange.orders[0], 4)
    exchange.fill(successor, new_filled)
    fake.order_extras["a"] = {"status": "replaced", "replaced_by": successor.id}
    report = broker.lookup([order()])["a"]
    assert (report.status, report.filled_shares, report.broker_id) == ("working", 7, successor.id)
    broker.cancel(order())
    broker.cancel(order())
    assert successor.status == "cancelled"


@pytest.fixture
def resting(broker, exchange):
    exchange.hold("AAPL", 10, 100)
    stop = order(client_id("book", "first"), Action.SELL, stop=90)
    stop.broker_id = broker.submit([stop])[0].broker_id
    return stop


def successor_of(stop, shares=10):
    successor = order(client_id("book", "second"), Action.SELL, shares, stop=95)
    successor.replaces = stop.broker_id
    return successor


def test_a_stop_is_replaced_in_one_request_and_each_keeps_its_own_fills(broker, fake, exchange, resting):
    exchange.fill(exchange.orders[0], 2)
    successor = successor_of(resting, 8)
    assert broker.submit([successor])[0].status is OrderStatus.WORKING
    assert ([request.method for request in fake.requests], exchange.covered("AAPL")) == (["POST", "PATCH"], 8)
    exchange.quote(AAPL=94)
    reports = broker.lookup([resting, successor])
    old, new = reports[resting.client_id], reports[successor.client_id]
    assert (old.status, old.cause, old.filled_shares) == ("cancelled", Cause.REPLACED, 2)
    assert (new.status, new.filled_shares) == ("filled", 8)
    assert [each.report.status for each in broker.listed(NOW)] == ["cancelled", "filled"]


def test_an_order_with_a_pending_replacement_still_works(broker, exchange, resting):
    exchange.on_replace = "pending"
    exchange.replace(resting.broker_id)
    assert broker.submit([successor_of(resting)])[0].cause is Cause.TRY_AGAIN
    with pytest.raises(ServiceError, match="pending_replace"):
        broker.cancel(resting)
    exchange.finish_replacing()
    broker.cancel(resting)
    assert exchange.open_orders() == []


def test_a_cancel_that_is_refused_without_a_cause_raises_only_if_the_order_works_on(broker, exchange, resting):
    exchange.refuse("cancel", 422, "order is not cancelable")
    with pytest.raises(ServiceError):
        broker.cancel(resting)
    exchange.quote(AAPL=80)
    broker.cancel(resting)


def test_the_last_requests_of_a_minute_are_kept_for_sales(api, broker, exchange, resting):
    exchange.rate_limit, exchange.requests_used = 200, 140
    broker.holdings()
    assert (broker.submit([successor_of(resting)])[0].cause, exchange.calls["replace"]) == (Cause.TRY_AGAIN, 0)
    api.clock.moment += timedelta(minutes=1)
    assert broker.submit([successor_of(resting)])[0].status is OrderStatus.WORKING


@pytest.mark.parametrize(("host", "applies"), [("paper-api", False), ("api", True)])
def test_the_paper_host_applies_no_corporate_actions(api, broker, host, applies):
    api.settings = api.settings.model_copy(update={"url": f"https://{host}.alpaca.markets"})
    assert broker.abilities.applies_actions is applies


def test_many_orders_cost_one_call_for_each_page(broker, exchange):
    exchange.on_place = "rest"
    orders = [order(f"o{number}") for number in range(620)]
    for each in orders:
        exchange.place(each.client_id, "AAPL", "buy", each.shares)
    assert [report.status for report in broker.lookup(orders).values()] == ["working"] * 620
    assert exchange.calls["orders"] == 2


@pytest.mark.parametrize(
    ("response", "status"),
    [
        (error(403, 40310000, "insufficient buying power"), "rejected"),
        (error(422, 40010001, "qty must be > 0"), "rejected"),
        (Response(401, b"<html>"), "rejected"),
        (Response(429, b"slow down"), "rejected"),
        (Response(422, b"<html>"), "unknown"),
        (Response(504, b"<html>"), "unknown"),
        (Response(307, headers={"Location": "/v2/orders"}), "unknown"),
        (Response(200, {}), "unknown"),
        (Raw(), "unknown"),
    ],
)
def test_an_order_is_sent_once_whatever_the_answer(broker, fake, response, status):
    fake.canned["POST", "/v2/orders"] = response
    [report] = broker.submit([order()])
    assert (report.status, report.broker_id, report.duplicate, len(fake.requests)) == (status, None, False, 1)


def test_a_duplicate_exists(broker):
    _, second = broker.submit([order(), order()])
    assert (second.status, second.duplicate) == ("unknown", True)


@pytest.mark.parametrize(("stop", "sent"), [("94.999", "94.99"), ("0.123456", "0.1234")])
def test_a_stop_rests_at_a_price_that_alpaca_allows(broker, fake, exchange, stop, sent):
    exchange.hold("AAPL", 10, 100)
    assert broker.submit([order(action=Action.SELL, stop=stop)])[0].status is OrderStatus.WORKING
    assert fake.requests[0].json.items() >= {"type": "stop", "time_in_force": "gtc", "stop_price": sent}.items()


def test_holdings_are_stock_with_the_brokers_mark(broker, fake, exchange):
    for symbol, shares in {"AAPL": 10, "BTCUSD": 1}.items():
        exchange.hold(symbol, shares, None)
    fake.position_extras["BTCUSD"], exchange.marks["AAPL"] = {"asset_class": "crypto"}, 101
    assert broker.holdings().long == {"AAPL": Holding(10, 10, mark=101)}
    fake.position_extras["AAPL"] = {"qty": "NaN"}
    assert broker.holdings().unreadable == {"AAPL"}


def test_unsettled_cash_can_be_spent_and_margin_cannot(broker, fake, exchange):
    fake.account_extras["non_marginable_buying_power"] = "0"
    assert (broker.account_id(), 10_000, 10_000, None) == broker.balance()
    assert exchange.calls["account"] == 1
    fake.account_extras["buying_power"] = "70"
    assert broker.balance().spendable == 70


@pytest.mark.parametrize(
    ("fields", "is_blocked"),
    [
        *[({name: True}, True) for name in ("account_blocked", "trade_suspended_by_user")],
        ({"status": "ACCOUNT_CLOSED"}, True),
        ({"status": "PAPER_ONLY", "transfers_blocked": True}, False),
    ],
)
def test_what_blocks_an_account(broker, fake, fields, is_blocked):
    fake.account_extras = fields
    assert bool(broker.balance().blocked) is is_blocked


def test_reads_are_tried_three_times(broker, exchange):
    exchange.fail("account", "throttle", "drop_after")
    assert broker.balance().cash == 10_000
    exchange.fail("positions", *["throttle"] * 9)
    with pytest.raises(ServiceError, match="429"):
        broker.holdings()
    assert exchange.calls["positions"] == 3


@pytest.mark.parametrize(
    ("response", "kind"),
    [(Response(403, b"<html>"), LoginLost), (Response(200, b"<html>"), BadReply), (Response(200, []), BadReply)],
)
def test_a_bad_answer_is_never_an_empty_one(prices, fake, response, kind):
    fake.canned["GET", "/v2/stocks/snapshots"] = response
    with pytest.raises(kind):
        prices.quotes(["AAPL"])


def test_a_bad_symbol_costs_no_other(prices, fake, exchange):
    fake.invalid_symbols.add("BAD")
    quotes = prices.quotes(["AAPL", "BAD", "GONE", "MSFT"])
    assert [name for name, quote in quotes.items() if isinstance(quote, NoQuote)] == ["BAD", "GONE"]
    exchange.splits += [("AAPL", date(2026, 3, 2), 1, 10), ("AAPL", date(2026, 3, 3), 2, 1)]
    assert prices.actions(["AAPL", "BAD"], date(2026, 3, 1), NOW.date()) == [action("split", new=1, old=10)]


def action(kind, **terms):
    return CorporateAction(ActionKind(kind), "AAPL", NOW.date(), **terms)


MERGED = {"acquiree_symbol": "AAPL", "acquiree_rate": 2, "acquirer_symbol": "MSFT", "acquirer_rate": 1}
RATES = {"old_rate": 4, "new_rate": 1}


@pytest.mark.parametrize(
    ("kind", "row", "expected"),
    [
        ("reverse_split", {"symbol": "AAPL", "new_symbol": "", **RATES}, action("split", old=4)),
        ("reverse_split", {"symbol": "AAPL", "new_symbol": "NEW", **RATES}, action("split", old=4, into="NEW")),
        (
            "unit_split",
            {"old_symbol": "AAPL", "new_symbol": "NEW", "alternate_symbol": "NEW.WS", "alternate_rate": 2, **RATES},
            action("split", old=4, into="NEW", child="NEW.WS", child_shares=0.5),
        ),
        ("stock_dividend", {"symbol": "AAPL", "rate": 0.05}, action("split", new=Decimal("1.05"))),
        ("cash_dividend", {"symbol": "AAPL", "rate": 9, "process_date": "2026-04-15"}, action("dividend", cash=9)),
        (
            "spin_off",
            {"source_symbol": "AAPL", "source_rate": 4, "new_symbol": "NEW", "new_rate": 1},
            action("spin-off", child="NEW", child_shares=0.25),
        ),
        ("spin_off", {"source_symbol": "MSFT", "source_rate": 4, "new_symbol": "AAPL", "new_rate": 1}, None),
        (
            "rights_distribution",
            {"source_symbol": "AAPL", "new_symbol": "037RGT015", "rate": 1},
            action("spin-off", child_shares=1),
        ),
        ("name_change", {"old_symbol": "AAPL", "new_symbol": "NEW"}, action("rename", into="NEW")),
        ("name_change", {"old_symbol": "AAPL", "new_symbol": "AAPL"}, None),
        (
            "cash_merger",
            {"acquiree_symbol": "AAPL", "acquirer_symbol": "MSFT", "rate": 120},
            action("merger", new=0, cash=120),
        ),
        ("stock_merger", MERGED, action("merger", old=2, into="MSFT")),
        ("stock_merger", MERGED | {"acquiree_symbol": "MSFT", "acquirer_symbol": "AAPL"}, None),
        ("stock_and_cash_merger", MERGED | {"cash_rate": 5}, action("merger", old=2, into="MSFT", cash=5)),
        ("redemption", {"symbol": "AAPL", "rate": 25}, action("removal", new=0, cash=25)),
        ("worthless_removal", {"symbol": "AAPL"}, action("removal", new=0)),
        ("reorganization", {"symbol": "AAPL"}, action("reorganization")),
        ("partial_call", {"symbol": "AAPL"}, action("reorganization")),
    ],
)
def test_each_type_of_corporate_action(prices, exchange, kind, row, expected):
    exchange.announce(kind, NOW.date(), **row)
    assert prices.actions(["AAPL"], NOW.date(), NOW.date()) == ([expected] if expected else [])


def test_a_days_change_of_symbol_comes_after_its_other_actions(prices, exchange):
    exchange.announce("name_change", NOW.date(), old_symbol="AAPL", new_symbol="NEW")
    exchange.announce("forward_split", NOW.date(), symbol="AAPL", old_rate=1, new_rate=2)
    assert [each.kind for each in prices.actions(["AAPL"], NOW.date(), NOW.date())] == ["split", "rename"]


def test_an_unreadable_split_costs_no_other_and_is_otherwise_an_error(prices, fake):
    good = {"symbol": "AAPL", "ex_date": "2026-03-02", "new_rate": 2, "old_rate": 1}
    bad = good | {"symbol": "MSFT", "new_rate": None}

    def read(*rows):
        fake.canned["GET", "/v1/corporate-actions"] = Response(200, {"corporate_actions": {"forward_splits": rows}})
        return prices.actions(["AAPL", "MSFT"], date(2026, 3, 1), NOW.date())

    assert read(bad, None, good) == [action("split", new=2)]
    assert read(bad | {"ex_date": "2026-03-05"}) == []
    with pytest.raises(BadReply, match="a corporate action of MSFT"):
        read(bad)


def test_bars_span_pages_and_leave_out_today(prices, fake):
    bars = [Bar(NOW.date() - timedelta(days=age), *[Decimal("10.1") + age] * 4, 500) for age in range(30, -1, -1)]
    fake.bars = {"AAPL": bars, "MSFT": bars[-4:]}
    assert prices.bars(["AAPL", "MSFT", "GONE"], 12, NOW.date()) == {"AAPL": bars[-13:-1], "MSFT": bars[-4:-1]}
    assert {request.query["adjustment"] for request in fake.requests} == {"split"}


def test_endless_paging_is_refused(prices, fake):
    fake.canned["GET", "/v2/stocks/bars"] = Response(200, {"bars": {}, "next_page_token": "same"})
    with pytest.raises(BadReply, match="page token"):
        prices.bars(["AAPL"], 5, NOW.date())


def test_paper_trading_through_a_split(desk, fake, exchange):
    desk.env = fake.env
    desk.buy(AAPL=100, MSFT=200)
    desk.wait(days=1)
    exchange.splits.append(("AAPL", date(2026, 3, 3), 2, 1))
    exchange.quote(AAPL=50, MSFT=100)
    before = fake.connections
    desk.run("manage")
    assert fake.connections <= before + 2  # The quotes, and the corporate actions beside them.
    assert desk.shares() == {"AAPL": "2"}
    assert [(trade["symbol"], trade["rule"]) for trade in desk.trades()] == [("MSFT", "stop-loss")]
    assert set(exchange.calls) == {"quotes", "splits"}


def test_connect_saves_privately_and_disconnects(desk, fake):
    ran = desk.text("connect", "alpaca", stdin=TYPED)
    assert "****0417" in ran.out
    assert not any(secret in ran.out + ran.err for secret in (KEY_ID, SECRET, ACCOUNT_NUMBER))
    saved = desk.home / "state/credentials/alpaca.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    desk.buy(AAPL=100)
    assert desk.shares() == {"AAPL": "1"}
    desk.run("connect", "alpaca", "--disconnect")
    assert not saved.exists()


def test_wrong_keys_are_not_saved(desk, fake):
    assert "refused the Alpaca keys" in desk.run("connect", "alpaca", stdin="wrong-id\nwrong-secret\n", code=1).out
    assert not (desk.home / "state/credentials").exists()


def test_a_saved_credential_with_a_key_missing_is_named(api, tmp_path):
    credentials = Credentials(tmp_path, {})
    credentials.save("alpaca", (KEY_ID,))
    with pytest.raises(LoginLost, match=r"alpaca\.json cannot be read"):
        AlpacaApi(api.settings, credentials, api.clock).trading("/v2/account")


def test_the_environment_wins(desk, fake):
    desk.run("connect", "alpaca", stdin=TYPED)
    desk.env = fake.env | {"APCA_API_KEY_ID": "from-the-environment"}
    desk.seed(AAPL=(1, 100))
    assert desk.run("manage", code=None).code != 0
    assert fake.requests[-1].headers["APCA-API-KEY-ID"] == "from-the-environment"


@pytest.mark.parametrize("words", [("connect", "alpaca"), ("manage",)])
def test_a_foreign_host_is_refused_before_any_request(desk, fake, monkeypatch, words):
    monkeypatch.setattr(Web, "request", lambda *_, **__: pytest.fail("a request was made"))
    desk.env = fake.env
    desk.profile(alpaca={"dataUrl": "https://alpaca.invalid"})
    desk.seed(AAPL=(1, 100))
    assert "untrusted_host" in desk.run(*words, code=2).out


def test_echoed_keys_reach_neither_output_nor_state(desk, fake):
    desk.env = fake.env
    fake.canned["GET", "/v2/stocks/snapshots"] = error(500, 1, f"echo {KEY_ID} {SECRET}")
    desk.seed(AAPL=(1, 100))
    ran = desk.run("manage", code=None)
    everything = ran.out + ran.err + b"".join(desk.snapshot().values()).decode()
    assert "echo [secret] [secret]" in everything
    assert KEY_ID not in everything and SECRET not in everything


def test_a_reply_is_limited_after_decompression():
    response = Response(200, gzip.compress(b"0" * 5000), {"Content-Encoding": "gzip"})
    with Loopback(lambda _: response) as server, closing(Web(bytes_max=1000)) as web:
        with pytest.raises(BadReply, match="limit of 1,000 bytes") as raised:
            web.request("GET", f"{server.url}/private-path")
        assert "private-path" not in raised.value.message


def test_trickling_headers_meet_the_deadline():
    done = Event()

    def trickle():
        yield b"HTTP/1.1 200 OK\r\nX-Slow: "
        while not done.wait(0.02):
            yield b"a"

    with Loopback(lambda _: Raw(trickle())) as server, closing(Web(deadline_seconds=0.5)) as web:
        with pytest.raises(NoReply, match="did not answer"):
            web.request("GET", server.url)
        done.set()


def test_a_server_that_has_stopped_was_surely_sent_nothing():
    with Loopback() as server:
        url = server.url
    with closing(Web()) as web, pytest.raises(NotSent):
        web.request("POST", url)
