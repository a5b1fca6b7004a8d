"""Files as screeners, brokers and spreadsheets save them. All are invented, in the shape of the real thing."""

import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from types import SimpleNamespace

import pytest
from openpyxl import Workbook

from cortex_cli.adapters.common.tables import workbook
from cortex_cli.adapters.files.companies import Companies
from cortex_cli.adapters.files.quotes import QuoteFile
from cortex_cli.adapters.files.universe import read_universe
from cortex_cli.domain.errors import ServiceError
from tests.adapters.files.test_bar_files import EXPECTED, folder_of
from tests.adapters.files.test_signal_files import NOW, listed, poll, read
from tests.support.bars import TODAY

BULLISH = {"constants": {"direction": "bullish"}}
INBOX = {"type": "file", "name": "inbox", "path": "inbox/"}
FOOTER = '"Downloaded from Barchart.com as of 03-10-2026 09:58am CDT"'


def as_xlsx(*rows, percent=(), merged=(), sheets=("Picks",)):
    """Its first sheet has only a note."""
    book, out = Workbook(), io.BytesIO()
    book.active.append(["Read me", "Saved by hand, each Monday"])
    for sheet in map(book.create_sheet, sheets):
        for row in rows:
            sheet.append(row)
        for place in percent:
            sheet[place].number_format = "0.00%"
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(out)
    return out.getvalue()


WATCHLISTS = {
    "lines": "AAPL\r\nbrk-b\r\nSYM",
    "commas": "# Monday's picks\nAAPL, BRK.B SYM\n",
    "TradingView": "###Large caps,NASDAQ:AAPL,NYSE:BRK.B,###Robots,NASDAQ:SYM",
    "Interactive Brokers": "COLUMN,0\nHED,Large\nDES,AAPL,STK,SMART/NASDAQ,,,\n"
    "DES,BRK B,STK,SMART/NYSE\nDES,SYM,STK,SMART\n",
    "thinkorswim": "Watchlist 'Picks'\n\nPicks\nSymbol,Last,Net Chng\nAAPL,190.5,+1.2\nBRK/B,410,-.5\nSYM,40,0\n",
    "Barchart": f'Symbol,Name,Last\nAAPL,"Apple",190\nBRK.B,"Berkshire",410\nSYM,"Symbotic",40\n{FOOTER}',
    "Yahoo": "Symbol,Current Price,Date,Time,Trade Date\n"
    + "".join(f"{symbol},9.5,2026/03/13,15:00 EDT,20200102\n" for symbol in ("AAPL", "BRK-B", "SYM")),
    "a fund's holdings": "Fund Holdings\n\nTicker,Weight,Exchange,Currency\nAAPL US,7,NASDAQ,USD\n"
    'BRK B,2,New York Stock Exchange Inc.,USD\nSYM,1,NasdaqGM,USD\nTotal,10,,\n\n"The figures above are for '
    'information only, and are not advice."\n',
    "a workbook": as_xlsx(["My list"], [], ["Name", "Ticker"], ["Apple", "AAPL"], [None, "BRK.B"], [None, "SYM"]),
}


@pytest.mark.parametrize("name", WATCHLISTS)
def test_a_watchlist_gives_signals_and_a_universe(tmp_path, name):
    content = WATCHLISTS[name]
    rows = listed(poll(tmp_path, content, **BULLISH))
    assert (
        [getattr(row, "symbol", row) for row in rows] == read_universe(tmp_path / "a.csv") == ["AAPL", "BRK.B", "SYM"]
    )


@pytest.mark.parametrize(
    "text", ["call the bank\n", "AAPL,SELL\n", "AAPL,190.5\n", "Code\nAAPL\n", "code,price\nAAPL,5\n"]
)
def test_what_only_looks_like_a_list_buys_nothing(tmp_path, text):
    (row,) = listed(poll(tmp_path, text, **BULLISH))
    assert "it has no symbol" in row.message


