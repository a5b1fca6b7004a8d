from tests.support.bars import as_csv, bars_of

BARS = bars_of(range(100, 130))


def saved(desk, name="ACME.csv"):
    return (desk.home / "prices" / name).read_text()


def test_the_profiles_symbols_are_saved_for_the_days_asked(desk, alpaca):
    alpaca.bars["ACME"] = BARS
    desk.seed(ACME=(1, 100))
    assert "ACME" in desk.text("prices", "fetch", "--from", BARS[3].day, "--to", BARS[9].day).out
    assert saved(desk) == as_csv(BARS[3:10])


def test_days_that_the_provider_lacks_are_kept(desk, alpaca):
    alpaca.bars["ACME"] = BARS[10:]
    desk.write("prices/ACME.csv", as_csv(BARS[:15]))
    assert desk.run("prices", "fetch", "acme")["saved"][0]["notes"] == []
    assert saved(desk) == as_csv(BARS)


def test_a_split_reaches_the_days_already_saved(desk, alpaca):
    alpaca.bars["ACME"] = BARS
    desk.write("prices/ACME.csv", as_csv(bars_of(range(200, 260, 2))[:15]))
    desk.run("prices", "fetch", "ACME", "--from", BARS[25].day)
    assert saved(desk) == as_csv(BARS)


def test_rows_from_before_a_split_are_set_aside_not_mixed(desk, alpaca):
    alpaca.bars["ACME"] = BARS[10:]
    old = desk.write("prices/ACME.csv", as_csv(bars_of(range(200, 260, 2))[:15])).read_text()
    assert "10 earlier saved row(s) are left out" in desk.text("prices", "fetch", "ACME").out
    assert (saved(desk), saved(desk, "ACME.csv.1.bak")) == (as_csv(BARS[10:]), old)


def test_failures_leave_files_alone_and_other_symbols_go_on(desk, alpaca):
    alpaca.bars["ACME"] = BARS
    desk.write("prices/NONE.csv", as_csv(BARS))
    assert desk.run("prices", "fetch", "NONE", "ACME", code=4)["failures"][0].startswith("NONE: ")
    desk.env["APCA_API_SECRET_KEY"] = "an-invented-wrong-secret"
    assert desk.run("prices", "fetch", "ACME", code=4)["saved"] == []
    assert saved(desk) == saved(desk, "NONE.csv") == as_csv(BARS)


def test_what_is_missing_from_the_command_is_named(desk):
    def refusal(*words):
        ran = desk.text("prices", "fetch", *words, code=2)
        return ran.out + ran.err

    assert "--provider" in refusal("ACME")
    assert "names no symbols" in refusal("--provider", "alpaca")
    assert "--from" in refusal("ACME", "--provider", "alpaca", "--from", "2027-01-01")
