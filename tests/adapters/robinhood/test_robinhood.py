"""What is Robinhood's alone: its accounts, review, approvals, paging, errors and prices."""

from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal

import pytest

from cortex_cli.adapters.common.clock import SetClock
from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.adapters.robinhood.api import RobinhoodApi
from cortex_cli.adapters.robinhood.broker import RobinhoodBroker
from cortex_cli.adapters.robinhood.prices import RobinhoodPrices
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.market import Bar, NoQuote
from cortex_cli.domain.orders import Cause, OrderStatus
from cortex_cli.domain.times import parse_time
from cortex_cli.profile.schema import Robinhood
from tests.support.exchange import Exchange
from tests.support.fake_robinhood import ACCOUNT, OTHER_ACCOUNT, TOOLS, ApiError, FakeRobinhood
from tests.support.orders import an_order

NOW = parse_time("2026-03-02T10:00")


@pytest.fixture
def clock():
    return SetClock(NOW)


@pytest.fixture
def exchange(clock):
    exchange = Exchange()
    exchange.clock = clock.now
    exchange.quote(AAA=10, BBB=20)
    return exchange


@pytest.fixture
def fake(exchange):
    with FakeRobinhood(exchange) as fake:
        yield fake


@pytest.fixture
def api(fake, clock, tmp_path):
    with closing(RobinhoodApi(Robinhood(url=fake.url), Credentials(tmp_path, fake.env), clock)) as api:
        yield api


@pytest.fixture
def broker(api):
    return RobinhoodBroker(api)


@pytest.fixture
def prices(api):
    return RobinhoodPrices(api, timedelta(minutes=5))


def order(action="buy", symbol="AAA", shares=2, stop=None):
    return an_order(action, symbol, shares, 10, NOW, stop=stop)


def send(broker, order):
    report = broker.review(order) or broker.submit([order])[0]
    order.broker_id, order.approval_id = report.broker_id, report.approval_id
    order.status, order.approval_expires_at = report.status, report.approval_expires_at
    return report


def configure(api, **changes):
    api.settings = api.settings.model_copy(update=changes)


def test_only_the_agentic_account_is_used_and_margin_is_not(fake, broker):
    fake.account_extras = {"buying_power": {"buying_power": "20000"}}
    assert broker.balance() == (ACCOUNT, 10_000, 10_000, None)
    send(broker, order())
    assert {arguments.get("account_number") for _, arguments in fake.tool_calls} == {None, ACCOUNT}
    assert [name for name, _ in fake.tool_calls].count("get_accounts") == 1


@pytest.mark.parametrize(
    ("agentic", "wanted", "words"),
    [((False, True), OTHER_ACCOUNT, "****4444"), ((False, False), None, "no agentic"), ((True, True), None, "several")],
)
def test_no_order_goes_to_a_doubtful_account(fake, api, broker, exchange, agentic, wanted, words):
    fake.accounts = dict(zip((OTHER_ACCOUNT, ACCOUNT), agentic, strict=True))
    configure(api, account_number=wanted)
    report = send(broker, order())
    assert report.status is OrderStatus.REJECTED and words in report.note and not exchange.calls["place"]
    assert report.cause is None and ACCOUNT not in report.note and OTHER_ACCOUNT not in report.note


def test_an_error_that_echoes_the_account_number_is_masked(fake, broker):
    def refuse(arguments):
        raise ApiError(400, f"Account {ACCOUNT} is restricted.")

    fake.place_equity_order = refuse
    assert "Account ****2222 is restricted" in send(broker, order()).note


def test_a_review_alert_refuses_only_buys(fake, api, broker, exchange):
    fake.review_alert = "EQUITY_HALTED"
    exchange.hold("BBB", 2, 20)
    refused = send(broker, order())
    assert (refused.status, refused.broker_id) == (OrderStatus.REJECTED, None) and "HALTED" in refused.note
    assert send(broker, order("sell", "BBB")).status is OrderStatus.WORKING
    configure(api, refuse_on_review_warning=False)
    assert send(broker, order()).status is OrderStatus.WORKING
    assert (exchange.calls["review"], exchange.calls["place"]) == (2, 2)


def test_the_routine_notice_is_noted_and_the_buy_placed(fake, broker):
    fake.review_alert = "EQUITY_SUITABILITY"
    report = send(broker, order())
    assert report.status is OrderStatus.WORKING and "SUITABILITY" in report.note


def test_a_failed_review_refuses_a_buy_but_not_a_sale(broker, exchange):
    exchange.hold("BBB", 2, 20)
    exchange.fail("review", *["error"] * 9)
    assert send(broker, order("sell", "BBB")).status is OrderStatus.WORKING and not exchange.calls["review"]
    assert send(broker, order()).cause is Cause.TRY_AGAIN and len(exchange.orders) == 1