def test_a_list_needs_a_direction_and_a_stray_line_is_named():
    (row,) = read("AAPL\nMSFT\n")
    assert "`constants.direction`" in row.message
    rows = read("AAPL\nMSFT,sell\nnan\nTSX:SHOP\nsee the news\nKO,Coke\nF,FORD MOTOR CO\n", **BULLISH)
    assert [getattr(row, "symbol", None) for row in rows] == ["AAPL", *[None] * 6]
    assert [row.symbol for row in read('["AAPL", "ko"]', **BULLISH)] == ["AAPL", "KO"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        *((f"{word},,", "symbol") for word in ("nan", "NaN", "NAN", "N/A", "#N/A", "NULL", "None", "LSE:BP")),
        *((f"{ticker},,", "outside the US") for ticker in ("SHOP.TO", "bp.l", "SAP.DE")),
        *((f"F,{venue},", "`exchange` is") for venue in ("TSX", "Nasdaq Stockholm", "Cboe Canada", "SMART/LSE")),
        ("F,SMART,CAD", "`currency` is 'CAD'"),
    ],
)
def test_what_is_no_us_stock_is_named(cells, cause):
    assert cause in read(f"ticker,exchange,currency\n{cells}\n", **BULLISH)[0].message


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "Stock Exchange=LSE",
            "exchangeShortName=TSX",
            "fullExchangeName=Toronto",
            "primaryExch=TSE",
            "mic_code=XTSE",
        ),
        *("Market=London Stock Exchange", "Listing=TSX Venture", "Price - Currency=CAD", "CurrencyPrimary=CAD"),
    ],
)
def test_a_foreign_listing_is_known_under_other_headings(cell):
    key, value = cell.split("=")
    text = f"ticker,side,{key}\nF,buy,{value}\n"
    assert f"`{key}` is '{value}'" in read(text)[0].message
    assert read(text, plainFields=[key])[0].symbol == "F"


def test_an_index_is_named_as_it_is_written():
    assert "'^GSPC' is not" in read("ticker,side\n^GSPC,buy\n")[0].message


@pytest.mark.parametrize(
    "time",
    ["Fri Mar 13 14:50:00 +0000 2026", "Fri Mar 13 10:50:00 EDT 2026", "20260313;105000", "10:50 AM ET 3/13/2026"],
)
def test_times_as_other_programs_write_them(time):
    assert read(f"ticker,side,time\nF,buy,{time}\n")[0].timestamp == datetime(2026, 3, 13, 14, 50, tzinfo=UTC)


def test_real_tickers_that_look_missing_and_the_line_that_settles_an_exchange():
    rows = read("ticker,exchange\nNA,NASD\nNYSE:NAN,\nTRUE,NMS\nMKC.V,NYSE American\nBAC^K,N/A\n", **BULLISH)
    assert [row.symbol for row in rows] == ["NA", "NAN", "TRUE", "MKC.V", "BAC.PRK"]
    assert "`stock.exchange`" in read('{"ticker": "F", "stock": {"exchange": "LSE"}}', **BULLISH)[0].message
    assert read("ticker,venue\nF,podcast\n", plainFields=["venue"], **BULLISH)[0].fields == {"venue": "podcast"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("Filed", value) for value in ("2023-03-16 17:05:11", "3/4/23", "16-Mar-23", "2023-03-16T10:00:00 XYZ")),
        *(("published_at", value) for value in ("1678986311", "2 days ago")),
        *(("Signal Date", value) for value in ("20230316", "45001", "Mar 16", "3/16")),
        *((key, "2023-03-16") for key in ("index", "Index Date", "Follow Date", "Flow Date")),
        *(("Alert Date", value) for value in ("20230316;094500", "2023-03", "Mar-23", "########", "last week")),
        *(("seen", value) for value in ("Thu Mar 16 17:05:11 +0000 2023", "03/16/2023 9:45 AM IST", "3 weeks ago")),
        *(("Added", "March 2023"), ("Reported", "20230316"), ("epoch", "1678986311"), ("Year", "2023")),
    ],
)
def test_a_date_in_an_unknown_column_is_refused_with_the_line_that_settles_it(key, value):
    text = f"ticker,side,{key}\nF,buy,{value}\n"
    assert f"set `map: {{timestamp: {key}}}`" in read(text)[0].message
    assert read(text, plainFields=[key])[0].timestamp == NOW


