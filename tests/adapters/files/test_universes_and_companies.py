from datetime import date

import pytest

from cortex_cli.adapters.files.bars import BarFiles
from cortex_cli.adapters.files.charts import FileCharts
from cortex_cli.adapters.files.companies import Companies
from cortex_cli.adapters.files.universe import read_universe
from cortex_cli.domain.errors import ServiceError
from cortex_cli.strategy.cards import Unavailable
from tests.support.bars import TODAY, as_csv, walk


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "AAPL\r\nBRK-B\r\n\r\nKO\r\nAAPL",
        "# My tickers, by symbol\nAAPL  # Apple, Inc.\n#MSFT\nbrk.b ko\n",
        "AAPL, 'BRK.B'; \"KO\",",
        "# symbol, name\nAAPL\nBRK.B\nKO",
        "###Tech stocks,NASDAQ:AAPL,###Others,NYSE:BRK.B,NYSE:KO",
        "Ticker\nAAPL\nBRK.B # the cheap one\nKO\n",
        'Holdings\nName,Symbol,Weight\n"Apple, Inc.",AAPL,7\nBerkshire,BRK/B,2\n#Soft,MSFT,6\nCoke,KO,1\nAll,,10\n',
    ],
)
def test_a_universe_is_read_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "u.txt").write_bytes(text.encode(encoding))
    assert read_universe(tmp_path / "u.txt") == ["AAPL", "BRK.B", "KO"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("AAPL\n\nKO Coca Cola\n", "u.txt:3: .*KO Coca Cola.* is not a US stock symbol"),
        ("symbol,name\nAAPL,Apple\n7203.T,Toyota\n", "u.txt:3: .* is not a US stock symbol"),
        ('name,symbol\n"Apple,AAPL\nCoke,KO\n', "u.txt:2: .*quote"),
        ("# none yet\n", "u.txt: it lists no symbols"),
        ("\n".join(f"S{number}" for number in range(5001)), "u.txt:5001: it is over the limit of 5,000"),
    ],
    ids=range(5),
)
def test_a_bad_universe_is_named_by_file_and_line(tmp_path, text, error):
    (tmp_path / "u.txt").write_text(text)
    with pytest.raises(ServiceError, match=error):
        read_universe(tmp_path / "u.txt")


def test_a_gap_makes_a_symbol_unknown_while_the_bars_needed_reach_it(tmp_path):
    bars = walk(60, 1)
    (tmp_path / "GOOD.csv").write_text(as_csv(bars))
    (tmp_path / "HOLE.csv").write_text(as_csv(bars[:20] + bars[30:]))
    (tmp_path / "BAD.csv").write_text(as_csv([*bars[:29], bars[29]._replace(close="oops"), *bars[30:]]))
    charts, symbols = FileCharts(BarFiles(tmp_path)), ["GOOD", "HOLE", "BAD", "NONE"]
    assert list(charts.charts(symbols, 30, TODAY)) == ["GOOD", "HOLE", "BAD"]
    assert list(charts.charts(symbols, 31, TODAY)) == ["GOOD"]
    assert list(charts.charts(symbols, 31, bars[15].day)) == ["GOOD", "HOLE", "BAD"]


COMPANIES = """Symbol,Sector,Earnings Date,As of
AAPL,Hardware,2026-04-20,2026-03-01
AAPL,,2026-07-20,2026-03-15
AAPL,Technology,2026-04-27,2026-04-01
AAPL,,2026-07-10,2026-06-01
KO,Staples,soon,
"""


@pytest.mark.parametrize(
    ("day", "sector", "days"),
    [
        ("2026-02-28", None, None),
        ("2026-03-20", "Hardware", 31),
        ("2026-04-01", "Technology", 26),
        ("2026-04-27", "Technology", 0),
        ("2026-04-28", "Technology", 83),
        ("2026-07-11", "Technology", None),
    ],
)
def test_a_company_is_as_it_was_known_on_the_day(tmp_path, day, sector, days):
    (tmp_path / "c.csv").write_text(COMPANIES)
    companies = Companies(tmp_path / "c.csv", None)
    for name, expected in (("sector", sector), ("daysToEarnings", days)):
        found = companies.fields(["AAPL", "KO"], name, date.fromisoformat(day))
        assert (None if isinstance(value := found["AAPL"][name], Unavailable) else value) == expected
        assert found["KO"][name].failed
        assert "c.csv:6" in found["KO"][name].reason
