"""The built-in backend: analysts, a debate, a trader, a risk review and a rating. Each step is one model call."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

from cortex_cli.adapters.claude.client import DATA_RULE, Answer, ClaudeClient, ModelFailure, as_data
from cortex_cli.domain.errors import CortexError
from cortex_cli.domain.secrets import scrub
from cortex_cli.research.evidence.record import Evidence
from cortex_cli.research.job import Analysis, Rating, Request, markdown_report

M = TypeVar("M", bound=BaseModel)
TOKENS_MAX = 8000
_PROMPTS = Path(__file__).with_name("prompts")
_DISCUSSIONS = {
    "shallow": ("bull", "bear", "trader", "risk"),
    "deep": (*("bull", "bear") * 3, "trader", "aggressive", "conservative", "risk"),
}
_TITLES = {
    "bull": "Bull case",
    "bear": "Bear case",
    "trader": "Trader's plan",
    "aggressive": "Risk: the case for more",
    "conservative": "Risk: the case for less",
    "risk": "Risk review",
}


class Contribution(BaseModel):
    text: Annotated[str, Field(min_length=1)]


class FinalRating(BaseModel):
    reasoning: str
    summary: str
    rating: Rating | None
    confidence: Annotated[float, Field(ge=0, le=1)] | None


@dataclass
class _Calls:
    """Makes and counts a run's model calls. Each is logged before it is sent, so a killed run still shows its cost."""

    claude: ClaudeClient
    model: str
    request: Request
    log: Path
    count: int = 0
    tokens: Counter[str] = field(default_factory=Counter)

    def ask(self, step: str, material: object, schema: type[M]) -> M:
        request = self.request
        system = "\n".join([*((_PROMPTS / f"{name}.md").read_text("utf-8") for name in ("desk", step)), DATA_RULE])
        subject = {"symbol": request.symbol, "assetType": request.asset_type, "date": request.date}
        prompt = f"Step: {step}\nRequest: {as_data(subject | {'language': request.language})}\n{as_data(material)}"
        self.count += 1
        self._record(step, model=self.model, system=system, prompt=prompt)
        try:
            answer = self.claude.ask(self.model, system, prompt, schema, TOKENS_MAX)
        except ModelFailure as failure:
            self._record_reply(step, failure, error=failure.message)
            raise ModelFailure(f"the {step} step failed: {failure.message}") from None
        self._record_reply(step, answer)
        return answer.value

    def _record_reply(self, step: str, reply: Answer[Any] | ModelFailure, **more: str) -> None:
        used = {"inputTokens": reply.input_tokens, "outputTokens": reply.output_tokens}
        self.tokens.update(used)
        self._record(step, reply=reply.text, **used, **more)

    def _record(self, step: str, **entry: object) -> None:
        with self.log.open("a") as file:
            file.write(scrub(json.dumps({"call": self.count, "step": step, **entry})) + "\n")


def run_pipeline(claude: ClaudeClient, model: str, calls_max: int, request: Request, folder: Path) -> Analysis:
    """Raises before any model call if there is no data, or the run would need too many calls."""
    by_analyst = {name: Evidence.load(folder, name) for name in request.analysts}
    discussion = _DISCUSSIONS[request.depth]
    data = [
        f"- {name}, {line}"
        for name, evidence in by_analyst.items()
        for line in [*(f"{source}: used" for source in evidence.sources), *evidence.notes]
    ]
    if not (informed := sum(bool(evidence.sources) for evidence in by_analyst.values())):
        lines = [f"there is no data for {request.symbol} up to {request.date}", *data]
        raise CortexError("\n".join(lines), code="no_data")
    if (needed := informed + len(discussion) + 1) > calls_max:
        message = f"this run needs {needed} model calls, and research.maxModelCalls is {calls_max}"
        raise CortexError(message, code="call_limit")
    calls = _Calls(claude, model, request, folder / "calls.jsonl")
    reports = {
        name: calls.ask(name, evidence.sources, Contribution).text if evidence.sources else "No data, so no view."
        for name, evidence in by_analyst.items()
    }
    turns: list[dict[str, str]] = []
    material = {"reports": reports, "discussion": turns}
    for step in discussion:
        turns.append({"speaker": step, "text": calls.ask(step, material, Contribution).text})
    decision = calls.ask("decision", material, FinalRating)
    confidence = decision.confidence if decision.rating else None
    sections = [
        ("Decision", f"{decision.summary}\n\n{decision.reasoning}"),
        *((f"{name.capitalize()} analyst", text) for name, text in reports.items()),
        *((_TITLES[turn["speaker"]], turn["text"]) for turn in turns),
        ("Data", "\n".join(data)),
    ]
    state = material | {"model": model, **calls.tokens, "decision": decision.model_dump()}
    report = markdown_report(request, decision.rating, confidence, sections)
    return Analysis(decision.rating, confidence, decision.summary, report, state, calls.count)