@pytest.mark.parametrize(
    "cell",
    [
        *("timeframe=15 min", "timeframe=1 day", "Time Horizon=3-6 months", "sentiment_rank=Top 10"),
        *("Volume 1 day=45210", "Average Volume 10 day=1045210000", "realtime_volume=50000"),
        *("Shares traded=45210", "52 Week Low Date=2026-02-02", "holdTime=2010.5", "Market=Stocks", "Ccy=USD"),
        *(f"exchange={name}" for name in ("American Stock Exchange", "AssetExchange.NASDAQ", "UW", "NSD")),
        *(f"exchange={name}" for name in ("Cboe One", "BZX", "EDGX", "IEXG", "BOATS", "United States", "NYSE/NASDAQ")),
        *(f"exchange={name}" for name in ("Nasdaq - All Markets", "NASDAQ Stock Exchange", "New York", "NYSE Texas")),
        *("asset_class=us_equity", "Security Type=Common Stock", "secType=STK", "Asset Type=ETF", "type=breakout"),
        *("type=call", "strike=", "Strike=0", "message=3 calls today and up 50c", "description=Q3 calls for more"),
        *(f"message={text}" for text in ("Strong B2C growth", "P2P lender", "AMZN 3P sellers", "ref 7F3C")),
        *(f"comment={text}" for text in ("ahead of Q3 call 10/28", "BEAT ON Q4 CALL", "it repeats its $250 call")),
    ],
)
def test_an_ordinary_column_is_no_reason_to_refuse_a_row(cell):
    key, value = cell.split("=")
    assert read(f"ticker,side,{key}\nF,buy,{value}\n")[0].timestamp == NOW


@pytest.mark.parametrize(
    "cell",
    [
        "secType=OPT",
        "asset_class=crypto",
        "Asset Type=Stock Option",
        "Put/Call=PUT",
        "right=P",
        "C/P=P",
        "Type=PUT",
        "Instrument Type=Equity Option",
        "secType=CFD",
        *("Put/Call=CALL", "right=C", "optionType=call", "option.type=put", "Strike=200", "strike_price=2.5"),
        *("contract=ETH260320C00200000", "message=BTO ETH 200C", "comment=ETH $200 calls", "content=eth 200p 3/20"),
        *("alert_message=BUY ETH 200C", "msg=buy ETH 200 calls", "text=ETH 3/20 200C", "text=BTO F 9C @ 0.45"),
    ],
)
def test_a_buy_of_something_else_is_no_buy_of_the_stock(cell):
    key, value = cell.split("=")
    text = f"ticker,side,{key}\nETH,Buy to Open,{value}\nF,bullish,{value}\n"
    bought, opinion = read(text)
    assert f"`{key}` is '{value}'" in bought.message and opinion.symbol == "F"
    assert read(text, plainFields=[key])[0].symbol == "ETH"


@pytest.mark.parametrize(
    "rest",
    [
        *(f"\n{heading}\nTSLA\nNVDA\n" for heading in ("SELL", "Shorts:", "AVOID", "# short ideas", "DO NOT BUY")),
        *(f"\n{heading}\nTSLA\n" for heading in ("Sold", "HOLD", "Watch only", "# Stocks to avoid", "# To sell")),
        *(f",###{section},NASDAQ:TSLA\n" for section in ("Short Candidates", "BEARISH SETUPS")),
        *(",###SHORTS,NASDAQ:TSLA\n", "\nEXIT TSLA\n", "\nTSLA,SOLD\n", "\nTSLA,S\n", "\nSHOP,TSX\n", "\nCash\n"),
    ],
)
def test_a_list_buys_nothing_that_it_marks_as_no_buy(rest):
    *rows, fault = read(f"# short list for Monday\nNASDAQ:AAPL,NYSE:S\nBRK B\nNYSE:F,NYSE:T{rest}", **BULLISH)
    assert [row.symbol for row in rows] == ["AAPL", "S", "BRK.B", "F", "T"] and fault.message


@pytest.mark.parametrize(("text", "heading"), [("###SHORTS,NASDAQ:TSLA\n", "SHORTS"), ("DO NOT BUY\n", "DO NOT BUY")])
def test_a_list_that_starts_with_such_a_heading_names_it(text, heading):
    (row,) = read(text, **BULLISH)
    assert f"only as far as '{heading}'" in row.message


def test_a_portfolios_cash_is_not_the_stock_of_that_name():
    cash, stock = read("Symbol,Qty\nCash,1\nCASH,2\n", **BULLISH)
    assert "'Cash' is not a symbol" in cash.message and stock.symbol == "CASH"


