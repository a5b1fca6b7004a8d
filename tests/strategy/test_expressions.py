"""What an expression means, and what is said of each mistake."""

from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cortex_cli.domain.fields import SIGNAL_FIELDS, SYMBOL_FIELDS, FieldDef, FieldType
from cortex_cli.strategy.chart import Chart
from cortex_cli.strategy.expressions.daily import ruled_out
from cortex_cli.strategy.expressions.errors import point_at
from cortex_cli.strategy.expressions.evaluation import Live, Subject, bind, is_live, terms, value_of
from cortex_cli.strategy.expressions.parsing import BARS_MAX, ExpressionError, Kind, Scope, parse

START = date(2026, 3, 2)
SCOPE = Scope(
    {"n": Decimal(2), "half": Decimal("0.5"), "peak": Decimal(1)},
    (*SIGNAL_FIELDS, *SYMBOL_FIELDS, FieldDef("sector", "", FieldType.STRING), FieldDef("yield", "")),
)
FIELDS = {"sector": "Énergie", "window.types": ["buy"], "window.signalCount": 2, "ta.rsi14": 25.0, "yield": 3}
FIELDS |= {"conviction.buyZoneActive": True, "ind.2x": True, "ind.word": "up", "strength": float("nan")}


def chart(*closes, volumes=None):
    """One bar a day from START. None is a day with no bar."""
    days = [START + timedelta(at) for at, close in enumerate(closes) if close is not None]
    closes = [float(close) for close in closes if close is not None]
    return Chart(days, closes, [c + 1 for c in closes], [c - 1 for c in closes], closes, volumes or [None] * len(days))


def subject(day=5, symbol="A", **charts):
    usual = {"A": chart(10, 12, 11, 11, 14, 99), "SPY": chart(100, None, 110, 220, 280, 999), "OLD": chart(1, 2)}
    return Subject(symbol, START + timedelta(day), usual | charts, FIELDS.get)


def condition(text):
    return parse(text, Kind.CONDITION, SCOPE)


def number(text):
    return parse(text, Kind.NUMBER, SCOPE)


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("close == 14 and close[1] == 11 and high[n + 1] == 13 and close[1][n] == 12", "True"),
        ("sma(n * 2) == 12 and 1 + 2 * -3 == -5 and max(1, abs(-4), min(9, 2)) == 4", "True"),
        ("10 < close <= 14", "True"),
        ("10 < close < 14", "False"),
        ("close[5] > 0", "unknown"),
        ("not sma(6) > 0", "unknown"),
        ("volume > 0 and false", "False"),
        ("volume > 0 and true", "unknown"),
        ("volume > 0 or true", "True"),
        ("1 / (close[1] - close[2]) > 0", "unknown"),
        ("1e99 * 1e99 > 0", "unknown"),
        ("1.1 * 100 == 110 and not 0.1 + 0.2 > 0.3 and 0.1 + 0.2 - 0.3 == 0", "True"),
        ("crossesAbove(close, 11) and crossesBelow(11, close)", "True"),
        ("crossesAbove(close, 10)", "False"),
        ("crossesBelow(close, 11.5)[2]", "True"),
        ("crossesAbove(close, sma(5))", "unknown"),
        ("sector in ['Tech', \"Énergie\"] and sector != 'énergie' and close not in [n, -14]", "True"),
        ("type not in ['buy']", "unknown"),
        ("'buy' in window.types and 'sell' not in window.types and window.signalCount == 2", "True"),
        ("ta.rsi14 < 30 and conviction.buyZoneActive and ind.2x and ind.word == 'up' and yield > 2", "True"),
        ("ind.word > 1", "unknown"),
        ("not strength > 1", "unknown"),
        ("of('spy', close[1] == 220 and sma(4) == 177.5)", "True"),
        ("of('SPY', close)[4] == 100 and sma(of('SPY', close) / close, 3) == 50 / 3", "True"),
        ("of('SPY', close)[3] > 0", "unknown"),
        ("sma(of('SPY', close), 4) > 0", "unknown"),
        ("of('OLD', close) > 0", "unknown"),
        ("not of('NONE', close > 0)", "unknown"),
        ("\n  close > 1\n\tand price >\n sma(2)\n", "price > 12.5"),
        ("close < 1 and price > 1", "False"),
        ("volume > 1 and price > 1", "price > 1.0 and unknown"),
        ("price > volume", "unknown"),
        ("not (price > 1 or barsHeld in [n, 3])", "not (price > 1.0 or barsHeld in [2.0, 3.0])"),
    ],
)
def test_what_a_condition_binds_to(text, bound):
    assert bind(condition(text), subject()) == bound
    assert is_live(bound) == ("price" in bound)


