"""One commit as one file. Once it is on disk the commit has happened, and anyone can finish applying it."""

import json
from dataclasses import field

from cortex_cli.domain.errors import DamagedState
from cortex_cli.domain.structs import mutable
from cortex_cli.store.codec import NewerFormat

PENDING = "commit.pending"
DONE = "commit.done"
_VERSION = 1


@mutable
class Commit:
    """On disk: a header line, a line for each file, then the audit lines."""

    last_seq: int
    files: dict[str, bytes] = field(default_factory=dict)
    caches: list[str] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)

    def room_needed(self) -> int:
        """The most that it adds to the disk: the journal, the audit lines, and each file with its backup."""
        return 2 * sum(map(len, self.lines)) + 3 * sum(map(len, self.files.values()))

    def encode(self) -> bytes:
        header = {
            "lastSeq": self.last_seq,
            "version": _VERSION,
            "files": list(self.files),
            "caches": self.caches,
            "lines": len(self.lines),
        }
        return b"".join([json.dumps(header).encode(), b"\n", *self.files.values(), *self.lines])

    @classmethod
    def decode(cls, name: str, raw: bytes) -> "Commit":
        try:
            first, *rest = (line + b"\n" for line in raw.split(b"\n")[:-1])
            header = json.loads(first)
            if header["version"] > _VERSION:
                raise NewerFormat(f"state/{name} was written by a newer release; upgrade Cortex")
            files = header["files"]
            if len(rest) != len(files) + header["lines"]:
                raise ValueError("it is cut short")
            return cls(header["lastSeq"], dict(zip(files, rest, strict=False)), header["caches"], rest[len(files) :])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedState(f"state/{name} is damaged ({error}); run `cortex recover`") from None


def last_seq_in(start: bytes) -> int:
    """From the first bytes of a commit file, or 0 if they make no sense."""
    digits = start.removeprefix(b'{"lastSeq": ').partition(b",")[0]
    return int(digits) if digits.isdigit() else 0