def test_a_merged_date_is_that_of_each_of_its_rows(tmp_path):
    rows = ["Picks"], [], ["Ticker", "Side", "Date"], ["F", "Buy", date(2023, 3, 16)], ["KO", "Buy"], ["PG", "Buy"]
    signals = listed(poll(tmp_path, as_xlsx(*rows, merged=["A1:C1", "C4:C5"])))
    assert [each.timestamp.year for each in signals] == [2023, 2023, NOW.year]


def test_which_dates_are_a_rows_own():
    assert "column 1 holds the date" in read(",ticker,side\n2023-03-16,F,buy\n")[0].message
    assert (
        "`meta.made`" in read('{"ticker": "F", "side": "buy", "time": null, "meta": {"made": "2023-03-16"}}')[0].message
    )
    facts = "Earnings Date,IPO Date,Ex-Dividend,Volume,holdTime\nF,buy,4/30/2026,3/14/1996,2026-02-02,1678986311,30\n"
    assert read(f"ticker,side,{facts}")[0].timestamp == NOW


@pytest.mark.parametrize(
    ("direction", "words"),
    [
        ("bullish", "Purchase|P - Purchase|BOT|Bought|Buy to Open|Enter Long|long_entry|Outperform|BUY SIGNAL"),
        ("bullish", "BUY_LONG|Buy now!|\U0001f7e2 BUY|YOU BOUGHT|Somewhat-Bullish"),
        ("bearish", "Sale|Sale (Partial)|S - Sale+OE|SLD|sell_to_close|Exit Long|exit|Close|Go Short|Underweight"),
    ],
)
def test_direction_words(direction, words):
    rows = read("ticker,Trade Type\n" + "".join(f"F,{word}\n" for word in words.split("|")))
    assert {getattr(row, "direction", row) for row in rows} == {direction}


@pytest.mark.parametrize(
    "text",
    [
        "ticker,side\nAAPL,Buy to Cover\n",
        "ticker,side\nAAPL,Exit Short\n",
        "ticker,signal\nAAPL,Cover Signal\n",
        "Alert ID,Ticker,Description\n1,AAPL,order buy @ 5 filled on AAPL. New strategy position is 0\n",
        "Alert ID,Ticker,Description\n1,AAPL,action=buy sentiment=flat\n",
    ],
)
@pytest.mark.parametrize("keys", [{}, BULLISH])
def test_a_cover_in_words_is_skipped_and_is_no_fault(desk, text, keys):
    desk.profile(sources=[INBOX | keys])
    desk.write("inbox/a.csv", text)
    desk.quote(AAPL=100)
    desk.run("intake")
    assert [each["reason"] for each in desk.events("entry_skipped")] == ["not_an_entry"]


@pytest.mark.parametrize(
    ("zone", "hour"),
    [
        *(("CST", 15), ("CT", 14), ("MDT", 15), ("MT", 15), ("(PT)", 16), ("HST", 19), ("AKDT", 17), ("Eastern", 13)),
        *(("Pacific Standard Time", 16), ("US/Central", 14), ("America/Los_Angeles", 16), ("(UTC-5)", 14)),
    ],
)
def test_us_zone_names(zone, hour):
    assert read(f"ticker,side,time\nF,buy,2026-03-10 9:00 AM {zone}\n")[0].timestamp.hour == hour


def test_a_barchart_row_is_dated_by_its_footer():
    rows = "Symbol,Last,Time\nAAPL,190,10:45 ET\nKO,60,03/09/26\n"
    today, earlier = read(rows + FOOTER, **BULLISH)
    assert (today.timestamp, earlier.timestamp.date()) == (datetime(2026, 3, 10, 14, 45, tzinfo=UTC), date(2026, 3, 9))
    assert "'10:45 ET' has no date" in read(rows, **BULLISH)[0].message


def test_scaled_numbers():
    (row,) = read(
        "ticker\tcap\tfloat\tflow\tvol\tinterval\tcompany\nMMM\t3.456T\t25M\t-$1.5bn\t500k\t1M\t3M\n", **BULLISH
    )
    numbers = {"cap": 3_456_000_000_000, "float": 25_000_000, "flow": -1_500_000_000, "vol": 500_000}
    assert row.fields == numbers | {"interval": "1M", "company": "3M"}


