"""The warning about order fields that are not followed."""

from collections.abc import Iterable, Iterator

from cortex_cli.domain.order_fields import POSITION_PARTS, part_named
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import RowSource

_NAMED_MAX = 10


def unfollowed(profile: Profile, buys: Iterable[tuple[str, Iterable[str]]]) -> Iterator[str]:
    """One warning for each source. `buys` has the source and the field names of each bullish signal.

    A built-in feed gets none: its quantities and targets are an analyst's own, and no order.
    """
    ignoring = (each for each in profile.sources if isinstance(each, RowSource) and not each.order_fields)
    names = {each.label: set[str]() for each in ignoring}
    for source, fields in buys:
        if source in names:
            names[source].update(fields)
    for source, seen in names.items():
        if found := sorted(name for name in seen if part_named(name) not in (None, *POSITION_PARTS)):
            listed = ", ".join(f"`{name}`" for name in found[:_NAMED_MAX])
            yield f"source {source}: the order fields {listed} are not followed, since `orderFields` is not true there"
