from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cortex_cli.adapters.files.bar_table import BarTable, read_plain
from cortex_cli.adapters.files.bars import BarFiles
from tests.support.bars import HEADER, TODAY, as_csv, bars_of, walk

PLAIN = HEADER + "2026-02-02,10.5,12,10,11.25,1500000\n2026-02-03,11,1300.5,9,12,2000\n"
EXPECTED = [
    (date(2026, 2, 2), Decimal("10.5"), 12, 10, Decimal("11.25"), 1_500_000),
    (date(2026, 2, 3), 11, Decimal("1300.5"), 9, 12, 2000),
]
FORMATS = {
    "BRK-B.csv": "Date,Open,High,Low,Close,Adj Close,Volume\n2026-01-30,null,null,null,null,null,null\n"
    "2026-02-02,10.5,12,10,11.25,7,1500000\n2026-02-03,11,1300.5,9,12,8,2000",
    "yfinance.csv": "Price,Close,Close,High,High,Low,Low,Open,Open,Volume,Volume\n"
    "Ticker,ACME,BRK-B,ACME,BRK-B,ACME,BRK-B,ACME,BRK-B,ACME,BRK-B\nDate,,,,,,,,,,\n2026-01-30,5,,5,,5,,5,,1,\n"
    "2026-02-02,5,11.25,5,12,5,10,5,10.5,1,1500000.0\n2026-02-03,5,12,5,1300.5,5,9,5,11,1,2000.0\n",
    "by ticker.csv": "Ticker,BRK-B,BRK-B,BRK-B,BRK-B,BRK-B\nPrice,Open,High,Low,Close,Volume\nDate,,,,,\n"
    + PLAIN.removeprefix(HEADER),
    "brk-b_us_d.csv": PLAIN,
    "BRK.B (2).csv": HEADER + "2026-02-02,10.5,12,10,11.25,1500000\n# pasted\n"
    "Date,Close,High,Low,Open,Volume\n2026-02-03,12,1300.5,9,11,2000\n",
    "brk-b.us.txt": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>\n"
    "BRK-B.US,D,20260202,000000,10.5,12,10,11.25,1500000,0\nBRK-B.US,D,20260203,000000,11,1300.5,9,12,2000,0\n",
    "HistoricalData_BRK.B.csv": "Date, Close/Last, Volume, Open, High, Low\n"
    "02/03/2026, $12, 2000, $11, $1300.5, $9\n02/02/2026, $11.25, 1500000, $10.5, $12, $10\n",
    "BRK.B Historical Data.csv": '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"\n'
    '"02/03/2026","12.00","11.00","1,300.50","9.00","2.00K","6.67%"\n'
    '"02/02/2026","11.25","10.50","12.00","10.00","1.50M","0.10%"\n',
    "bars.csv": "symbol,timestamp,open,high,low,close,volume,trade_count,vwap\n"
    "ACME,2026-02-02 05:00:00+00:00,5,5,5,5,1,1,5\nBRK.B,2026-02-02 05:00:00+00:00,10.5,12,10,11.25,1500000.0,9,11\n"
    "BRK.B,2026-02-03T00:00:00Z,11,1300.5,9,12,2000.0,9,11\n",
    "brk.b (1).CSV": "My prices\r\n\r\ndate;open;high;low;close;volume\r\n"
    "2 Feb 2026;10,5;12;10;11,25;1.500.000\r\n3 Feb 2026;11;1.300,5;9;12;2.000\r\n",
}


def folder_of(path, files, order=None):
    for name, content in files.items():
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return BarFiles(path, order)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_bars(tmp_path, name, encoding):
    files = folder_of(tmp_path, {name: FORMATS[name].encode(encoding)})
    assert files.bars(["BRK.B", "NONE"], 5, TODAY) == {"BRK.B": EXPECTED}
    assert files.series("BRK.B").problems == []
    assert set(files.symbols()) - {"ACME"} == {"BRK.B"}


def test_a_yfinance_file_may_have_thousands_of_columns(tmp_path):
    columns = [(price, f"S{n}", "5") for price in ("Close", "High", "Low", "Open") for n in range(300)]
    text = "".join(",".join(row) + "\n" for row in zip(("Price", "Ticker", "2026-02-02"), *columns, strict=True))
    assert folder_of(tmp_path, {"my export.csv": text}).series("S299").opens.tolist() == [5]