@pytest.mark.parametrize(
    ("bound", "live", "value"),
    [
        ("gainPct >= 10.0", Live(1.21, 1.1), True),
        ("gainPct", Live(5.0), 0),
        ("gainPct", Live(None, 5.0), None),
        ("peak - cost * barsHeld", Live(1.0, 2.0, 9.0, 3), 3),
        ("price > 1.0 and unknown", Live(0.5), False),
        ("price > 1.0 and unknown", Live(2.0), None),
        ("not price > 1.0", Live(), None),
        ("1.0 / barsHeld", Live(), None),
        ("-1e-07", Live(), -1e-7),
    ],
)
def test_live_values(bound, live, value):
    assert value_of(bound, live) == value


def joined(parts, pattern, *signs):
    return st.builds(pattern.format, parts, st.sampled_from(signs), parts)


NUMBERS = st.recursive(
    st.sampled_from(["X", "X", "sma(3)", "volume", "0", "-0.1", "1e22", "1e-7"]),
    lambda inner: joined(inner, "({} {} {})", *"+-*/") | joined(inner, "{1}({0}, -{2})", "min", "max"),
    max_leaves=5,
)
CONDITIONS = st.recursive(
    joined(NUMBERS, "({} {} {})", "<", ">=", "==", "!=") | NUMBERS.map("({} in [14, -1])".format),
    lambda inner: joined(inner, "({} {} {})", "and", "or", "==") | inner.map("(not {})".format),
    max_leaves=4,
)


@settings(max_examples=150, deadline=None)
@given(st.tuples(st.just(number), NUMBERS) | st.tuples(st.just(condition), CONDITIONS))
def test_storing_a_bound_expression_changes_nothing(case):
    read, text = case
    in_two_steps = value_of(bind(read(text.replace("X", "price")), subject()), Live(14.0))
    assert in_two_steps == value_of(bind(read(text.replace("X", "close")), subject()), Live())


@pytest.mark.parametrize(
    "text",
    [
        *(f"close * 1.1 {sign} 12.1" for sign in ("<=", ">=", "==", "!=")),
        *("close < 11", "close > sma(2)", "volume > 1", "crossesAbove(volume, 2)", "crossesBelow(close, close[9])"),
        "crossesAbove(close * 1.1, 12.1)",
        "crossesBelow(sma(2), close[1]) or volume == 2",
        "not (close > 11)[2] and 1 / (close - close[1]) > 0",
        'of("SPY", close) > 15 * close',
        "close in [11, 12] and price > 0",
        "(close > 11 and yield > 0) or (close < 11 and price > 0)",
        "close[20] > 0",
    ],
)
def test_the_bars_rule_a_condition_out_on_just_the_days_when_it_binds_to_false(text):
    own = chart(10, 11, 12, 11, 11, 14, 9, volumes=[1, None, 2, 2, 3, None, 2])
    known, expression = subject(A=own), condition(text)
    bound = [bind(expression, known._replace(day=day + timedelta(1))) for day in own.days]
    assert list(ruled_out(expression.root, "A", known.charts)) == [each == "False" for each in bound]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([10, 11, 12]), min_size=1, max_size=9),
    st.sampled_from(["X > Y", "X < Y", "crossesAbove(X, Y)", "crossesBelow(X, Y)", "X > Y or not (X < Y)"]),
    st.permutations(["close * 1.1", "12.1", "sma(2) * 1.1"]),
)
def test_no_day_is_ruled_out_on_which_a_near_tie_could_pass(closes, text, sides):
    known, expression = subject(A=chart(*closes)), condition(text.replace("X", sides[0]).replace("Y", sides[1]))
    bound = [bind(expression, known._replace(day=day + timedelta(1))) for day in known.charts["A"].days]
    is_out = ruled_out(expression.root, "A", known.charts)
    assert {each for each, out in zip(bound, is_out, strict=True) if out} <= {"False"}


