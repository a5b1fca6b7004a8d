"""The audit log on disk: `audit.jsonl`, with earlier months beside it as `audit-YYYY-MM.jsonl`."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from cortex_cli.store.disk import Disk

CURRENT = "audit.jsonl"
_EARLIER = re.compile(r"audit-\d{4}-\d\d\.jsonl")
_LINE_START = re.compile(rb'\{"seq": ?(\d+), ?"ts": ?"(\d{4}-\d\d)')
_BLOCK = 1 << 22
_FIRST_BLOCK = 1 << 13


class Stamp(NamedTuple):
    seq: int
    month: str


def stamp_of(line: bytes) -> Stamp | None:
    found = _LINE_START.match(line)
    return Stamp(int(found[1]), found[2].decode()) if found else None


class Log:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk

    def files(self) -> list[str]:
        """Oldest first."""
        return [*filter(_EARLIER.fullmatch, self._disk.names()), CURRENT]

    def last_seq(self) -> int:
        last = next(filter(None, map(stamp_of, self.backwards())), None)
        return last.seq if last else 0

    def backwards(self) -> Iterator[bytes]:
        """Whole lines, newest first. The cost depends on how many are taken, not on the length of the log."""
        yield from self._backwards_in(CURRENT)
        for name in reversed(self.files()[:-1]):
            yield from self._backwards_in(name)

    def _backwards_in(self, name: str) -> Iterator[bytes]:
        end, block, carried = self._whole_lines_end(name), _FIRST_BLOCK, b""
        while end > 0:
            start = max(0, end - block)
            lines = ((self._disk.read(name, start, end - start) or b"") + carried).split(b"\n")
            carried = lines.pop(0) if start else b""
            yield from filter(None, reversed(lines))
            end, block = start, min(block * 4, _BLOCK)

    def _whole_lines_end(self, name: str) -> int:
        """Where the file would end without half a line left by a kill."""
        end = self._disk.size(name) or 0
        while end > 0:
            start = max(0, end - _FIRST_BLOCK)
            newline = (self._disk.read(name, start, end - start) or b"").rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
            end = start
        return 0

    def forwards(self, containing: Sequence[bytes] = ()) -> Iterator[bytes]:
        """Whole lines, oldest first; with `containing`, only those that hold any of those texts."""
        for name in self.files():
            offset, carried = 0, b""
            while block := self._disk.read(name, offset, _BLOCK):
                offset += len(block)
                whole, _, carried = (carried + block).rpartition(b"\n")
                yield from _lines_containing(whole, containing) if containing else filter(None, whole.split(b"\n"))

    def append(self, lines: Sequence[bytes]) -> None:
        """Add the lines that are not there yet, so that repeating an interrupted append is harmless."""
        last_seq = self.last_seq()
        missing = list(dropwhile(lambda line: not (stamp := stamp_of(line)) or stamp.seq <= last_seq, lines))
        end = self._whole_lines_end(CURRENT)
        if missing and end and (earlier := self._name_to_roll_to(missing[0])):
            self._disk.write_from(CURRENT, end, b"")
            self._disk.rename(CURRENT, earlier)
            end = 0
        if missing or end != (self._disk.size(CURRENT) or 0):
            self._disk.write_from(CURRENT, end, b"".join(missing))

    def _name_to_roll_to(self, next_line: bytes) -> str | None:
        """Files roll only towards later months, so their names sort as their events do, even under `--now`."""
        first, coming = stamp_of(self._disk.read(CURRENT, 0, 64) or b""), stamp_of(next_line)
        if not (first and coming and coming.month > first.month):
            return None
        name = f"audit-{first.month}.jsonl"
        return name if all(earlier < name for earlier in self.files()[:-1]) else None


def _lines_containing(block: bytes, texts: Sequence[bytes]) -> Iterator[bytes]:
    starts = set()
    for text in texts:
        found = block.find(text)
        while found >= 0:
            starts.add(block.rfind(b"\n", 0, found) + 1)
            found = block.find(text, found + 1)
    for start in sorted(starts):
        end = block.find(b"\n", start)
        yield block[start:end] if end >= 0 else block[start:]
