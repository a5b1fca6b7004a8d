from collections.abc import Iterator

from cortex_cli.capabilities.strategy.profile_edit import ProfileView, Saved
from cortex_cli.cli.output import Attention, Block, Verbatim
from cortex_cli.cli.render.validate import validate

check = validate


def get(result: ProfileView) -> Iterator[Block]:
    yield Verbatim(result.model_dump_json(include={"revision", "profile"}, indent=2, ensure_ascii=True) + "\n")


def save(result: Saved) -> Iterator[Block]:
    yield from validate(result)
    yield f"Saved as revision {result.revision}."
    yield from map(Attention, result.notes)