@pytest.mark.parametrize("keys", [{}, {"decimalMark": ","}])
def test_a_workbook_reads_as_its_csv_would(tmp_path, keys):
    cells = ["F", "Buy", date(2026, 3, 10), time(9, 45), 0.015, 1.234, "#N/A", 1001]
    content = as_xlsx(["Ticker", "Side", "Date", "Time", "Change", "Gap", "Stop", "Rank"], cells, percent=["E2"])
    (row,) = listed(poll(tmp_path, content, orderFields=True, **keys))
    assert row.fields == {"Change": 1.5, "Gap": 1.234, "Rank": 1001, "Stop": "#N/A"}
    assert row.id == read("ticker,side,time,change,gap,rank\nF,buy,2026-03-10 09:45,1.5%,1.234,1001\n")[0].id


def test_a_workbook_is_refused_with_its_cause(tmp_path, monkeypatch):
    content = as_xlsx(["Ticker", "Side"], ["F", "Buy"], sheets=("Picks", "Old"))
    assert "2 sheets (Picks, Old); keep one, or name it as the source's `sheet`" in poll(tmp_path, content).failures[0]
    assert listed(poll(tmp_path, content, sheet="Old"))[0].symbol == "F"
    assert "no sheet `New`" in poll(tmp_path, content, sheet="New").failures[0]
    assert "nor a whole .xlsx workbook" in poll(tmp_path, content[:-99]).failures[0]
    monkeypatch.setattr(workbook, "UNPACKED_BYTES_MAX", 99)
    assert "over a workbook's limit" in poll(tmp_path, content).failures[0]


def test_each_file_in_the_inbox_is_read_or_named_once(desk):
    for name in ("picks.txt", "picks.xls", "picks", "old/picks.csv", ".draft.csv", "~$picks.xlsx", "new.csv.part"):
        desk.write(f"inbox/{name}", "ticker\tside\nAAPL\tbuy\n")
    desk.quote(AAPL=100)
    problems = desk.run("intake", code=4)["problems"]
    assert [each.partition(": it is not read")[0].rpartition("/")[2] for each in problems] == [
        "old",
        "picks",
        "picks.xls",
    ]
    assert (desk.shares(), desk.run("intake")["problems"]) == ({"AAPL": "1"}, [])


def quotes_in(path, content, *settings):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    found = QuoteFile(path, SimpleNamespace(now=lambda: NOW), *settings).quotes(["F"])["F"]
    return getattr(found, "price", None) or found.reason


def test_a_quote_depends_on_its_own_row_and_listing(tmp_path):
    path, price = tmp_path / "quotes", Decimal("12.345")
    assert quotes_in(path, 'symbol,price,lists\nF,12.345,"1,2"\nKO,"0,5",\n') == price
    assert quotes_in(path, "symbol,price,exchange\nF,12.345,NYSE\nF,3,BMV\n") == price
    assert quotes_in(path, "symbol,price,exchange\nF,12.345,EDGX\n") == price
    assert quotes_in(path, as_xlsx(["Symbol", "Last"], ["F", 12.345])) == price
    with pytest.raises(ServiceError, match="not valid JSON: remove the text"):
        quotes_in(path, '// saved\n{"F": 3}\n')
    assert "`exchange` is 'BMV'" in quotes_in(path, "symbol,price,exchange\nF,3,BMV\n")
    assert "`paths.quotesDecimalMark:" in quotes_in(path, "symbol;price\nF;12,345\nKO;0,5\n")
    assert quotes_in(path, "symbol;price;asOf\nF;12,345;01.03.2026 10:00\n", ",", "dmy") == price


def test_other_readers_leave_out_or_name_a_foreign_listing(tmp_path):
    path = tmp_path / "c.csv"
    path.write_text("symbol,sector,earnings,exchange,currency\nF,Cars,,NYSE,EUR\nF,Mines,,TSX,\nKO,Drinks,4/5/26,,\n")
    companies = Companies(path, None)
    assert [fact.sector for fact in companies.facts["F"]] == ["Cars"]
    assert "`paths.pricesDateOrder`" in companies.problems[0]
    with pytest.raises(ServiceError, match=r"c\.csv:2: `currency` is 'EUR'"):
        read_universe(path)


