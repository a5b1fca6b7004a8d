"""What plugins are shown: frozen copies that lead to nothing of ours."""

from collections.abc import Iterable
from types import MappingProxyType

from cortex_cli import plugin
from cortex_cli.domain.book import Book
from cortex_cli.domain.signals import Signal


def copy_positions(book: Book) -> tuple[plugin.Position, ...]:
    return tuple(
        plugin.Position(
            symbol=each.symbol,
            shares=each.shares,
            cost=each.cost,
            price=book.marks.price(each.symbol),
            peak=each.peak,
            opened_at=each.opened_at,
            entry_rule=each.entry_rule,
        )
        for each in book.positions.values()
        if each.shares
    )


def copy_signals(signals: Iterable[Signal]) -> tuple[plugin.Signal, ...]:
    return tuple(
        plugin.Signal(
            source=each.source,
            symbol=each.symbol,
            type=each.type,
            timestamp=each.timestamp,
            strength=each.strength,
            confidence=each.confidence,
            fields=MappingProxyType(dict(each.fields)),
        )
        for each in signals
    )
