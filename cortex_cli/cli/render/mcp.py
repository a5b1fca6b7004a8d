"""Text output of `cortex mcp`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cortex_cli.cli.output import Block, Problem, Verbatim

if TYPE_CHECKING:
    from cortex_cli.mcp.command import ClientSetup


def mcp(result: ClientSetup) -> Iterator[Block]:
    """The advice goes to stderr, so that stdout can be saved as a client's configuration."""
    if result.mcp_servers:
        yield Problem("Claude Desktop: merge this into claude_desktop_config.json. Cursor: into ~/.cursor/mcp.json.")
        yield Verbatim(json.dumps({"mcpServers": result.mcp_servers}, indent=2) + "\n")
        yield Problem(f"Claude Code: {result.claude_code}")
    if result.bundle:
        yield f"Wrote {result.bundle}. Open it with Claude Desktop on this machine to install it."
