"""The parts of `cortex agent brief`. The text is in prompts/, roles/ and templates/."""

import json
from typing import Any

from cortex_cli.desk.documents import BYTES_MAX, ITEMS_MAX, MarketContext, TradeThesis
from cortex_cli.desk.policy import resource
from cortex_cli.profile.schema import Profile


def prompts() -> list[dict[str, str]]:
    paths = {name: f"prompts/{name}.md" for name in ("system", "context_request", "thesis")}
    return [{"id": name, "language": "en", "path": path, "template": resource(path)} for name, path in paths.items()]


def role(profile: Profile) -> dict[str, str]:
    settings, path = profile.agent, f"roles/{profile.agent.role}.md"
    return {
        "id": settings.role,
        "role": settings.role,
        "language": "en",
        "path": path,
        "template": resource(path) + (settings.role_notes or ""),
        "sizing_contract": "The thesis gives the size. One over a cap is refused, not trimmed.",
        "exit_contract": f"Your exits apply{', with' if settings.use_profile_exits else ', not'} the profile's.",
        "safety_boundary": "Public data and a paper account only.",
    }


def output_contract() -> dict[str, Any]:
    models = {"market_context": MarketContext.model_json_schema(), "trade_thesis": TradeThesis.model_json_schema()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        "templates": {name: json.loads(resource(f"templates/{name}.json")) for name in models},
        "schemas": {name: dialect | schema for name, schema in models.items()},
    }


def boundaries(profile: Profile) -> dict[str, Any]:
    return {
        "paper_only": True,
        "long_only": True,
        "max_leverage": 1,
        "max_data_age_seconds": profile.agent.max_data_age_seconds,
        "min_confidence": float(profile.agent.min_confidence),
        "max_document_bytes": BYTES_MAX,
        "max_items": ITEMS_MAX,
        "caps": profile.caps.model_dump(mode="json", by_alias=False),
    }
