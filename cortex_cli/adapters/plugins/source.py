"""A plugin's rows as signals, checked like the rows of any file or feed."""

from collections.abc import Mapping
from copy import deepcopy
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from cortex_cli.adapters.common.tables.rows import signals_in_data
from cortex_cli.adapters.plugins.guard import PluginBug, PluginCall
from cortex_cli.adapters.plugins.registry import Plugins
from cortex_cli.engine.ports import Poll
from cortex_cli.plugin import SourceRequest
from cortex_cli.profile.sources import PluginSource

SECONDS_MAX = 30.0
ROWS_MAX = 10_000


class PluginSignals:
    def __init__(self, settings: PluginSource, plugins: Plugins) -> None:
        self.name, self._settings, self._plugins = settings.label, settings, plugins

    def poll(self, cursor: Mapping[str, Any], now: datetime) -> Poll:
        settings, what = self._settings, f"plugin {self._settings.plugin}"
        source = self._plugins.find("sources", settings.plugin)

        def read() -> object:
            rows = list(islice(source(SourceRequest(now=now, options=deepcopy(settings.options))), ROWS_MAX + 1))
            if len(rows) > ROWS_MAX:
                raise PluginBug(f"it is over the limit of {ROWS_MAX:,} rows")
            return to_jsonable_python([dict(row) if isinstance(row, Mapping) else row for row in rows])

        return Poll({"rows": signals_in_data(what, PluginCall(what, read, SECONDS_MAX).result(), settings, now)})
