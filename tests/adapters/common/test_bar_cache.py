from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from cortex_cli.adapters.common.bars import cache as bar_cache
from cortex_cli.store.disk import Disk
from cortex_cli.store.files import FileStore
from tests.support.bars import TODAY, walk

BARS = walk(100, seed=3)


@pytest.fixture
def rig(tmp_path):
    def bars(symbols, count, before):
        with rig.store.transaction():  # The lock is free while fetching.
            rig.asked.append(list(symbols))
        return {symbol: BARS[-count:] for symbol in symbols if symbol != "NONE"}

    rig = SimpleNamespace(asked=[], time=datetime(2026, 3, 2, 15, tzinfo=UTC), store=FileStore(Disk(tmp_path)))
    inner, clock = SimpleNamespace(bars=bars), SimpleNamespace(now=lambda: rig.time)
    rig.bars = bar_cache.CachedHistory(inner, "alpaca", rig.store, clock, Decimal(15)).bars
    return rig


def test_only_what_is_missing_short_or_old_is_fetched(rig):
    assert rig.bars(["ACME", "NONE"], 80, TODAY) == {"ACME": BARS[-80:]}
    assert rig.bars(["ACME", "NONE", "BOLT"], 70, TODAY) == {"ACME": BARS[-70:], "BOLT": BARS[-70:]}
    rig.bars(["ACME", "BOLT"], 80, TODAY)
    rig.time += timedelta(minutes=15)
    rig.bars(["ACME"], 80, TODAY)
    rig.bars(["ACME"], 80, TODAY + timedelta(days=1))
    assert rig.asked == [["ACME", "NONE"], ["BOLT"], ["BOLT"], ["ACME"], ["ACME"]]


def test_a_damaged_cache_is_fetched_again(rig, tmp_path):
    rig.bars(["ACME"], 15, TODAY)
    path = tmp_path / "bars-alpaca-short.json"
    path.write_text(path.read_text().replace(",1000", ",x"))
    assert rig.bars(["ACME"], 15, TODAY) == {"ACME": BARS[-15:]}


def test_the_oldest_entries_make_room(rig, monkeypatch):
    monkeypatch.setattr(bar_cache, "SYMBOLS_MAX", 2)
    for symbol in ("A", "B", "C", "B", "A"):
        rig.time += timedelta(seconds=1)
        rig.bars([symbol], 15, TODAY)
    assert rig.asked == [["A"], ["B"], ["C"], ["A"]]
