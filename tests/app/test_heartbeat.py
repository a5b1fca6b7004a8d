import pytest

from tests.support.loopback import Loopback, Response


def test_each_real_manage_pings_and_says_whether_every_holding_was_checked(desk):
    with Loopback(lambda request: Response()) as monitor:
        desk.env["CORTEX_HEARTBEAT_URL"] = f"{monitor.url}/check?create=1"
        desk.buy(AAPL=100)
        desk.run("manage", "--dry-run")
        desk.manage(AAPL=100)
        desk.manage(code=4)
        desk.write("state/book-paper.json", "{broken")
        desk.manage(code=1, AAPL=100)
    assert [request.path for request in monitor.requests] == ["/check", "/check/fail", "/check/fail"]
    assert all(request.query == {"create": "1"} for request in monitor.requests)


@pytest.mark.parametrize("url", ["{}/hush-hush", "hush-hush", "http://[hush-hush"])
def test_a_bad_heartbeat_is_only_a_warning(desk, url):
    with Loopback(lambda request: Response(500)) as monitor:
        desk.env["CORTEX_HEARTBEAT_URL"] = url.format(monitor.url)
        ran = desk.manage()
    assert "CORTEX_HEARTBEAT_URL" in ran["warnings"][0] and "hush" not in ran.out + ran.err