def test_only_days_before_the_one_asked_for_are_given(tmp_path):
    assert folder_of(tmp_path, {"ACME.csv": PLAIN}).bars(["ACME"], 5, date(2026, 2, 3)) == {"ACME": EXPECTED[:1]}


def test_the_date_order_comes_from_the_file_then_the_profile_or_is_refused(tmp_path):
    unclear = HEADER + "02/03/2026,1,1,1,1,1\n"
    files = folder_of(tmp_path, {"ACME.csv": unclear, "BOLT.csv": unclear + "02/13/2026,1,1,1,1,1\n"}, "dmy")
    assert (files.series("ACME").days[0], files.series("BOLT").days[0]) == (date(2026, 3, 2), date(2026, 2, 3))
    assert "ACME.csv:2: '02/03/2026' may have the day or the month first" in BarFiles(tmp_path).fault("ACME")
    assert "paths.pricesDateOrder" in BarFiles(tmp_path).fault("ACME")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2026-02-04,1,2,1,nan,5", "not a number"),
        ("2026-02-04,1,2,1,1_0,5", "not a number"),
        ("2026-02-04,1,2,0,1,5", "not a usable price"),
        ("2026-02-04,1,1,2,1,5", "below the low"),
        ("2026-02-04,1,2,1,1", "5 cells"),
        ("2026-02-04,1,1,200,1,1,5", "7 cells"),
        ("2026-02-30,1,2,1,1,5", "not a date"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(tmp_path, row, cause):
    files = folder_of(tmp_path, {"ACME.csv": PLAIN + row})
    [problem] = files.series("ACME").problems
    assert "ACME.csv:4: " in problem
    assert cause in problem
    assert files.bars(["ACME"], 5, TODAY) == {"ACME": EXPECTED}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\3\4\0\0", "not a text file"),
        ("", "no header"),
        ("Date,Open,High,Low,Adj Close\n2026-02-02,1,1,1,1\n", "no `Close` column"),
        (HEADER + "2026-02-02 10:00,1,1,1,1,1\n2026-02-02 11:00,2,2,2,2,1\n", "one row for each day"),
        (as_csv(bars_of([5] * 60)[::5]), "export daily prices"),
    ],
)
def test_an_unreadable_file_costs_only_its_own_symbol(tmp_path, content, cause):
    files = folder_of(tmp_path, {"ACME.csv": PLAIN, "BOLT.csv": content, "my own export.csv": PLAIN})
    assert files.bars(["BOLT", "ACME"], 5, TODAY) == {"ACME": EXPECTED}
    assert cause in files.fault("BOLT")
    assert "name it like AAPL.csv" in files.unplaced()[0]


def test_two_files_of_one_symbol_are_never_joined(tmp_path):
    series = folder_of(tmp_path, {"ACME.csv": PLAIN, "acme_us_d.csv": as_csv(bars_of([7]))}).series("ACME")
    assert list(series.closes) == [7]
    assert "read from acme_us_d.csv instead" in series.problems[0]


JUNK = st.text('0123456789,.-e"\n $;nul/', max_size=3)


def damaged(text, at, junk):
    at %= len(text)
    return text[:at] + junk + text[at + 1 :]


@given(st.integers(0, 9999), JUNK)
def test_the_quick_reader_never_disagrees_with_the_careful_one(at, junk):
    text = damaged(as_csv(walk(4, seed=2)), at, junk)
    if quick := read_plain(text):
        assert quick == BarTable("ACME.csv", text, "ACME", None).series("ACME")


@given(name=st.sampled_from(sorted(FORMATS)), at=st.integers(0, 9999), junk=JUNK)
def test_a_damaged_file_gives_sound_bars_or_a_reason(tmp_path_factory, name, at, junk):
    files = folder_of(tmp_path_factory.mktemp("prices"), {name: damaged(FORMATS[name], at, junk)})
    assert files.symbols() or files.unplaced()
    for symbol in files.symbols():
        if series := files.series(symbol):
            assert list(series.days) == sorted(set(series.days))
            assert all(0 < low <= high for low, high in zip(series.lows, series.highs, strict=True))
        else:
            assert name in files.fault(symbol)