def history(header, *days, end=""):
    return f"{header}\n{days[0]},10.5,12,10,11.25,1500000{end}\n{days[1]},11,1300.5,9,12,2000{end}\n"


ISO, US, USUAL = ("2026-02-02", "2026-02-03"), ("02/02/2026", "02/03/2026"), "Date,Open,High,Low,Close,Volume"
HISTORIES = {
    "NYSE_BRK.B, 1D_3f9a2.csv": history("time,open,high,low,close,Volume,High 52", 1770042600, 1770129000, end=",7"),
    "brk.b_price-history-03-10-2026.csv": history("Time,Open,High,Low,Latest,Volume", *US) + FOOTER,
    "Download Data - STOCK_US_XNYS_BRK.B.csv": history(USUAL, *US),
    "daily_BRK-B.csv": history("date,1. open,2. high,3. low,4. close,5. volume", *ISO),
    "MacroTrends_Data_Download_BRK.B.csv": "Macrotrends Data Download\nFor information only.\n\n"
    + history(USUAL, *ISO),
    "BRK.B_daily.csv": history(
        "date,open,high,low,close,volume,barCount", 20260202, "20260203 00:00:00 US/Eastern", end=",5"
    ),
    "BRK.B 2020-2026.csv": history('"","BRK.Open","BRK.High","BRK.Low","BRK.Close","BRK.Volume"', *ISO),
    "from robinhood.csv": history(
        "begins_at,open_price,high_price,low_price,close_price,volume,symbol", *ISO, end=",BRK.B"
    ),
    "BRK-B.csv": history("Date,Open,High,Low,Close Close price adjusted for splits.,Volume", *ISO)
    + "2026-02-03,0.26 Dividend\n",
    "BRK.B.txt": history("<DTYYYYMMDD>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<TIME>", 20260202, 20260203, end=",000000"),
    "BRK_B.csv": history("Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST,PX_VOLUME", *ISO),
    "BRK.B.csv": history("ts_event,open,high,low,close,volume", *(f"{day}T00:00:00.000000000Z" for day in ISO)),
    "BRK.B.xlsx": as_xlsx(USUAL.split(","), *([day, *map(float, prices)] for day, *prices in EXPECTED)),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_price_histories(tmp_path, name):
    files = folder_of(tmp_path, {name: HISTORIES[name]})
    assert (files.bars(files.symbols(), 5, TODAY), files.series("BRK.B").problems) == ({"BRK.B": EXPECTED}, [])


def test_a_foreign_chart_is_not_the_us_stock_and_a_stray_comma_rescales_no_other_day(tmp_path):
    stray = f'{USUAL}\n2026-02-02,1.234,1.234,1.234,1.234,5\n2026-02-03,"1,2","1,2","1,2","1,2",5\n'
    files = folder_of(
        tmp_path, {"TSX_SHOP, 1D.csv": history(USUAL, *ISO), "all_data.csv": history(USUAL, *ISO), "F.csv": stray}
    )
    assert (files.symbols(), list(files.series("F").closes)) == (["F"], [1.234, 1.2])


def test_a_profile_that_reads_a_scanner_as_bullish_takes_its_calls_and_not_its_puts():
    call, put = read("ticker,strike,put/call\nF,12,CALL\nT,20,PUT\n", **BULLISH)
    assert call.symbol == "F" and "`put/call` is 'PUT'" in put.message


@pytest.mark.parametrize("key", ["quantity", "Qty", "shares", "strategy.order_contracts", "dollars"])
def test_a_buy_of_nothing_is_no_buy(key):
    text = f"ticker,side,{key}\nA,buy,0\nB,buy,-5\nC,buy,0.5\nD,buy,\nE,sell,-5\nF,bullish,0\n"
    nothing, negative, *others = read(text)
    assert f"`{key}` is '0'" in nothing.message and "buys nothing" in negative.message
    assert [each.symbol for each in others] == list("CDEF")
    for settings in ({"plainFields": [key]}, BULLISH):
        assert read(text, **settings)[0].symbol == "A"


def test_one_size_above_zero_makes_a_buy():
    assert [each.symbol for each in read("ticker,side,qty,notional\nA,buy,0,500\nB,buy,10,-1000\n")] == ["A", "B"]
