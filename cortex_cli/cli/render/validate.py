import json
from collections.abc import Iterator

from cortex_cli.capabilities.strategy.validate import ValidationView
from cortex_cli.cli.output import Attention, Block, Problem


def validate(result: ValidationView) -> Iterator[Block]:
    for kind, findings in (("error", result.errors), ("warning", result.warnings)):
        for finding in findings:
            place = f"{result.file}:{finding.line}" if finding.line else result.file
            yield Problem(": ".join(filter(None, (kind, place, finding.path, finding.message))))
    for change in result.changes or ():
        line = f"{change.path}: {json.dumps(change.old)} -> {json.dumps(change.new)}"
        yield Attention(f"! {line}  (loosens risk)") if change.loosens else f"  {line}"
    if result.changes == []:
        yield "No changes."
    if result.refused:
        yield Problem("refused: this edit loosens risk")
    elif result.ok:
        yield f"{result.file} is valid."
    else:
        yield f"{len(result.errors)} error(s), {len(result.warnings)} warning(s)."
