"""How each stored document gets from an earlier release's format to today's. Only an old document imports this."""

from collections.abc import Callable
from typing import Any

from cortex_cli.store.migrations.book import from_format_1

Migration = Callable[[dict[str, Any]], dict[str, Any]]

MIGRATIONS: dict[str, tuple[Migration, ...]] = {"book": (from_format_1,)}
"""By the first word of a document's name. The first turns version 1 into version 2, and so on."""