def test_a_stop_rests_in_whole_cents_and_can_be_cancelled_twice(fake, broker, exchange):
    exchange.hold("AAA", 2, 10)
    stop = order("sell", stop="9.259")
    send(broker, stop)
    sent = fake.tool_calls[-1][1]
    assert (sent["type"], sent["stop_price"], sent["time_in_force"]) == ("stop_market", "9.25", "gtc")
    broker.cancel(stop)
    broker.cancel(stop)
    assert broker.lookup([stop])[stop.client_id].status is OrderStatus.CANCELLED


def test_an_approved_order_is_found_by_the_approval_id_and_an_ignored_one_ends(fake, broker, clock, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approvals")
    monkeypatch.delitem(TOOLS, "decline_trade_approval")
    fake.needs_approval = True
    approved, ignored = order(), order(symbol="BBB")
    assert {send(broker, each).status for each in (approved, ignored)} == {OrderStatus.AWAITING_APPROVAL}
    with pytest.raises(ServiceError, match="decline it in the Robinhood app"):
        broker.cancel(ignored)
    fake.approve(approved.approval_id)
    for minutes, expected in ((31, OrderStatus.AWAITING_APPROVAL), (46, OrderStatus.CANCELLED)):
        clock.moment = NOW + timedelta(minutes=minutes)
        reports = broker.lookup([approved, ignored])
        assert (reports[approved.client_id].filled_shares, reports[ignored.client_id].status) == (2, expected)


@pytest.mark.parametrize("setting", [True, False, "garbled"])
def test_the_approval_setting_is_read(fake, broker, setting):
    fake.needs_approval = setting
    assert broker.needs_approval() is (None if setting == "garbled" else setting)


def test_the_approval_setting_may_not_exist(broker, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_trade_approval_setting")
    assert broker.needs_approval() is None


def test_an_outage_is_not_taken_for_a_missing_approval_setting(broker, exchange):
    broker.account_id()
    exchange.fail("approvals", "error")
    with pytest.raises(ServiceError):
        broker.needs_approval()


@pytest.mark.parametrize("key", ["approval_id", "id"])
def test_a_requests_id_is_read_by_either_name(fake, broker, key):
    fake.needs_approval = True
    fake.edits["place_equity_order"] = lambda data: data["approval"].update({key: data["approval"].pop("approval_id")})
    assert [send(broker, order()).approval_id] == fake.pending()


def test_the_requests_that_wait_are_read_with_their_terms_over_all_pages(fake, broker):
    fake.needs_approval, fake.page_size = True, 1
    sent = [order(), order("sell", stop=Decimal("9.25")), order(symbol="BBB")]
    for each in sent:
        send(broker, each)
    broker.cancel(sent.pop())
    read = [(each.client_id, each.symbol, each.action, each.shares, each.terms) for each in broker.requests()]
    assert read == [(each.approval_id, each.symbol, each.action, each.shares, each.terms) for each in sent]


@pytest.mark.parametrize("change", [{"state": "APPROVAL_STATE_NEW"}, {"state": None}, {"approval_id": None}])
def test_only_a_plain_word_ends_a_request(fake, broker, change):
    fake.needs_approval = True
    send(broker, asked := order())
    broker.cancel(asked)
    fake.edits["get_trade_approvals"] = lambda data: data["approvals"][0].update(change)
    assert broker.lookup([asked])[asked.client_id].status is OrderStatus.AWAITING_APPROVAL


def test_a_listed_order_counts_for_more_than_a_stale_request(fake, broker):
    fake.needs_approval = True
    send(broker, asked := order())
    fake.approve(asked.approval_id)
    fake.edits["get_trade_approvals"] = lambda data: data["approvals"][0].update(state="APPROVAL_STATE_PENDING")
    assert broker.lookup([asked])[asked.client_id].status is OrderStatus.FILLED


def test_the_cancel_of_a_request_that_was_approved_meanwhile_cancels_its_order(fake, broker, exchange):
    exchange.hold("AAA", 2, 10)
    fake.needs_approval = True
    send(broker, stop := order("sell", stop=Decimal("9.25")))
    fake.approve(stop.approval_id)
    broker.cancel(stop)
    assert exchange.open_orders() == []


def test_a_missing_tradability_tool_says_nothing_of_any_symbol(broker, monkeypatch):
    monkeypatch.delitem(TOOLS, "get_equity_tradability")
    assert broker.assets(["AAA"]) == {}


def test_an_account_that_is_not_active_is_blocked(fake, broker):
    fake.account_extras = {"state": "restricted"}
    assert "restricted" in broker.balance().blocked


@pytest.mark.parametrize(("held", "shown"), [("2.12345678", {"AAA": (Decimal("2.123456"),) * 2}), ("0.00000078", {})])
def test_only_what_an_order_can_sell_counts_as_held(fake, broker, exchange, held, shown):
    exchange.hold("AAA", 2, 10)
    finer = {"quantity": held, "shares_available_for_sells": held}
    fake.edits["get_equity_positions"] = lambda data: data["positions"][0].update(finer)
    assert {symbol: (each.shares, each.free_shares) for symbol, each in broker.holdings().long.items()} == shown


def test_dust_is_never_sent_as_an_order_for_nothing(broker, exchange):
    assert send(broker, order("sell", shares="0.00000078")).status is OrderStatus.REJECTED
    assert not exchange.calls["place"]


def test_lists_are_paged_and_one_listing_serves_every_order(fake, broker, exchange):
    fake.page_size = 2
    orders = [order(symbol=f"S{number}") for number in range(5)]
    exchange.quote(**{each.symbol: 5 for each in orders})
    broker.submit(orders)
    assert len(broker.holdings().long) == 5
    assert set(broker.lookup([*orders, order()])) == {each.client_id for each in orders}
    assert exchange.calls["orders"] == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.update(next="at-0"),
        lambda data: data.pop("positions"),
        lambda data: data["positions"].append(None),
        lambda data: data["positions"][0].update(symbol=None),
    ],
)
def test_unreadable_positions_are_never_an_empty_account(fake, broker, exchange, damage):
    exchange.hold("AAA", 2, 10)
    fake.edits["get_equity_positions"] = damage
    with pytest.raises(ServiceError):
        broker.holdings()


