"""Which capabilities are MCP tools, and under what names. `arm` and `resume` are left out on purpose."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import mcp_types as types

_PAGE = {"limit": 50}
_PATH_FORMATS = ("path", "file-path", "directory-path")


class Binding(NamedTuple):
    """`defaults` can be overridden by the client. `hidden` inputs cannot be given."""

    capability: str
    defaults: Mapping[str, Any] = {}
    hidden: tuple[str, ...] = ()
    reaches_services: bool = False
    destructive: bool = False
    idempotent: bool = False


BINDINGS = {
    "get_status": Binding("status", hidden=("refresh",)),
    "get_positions": Binding("positions", _PAGE),
    "get_proposals": Binding("proposals", _PAGE),
    "get_orders": Binding("orders", _PAGE),
    "get_transactions": Binding("trades", _PAGE, hidden=("csv",)),
    "get_audit": Binding("audit", _PAGE),
    "why": Binding("why"),
    "confirm_proposal": Binding("confirm", reaches_services=True, destructive=True, idempotent=True),
    "reject_proposal": Binding("reject", destructive=True, idempotent=True),
    "halt": Binding("halt", destructive=True, idempotent=True),
    "run_intake": Binding("intake", reaches_services=True, destructive=True),
    "run_manage": Binding("manage", reaches_services=True, destructive=True),
    "get_strategy": Binding("profile.get"),
    "validate_strategy": Binding("profile.check"),
    "save_strategy": Binding("profile.save", destructive=True, idempotent=True),
    "replay": Binding("replay", {"brief": True}),
    "scorecard": Binding("scorecard"),
    "list_portfolios": Binding("portfolios", reaches_services=True),
    "get_connections": Binding("connections"),
    "get_capabilities": Binding("research.capabilities"),
    "start_analysis": Binding("research.start"),
    "get_analysis_status": Binding("research.status"),
    "get_analysis_result": Binding("research.result"),
    "list_analyses": Binding("research.list"),
    "cancel_analysis": Binding("research.cancel", destructive=True, idempotent=True),
    "delete_analysis": Binding("research.delete", destructive=True, idempotent=True),
    "list_indicators": Binding("indicator.list"),
    "agent_brief": Binding("agent.brief"),
    "agent_audit": Binding("agent.audit"),
    "agent_submit": Binding("agent.submit", reaches_services=True, destructive=True),
    "agent_account": Binding("agent.account"),
}


class Tool(NamedTuple):
    binding: Binding
    read_only: bool
    listing: types.Tool


def tools_from(capabilities: Iterable[Mapping[str, Any]], *, read_only: bool) -> dict[str, Tool]:
    """The tools by name, from `cortex capabilities --schemas`. A plugin's tool gets the most cautious hints."""
    by_id = {each["id"]: each for each in capabilities}
    bindings = dict(BINDINGS)
    for name in by_id:
        if name.startswith("user."):
            bindings.setdefault(re.sub(r"\W", "_", name), Binding(name, reaches_services=True, destructive=True))
    tools = (_tool(name, binding, by_id[binding.capability]) for name, binding in bindings.items())
    return {tool.listing.name: tool for tool in tools if tool.read_only or not read_only}


def _holds_path(schema: object, models: Mapping[str, Any]) -> bool:
    """Whether a JSON Schema has a file path anywhere in it. Each model is visited once, as it may refer to itself."""
    if isinstance(schema, list):
        return any(_holds_path(each, models) for each in schema)
    if not isinstance(schema, dict):
        return False
    if (name := str(schema.get("$ref")).rpartition("/")[2]) in models:
        return _holds_path(models[name], {key: each for key, each in models.items() if key != name})
    return schema.get("format") in _PATH_FORMATS or _holds_path(list(schema.values()), models)


def _tool(name: str, binding: Binding, capability: Mapping[str, Any]) -> Tool:
    """The tool for one capability. Path inputs are left out, so that a client cannot name a file on this machine."""
    schema = dict(capability["inputSchema"])
    schema["properties"] = {
        key: each | ({"default": binding.defaults[key]} if key in binding.defaults else {})
        for key, each in schema.get("properties", {}).items()
        if key not in binding.hidden and not _holds_path(each, schema.get("$defs", {}))
    }
    is_read = capability["effect"] == "read"
    listing = types.Tool(
        name=name,
        title=capability["title"],
        description=capability["description"],
        input_schema=schema,
        output_schema=capability["outputSchema"],
        annotations=types.ToolAnnotations(
            read_only_hint=is_read,
            destructive_hint=binding.destructive and not is_read,
            idempotent_hint=binding.idempotent or is_read,
            open_world_hint=binding.reaches_services,
        ),
    )
    return Tool(binding, is_read, listing)