def test_a_series_that_reads_another_chart_follows_that_chart():
    expression, own = number("sma(of('SPY', close), 2)"), chart(1, 1)
    bound = [bind(expression, subject(A=own, SPY=other)) for other in (chart(), chart(2, 4), chart(4, 6))]
    assert bound == ["unknown", "3.0", "5.0"]


def test_a_symbol_without_bars_is_unknown_but_can_read_another():
    assert bind(number("sma(1)"), subject(symbol="NEW")) == bind(number("close"), subject(day=0)) == "unknown"
    assert bind(number("of('SPY', close)"), subject(symbol="NEW")) == "280.0"


def test_an_indicator_starts_again_after_an_unknown_value():
    gapped = chart(1, 1, 1, 1, 1, volumes=[2, 4, None, 6, 8])
    bound = [bind(number("ema(volume, 2)"), subject(day, A=gapped)) for day in range(2, 6)]
    assert bound == ["3.0", "unknown", "unknown", "7.0"]


def test_what_an_expression_needs():
    found = condition("price > highest(high, 55)[1] and of('brk-b', crossesAbove(close, sma(9))) and ta.rsi2 < 9")
    assert (found.fields, found.other_symbols, found.bars_needed, found.is_live) == ({"ta.rsi2"}, {"BRK.B"}, 56, True)
    assert [number(text).bars_needed for text in ("cost * half", "close", "rsi(1000)")] == [0, 1, BARS_MAX]


def test_terms():
    text = "price > sma(n) and not close >\n high[1] and of('SPY', close > sma(2)) or type not in ['x'] or close > 1"
    assert terms(condition(text), subject(), Live(13.0)) == [
        ("price > sma(n)", True),
        ("price", 13),
        ("sma(n)", 12.5),
        ("close > high[1]", True),
        ("close", 14),
        ("high[1]", 12),
        ("of('SPY', close > sma(2))", True),
        ('of("SPY", close)', 280),
        ('of("SPY", sma(2))', 250),
        ("type not in ['x']", None),
        ("type", None),
        ("close > 1", True),
    ]
    assert terms(condition("(1 + 1) < 3 < ((4))"), subject(), Live()) == [("(1 + 1) < 3", True), ("3 < ((4))", True)]
    assert [each.text for each in terms(number("highest(high, 2)[1]"), subject(), Live())] == ["highest(high, 2)[1]"]
    assert terms(number("of('SPY', close - open[1]) * half"), subject(), Live())[1:] == [
        ('of("SPY", close)', 280),
        ('of("SPY", open[1])', 220),
        ("half", 0.5),
    ]