@pytest.mark.parametrize(
    "damage",
    [
        lambda row: row.clear(),
        lambda row: row.update(cumulative_quantity=None),
        lambda row: row.update(cumulative_quantity="0"),
        lambda row: row.update(average_price="NaN"),
        lambda row: row.update(state=None),
    ],
)
def test_an_unreadable_order_is_unknown_and_hides_no_other(fake, broker, damage):
    good, bad = order(), order(symbol="BBB")
    broker.submit([good, bad])
    fake.edits["get_equity_orders"] = lambda data: damage(data["orders"][0])
    reports = broker.lookup([good, bad])
    assert (reports[good.client_id].status, reports[bad.client_id].status) == (OrderStatus.FILLED, OrderStatus.UNKNOWN)


@pytest.mark.parametrize("form", ["http", "tool"])
def test_only_reads_are_retried(fake, broker, exchange, form):
    fake.error_form = form
    exchange.fail("positions", "throttle", "error", None, *["throttle"] * 9)
    assert broker.holdings().long == {}
    with pytest.raises(ServiceError, match=r"429|RATE_LIMITED"):
        broker.holdings()
    assert exchange.calls["positions"] == 6
    exchange.fail("place", "throttle", "error_after")
    buy = order()
    reports = [(report.status, report.duplicate) for report in broker.submit([buy, buy, buy])]
    assert reports == [(OrderStatus.REJECTED, False), (OrderStatus.UNKNOWN, False), (OrderStatus.UNKNOWN, True)]
    assert (exchange.calls["place"], len(exchange.orders)) == (3, 1)


@pytest.mark.parametrize(("fails_batch", "calls"), [(False, 1), (True, 2)])
def test_an_unknown_or_null_symbol_costs_no_other_quote(fake, prices, exchange, fails_batch, calls):
    fake.unknown_fails_batch = fails_batch
    exchange.quote(NUL=None)
    quotes = prices.quotes(["AAA", "ZZZ", "NUL", "BBB"])
    assert (quotes["AAA"][:2], quotes["BBB"][:2], exchange.calls["quotes"]) == ((10, NOW), (20, NOW), calls)
    assert isinstance(quotes["ZZZ"], NoQuote) and isinstance(quotes["NUL"], NoQuote)
    assert isinstance(prices.quotes(["ZZZ"])["ZZZ"], NoQuote)


def test_the_previous_close_is_given_only_while_it_is_an_earlier_days(fake, prices, exchange):
    exchange.closes["AAA"], exchange.adjusted_closes["AAA"] = 20, 10
    assert prices.quotes(["AAA"])["AAA"][-2:] == (20, 10)
    fake.edits["get_equity_quotes"] = lambda data: data["results"][0]["quote"].update(previous_close_date="2026-03-02")
    assert prices.quotes(["AAA"])["AAA"][-2:] == (None, None)


def test_bars_keep_their_dates_and_skip_gap_fillers(fake, prices):
    bars = [Bar(date(2026, 2, day), *map(Decimal, (day, day + 1, day - 1, day)), 100) for day in range(23, 28)]
    fake.bars = {f"S{number}": bars for number in range(12)}
    assert prices.bars([*fake.bars, "ZZZ"], 3, date(2026, 2, 27)) == dict.fromkeys(fake.bars, bars[1:4])
    fake.edits["get_equity_historicals"] = lambda data: data["results"][0]["bars"][3].update(interpolated=True)
    assert prices.bars(["S0"], 3, date(2026, 2, 27)) == {"S0": bars[:3]}
