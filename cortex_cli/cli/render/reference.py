import json
from collections.abc import Iterator
from itertools import groupby

from cortex_cli.capabilities.strategy.reference import Fields, Schema, Strategy, Templates
from cortex_cli.cli.output import Attention, Block, Table, Verbatim
from cortex_cli.domain.fields import PERIOD_MAX

_INTRODUCTION = f"""# Datapoints

Every built-in field that a rule card can test. `cortex fields --markdown` writes this page.

Numbers take `== != >= > <= <`, strings and booleans `==` and `!=`, and lists `has`. A missing field fails every
operator. N is any number of days from 2 to {PERIOD_MAX}. The groups `ta`, `conviction` and `predictions` are fetched
only when a rule names them. A `file`, `http` or `mcp` source adds its own columns as fields.
"""


def fields(result: Fields) -> Iterator[Block]:
    if not result.markdown:
        rows = [(each.group, each.name, each.type, each.description) for each in result.fields]
        yield Table(("Group", "Field", "Type", "Meaning"), rows)
        return
    yield Verbatim(_INTRODUCTION)
    for group, members in groupby(result.fields, lambda each: each.group):
        yield from ("", f"## {group}", "", "| Field | Type | Meaning |", "|---|---|---|")
        yield from (f"| `{each.name}` | {each.type} | {each.description} |" for each in members)


def schema(result: Schema) -> Iterator[Block]:
    yield Verbatim(result.model_dump_json(indent=2) + "\n")


def strategy(result: Strategy) -> Iterator[Block]:
    yield from (Attention(f"warning: {warning}") for warning in result.warnings)
    for heading, sentences in result.sections.items():
        yield heading
        yield from (f"  {sentence}" for sentence in sentences)


def template(result: Templates) -> Iterator[Block]:
    if len(result.templates) > 1:
        yield Table(("Name", "Does", "Needs"), [(each.name, each.about, each.needs) for each in result.templates])
        return
    (chosen,) = result.templates
    card = chosen.card
    yield f"# {chosen.about}. Needs {chosen.needs}. Paste it under entry.rules."
    yield f"- label: {card['label']}"
    yield from [f"  source: {card['source']}"] if "source" in card else []
    yield "  constraints:" + ("" if card["constraints"] else " []")
    for each in card["constraints"]:
        yield f'    - {{field: {each["field"]}, op: "{each["op"]}", value: {json.dumps(each["value"])}}}'
