"""A profile's expressions, as `validate` and the other commands see them."""

import pytest

from cortex_cli.app.valid_profile import standard_checks
from cortex_cli.profile.validation import dotted, validate_text

SOURCES = "sources: [{type: file, name: open}, {type: file, name: typed, fields: {score: number}}]\n"


def findings(keys, *, warning=False):
    found = validate_text(f"{SOURCES}strategies: [{{name: a, {keys}}}]", "p.yaml", standard_checks).findings
    return [f"{dotted(each.path)}: {each.message}" for each in found if each.warning == warning]


@pytest.mark.parametrize(
    ("keys", "place", "says"),
    [
        ("universe: [KO], buyWhen: close", "buyWhen", "a condition is needed"),
        ("universe: [KO], sellWhen: close", "sellWhen", "a condition is needed"),
        ("universe: [KO], rankBy: close > 1", "rankBy", "a number is needed"),
        ("universe: [KO], buyLimit: close > 1", "buyLimit", "a number is needed"),
        ("universe: [KO], exit: {stopAt: cots}", "exit.stopAt", "`cost`"),
        ("universe: [KO], exit: {targetAt: cots}", "exit.targetAt", "`cost`"),
        ("universe: [KO], buyWhen: strength > 0", "buyWhen", "only a strategy with `source`"),
        ("source: typed, sellWhen: score > 0", "sellWhen", "`sellWhen` does not have"),
        ("source: typed, buyWhen: scor > 0", "buyWhen", "`score`"),
        ("source: open, sellWhen: anything > 0", "sellWhen", "unknown name"),
        ("universe: [KO], params: {close: 1}", "params.close", "hides"),
        ("universe: [KO], params: {close: 1}, rankBy: close", "rankBy", "hides"),
    ],
)
def test_each_expression_is_checked_in_its_own_scope(keys, place, says):
    [found] = findings(keys)
    assert found.startswith(f"strategies[0].{place}: ")
    assert says in found


def test_a_source_strategy_has_its_signals_fields():
    assert not findings("source: typed, buyWhen: score > window.signalCount and daysToEarnings > 3, rankBy: strength")
    assert not findings("source: open, buyWhen: anything > 1, sellWhen: sector == 'x' or ta.rsi2 > ind.mine")


def test_a_misspelt_name_that_could_be_a_column_is_a_warning():
    assert any("`sma(200)`" in each for each in findings("source: open, buyWhen: close > sma200", warning=True))


BAD = """\
strategies:
  - name: dip
    universe: [KO]
    buyWhen: |
      close > sma(200)
      and high[1] > sma200
"""


def test_no_command_loads_a_profile_with_a_bad_expression(desk):
    path = desk.write("bad.yaml", BAD)
    for command in (("validate", path, "--offline"), ("intake", "--profile", path)):
        ran = desk.text(*command, code=2)
        lines = (ran.out + ran.err).splitlines()
        [at] = [at for at, line in enumerate(lines) if "bad.yaml:4: strategies[0].buyWhen: unknown name" in line]
        assert lines[at + 1].endswith(" and high[1] > sma200")
        assert lines[at + 2].index("^^^^^^") == lines[at + 1].index("sma200")


def test_a_plain_number_is_an_expression():
    assert not findings("universe: [KO], buyLimit: 50, exit: {stopAt: 45.5}")