@pytest.mark.parametrize(
    ("marked", "says"),
    [
        ("close > 1 «AND» open > 1", "`and`"),
        ("close > 1 «&&» open > 1", "`and`"),
        ("roc(5) > «5%»", "`5` to compare with `roc` or `gainPct`, or `0.05`"),
        ("close > «sma200»", "`sma(200)`"),
        ("close > «sma»", "`sma(20)`"),
        ("close «=» 1", "`==`"),
        ("close «≥» 1", "`>=`"),
        ("close «above» open", "`>`"),
        ("volume > «1.5M»", "`1_500_000`"),
        ("min(volume, 1,«000») > 1", "commas"),
        ("«52w_high» > 1", "digit"),
        ("close «^» 2 > 1", "powers"),
        ("close > 1 «#» why", "comment"),
        ("sector == 'Énergie 株' and\n «clsoe» > 1", "`close`"),
        ("«ta.rsii21» > 1", "`ta.rsi21`"),
        ("«SMA»(5) > 1", "`sma`"),
        ("«crossover»(close, open)", "`crossesAbove`"),
        ("«close»(1) > 1", "`close[1]`"),
        ("«__import__»('os')", "unknown function"),
        ("sector == «Energy»", '`"Energy"`'),
        ("sector in ['a', «1»]", "text is needed"),
        ("«sector» > 1", "a number is needed"),
        ("«window.types» == 'buy'", "in field"),
        ("close in [«open»]", "only numbers"),
        ("«rsi(2)»", "a condition is needed"),
        ("(«close > 1») + 1 > 0", "a number is needed"),
        ("«peak» > 1", "hides"),
        ("close[«-1»] > 1", "look ahead"),
        ("close[«1 - n»] > 1", "look ahead"),
        ("close[«barsHeld»] > 1", "a number or a param"),
        ("close[1«:»2]", "ranges"),
        ("sma(«half») > 1", "not 0.5"),
        ("sma(«1001») > 1", "1 to 1000"),
        ("rsi(«1») > 1", "2 to 1000"),
        ("«sma(20, close)» > 1", "`sma(close, 20)`"),
        ("«atr(close, 5)» > 1", "`atr(14)`"),
        ("«macd(26, 12)» > 1", "shorter"),
        ("sma(«price», 5) > 1", "no history"),
        ("«cost»[1] > 1", "no history"),
        ("crossesAbove(«ta.rsi2», close)", "no history"),
        ("of('SPY', «price» > 1)", "no history"),
        ("of(«SPY», close > 1)", '`of("SPY", close)`'),
        ("of(«'S P'», close > 1)", "not a US stock symbol"),
        ("close > 2 «atr»(5)", "operator is missing"),
        ("close > sma«(»5", "never closed"),
        ("close > 1«)»", "no matching"),
        ("close > 1 «and»", "value is missing"),
        ("  close > «>» 1", "cannot come here"),
        ("close > «1e999»", "at most"),
        ("«close[1000][1000][1000][1000][1000] > 1»", "5,000"),
    ],
)
def test_a_mistake_is_pointed_at(marked, says):
    with pytest.raises(ExpressionError) as caught:
        condition(marked.replace("«", "").replace("»", ""))
    assert says in caught.value.message
    assert (caught.value.start, caught.value.end) == (marked.index("«"), marked.index("»") - 1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("1" * 2001, "2,000 characters"),
        ("(" * 900 + "1" + ")" * 900, "40 deep"),
        ("-" * 1999 + "1", "40 deep"),
        ("1+" * 999 + "1", "40 deep"),
        (f"max({', '.join(f'sma({n})' for n in range(1, 32))})", "30 different"),
        (" \n", "empty"),
    ],
    ids=range(6),
)
def test_limits(text, says):
    with pytest.raises(ExpressionError, match=says):
        number(text)


PIECES = (
    "close price sma of min macd n sector ind.a not in and 1 .5 1. 'A' '' ( ( ) ) [ ] , - + * < == . é \0 \\ \ud800"
)


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\n"]), max_size=9).map("".join), st.sampled_from(Kind))
def test_any_text_is_refused_with_a_place_or_can_be_worked_out(text, kind):
    try:
        expression = parse(text, kind, SCOPE)
    except ExpressionError as error:
        assert 0 <= error.start <= error.end <= len(text)
    else:
        terms(expression, subject(), Live(1.0))


def test_the_caret_counts_columns_of_the_line_with_the_mistake():
    text = "close > 1 and\n  sector == '株e\u0301'\tor clsoe > 1\nor true"
    shown = point_at(text, text.index("clsoe"), text.index("clsoe") + 5)
    assert shown == ("sector == '株e\u0301' or clsoe > 1", " " * 19 + "^^^^^")
