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
from cortex_cli.domain.errors import LoginLost, ServiceError
from cortex_cli.domain.intents import Action
from cortex_cli.domain.market import Bar, NoQuote, Split
from cortex_cli.domain.orders import OrderStatus
from cortex_cli.domain.times import parse_time
from cortex_cli.profile.schema import Alpaca
from tests.support.exchange import Exchange
from tests.support.fake_alpaca import ACCOUNT_NUMBER, KEY_ID, SECRET, FakeAlpaca, error, stamp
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


def test_the_account_has_long_stock_and_no_margin(broker, fake, exchange):
    for symbol, shares in {"AAPL": 10, "MSFT": -5, "BTCUSD": 1}.items():
        exchange.hold(symbol, shares, None)
    fake.position_extras["BTCUSD"] = {"asset_class": "crypto"}
    fake.account_extras["non_marginable_buying_power"] = None
    account_id, account = broker.account_id(), broker.account()
    assert (account.id, account.spendable, account.holdings) == (account_id, 10_000, {"AAPL": Holding(10, 10)})
    assert exchange.calls["account"] == 1
    fake.position_extras["AAPL"] = {"qty": "NaN"}
    assert broker.account().unreadable == {"AAPL"}


def test_reads_are_tried_three_times(broker, exchange):
    exchange.fail("account", "throttle", "drop_after")
    assert broker.account().cash == 10_000
    exchange.fail("positions", *["throttle"] * 9)
    with pytest.raises(ServiceError, match="429"):
        broker.account()
    assert exchange.calls["positions"] == 1 + 3


@pytest.mark.parametrize(
    ("response", "kind"),
    [(Response(403, b"<html>"), LoginLost), (Response(200, b"<html>"), BadReply), (Response(200, []), BadReply)],
)
def test_a_bad_answer_is_never_an_empty_one(prices, fake, response, kind):
    fake.canned["GET", "/v2/stocks/snapshots"] = response
    with pytest.raises(kind):
        prices.quotes(["AAPL"])


@pytest.mark.parametrize(("bid", "price"), [(101, 102), (0, 100), (50, 100)])
def test_a_thin_stock_falls_back_to_a_tight_quote(prices, fake, bid, price):
    fake.snapshot_extras["AAPL"] = {
        "latestTrade": {"t": stamp(NOW - timedelta(hours=1)), "p": 100},
        "latestQuote": {"t": stamp(NOW), "bp": bid, "ap": 103},
    }
    assert prices.quotes(["AAPL"])["AAPL"].price == price


def test_a_bad_symbol_costs_no_other(prices, fake, exchange):
    fake.invalid_symbols.add("BAD")
    quotes = prices.quotes(["AAPL", "BAD", "GONE", "MSFT"])
    assert [name for name, quote in quotes.items() if isinstance(quote, NoQuote)] == ["BAD", "GONE"]
    exchange.splits += [("AAPL", date(2026, 3, 2), 1, 10), ("AAPL", date(2026, 3, 3), 2, 1)]
    assert prices.splits(["AAPL", "BAD"], date(2026, 3, 1), NOW.date()) == [Split("AAPL", NOW.date(), 1, 10)]


def test_an_unreadable_split_costs_no_other_and_is_otherwise_an_error(prices, fake):
    good = {"symbol": "AAPL", "ex_date": "2026-03-02", "new_rate": 2, "old_rate": 1}
    bad = good | {"symbol": "MSFT", "new_rate": None}

    def read(*rows):
        fake.canned["GET", "/v1/corporate-actions"] = Response(200, {"corporate_actions": {"forward_splits": rows}})
        return prices.splits(["AAPL", "MSFT"], date(2026, 3, 1), NOW.date())

    assert read(bad, None, good) == [Split("AAPL", NOW.date(), 2, 1)]
    assert read(bad | {"ex_date": "2026-03-05"}) == []
    with pytest.raises(BadReply, match="a split of MSFT"):
        read(bad)


def test_an_outage_keeps_the_quotes_read_before_it(prices, exchange):
    symbols = [f"S{number}" for number in range(150)]
    exchange.quote(**dict.fromkeys(symbols, 5))
    exchange.fail("quotes", None, *["error"] * 3)
    lost = [quote.reason for quote in prices.quotes(symbols).values() if isinstance(quote, NoQuote)]
    assert len(lost) == 100 and "HTTP 500" in lost[0]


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
    assert fake.connections == before + 1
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
