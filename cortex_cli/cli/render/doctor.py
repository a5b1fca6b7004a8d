from collections.abc import Iterator

from cortex_cli.capabilities.account.doctor import Health
from cortex_cli.cli.output import Attention, Block


def doctor(result: Health) -> Iterator[Block]:
    """Under --quiet a passing check prints nothing, so cron mails only when action is due."""
    line = str if result.ok else Attention
    for finding in result.findings:
        yield line(f"{finding.severity} ({finding.check}): {finding.message}")
        yield line(f"  fix: {finding.fix}")
    if result.ok:
        yield "Nothing needs action." if result.findings else "All is well."
