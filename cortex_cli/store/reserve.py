"""Room on the disk that is kept for exit work, so that a stop's order can be recorded when the disk is full.

The file is emptied to free it, so an empty one is spent, while a home that has none has not been given one yet.
"""

import errno
import os
from contextlib import suppress

from cortex_cli.store.disk import NO_ROOM, Disk

RESERVE = "reserve"
UNIT_BYTES = 1 << 20
_BOOK_COPIES = 8
"""A commit holds the book three times over, and a book grows while its positions are being sold."""
_AMPLE = 4
"""It is put back only if the disk has this many times its size, so that it is not freed again at once."""
_SMALL_COMMIT_BYTES = 64 << 10


class Reserve:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk

    def is_spent(self) -> bool:
        return self._disk.size(RESERVE) == 0

    def fault(self) -> str | None:
        """It only reads."""
        size, folder = self._disk.size(RESERVE), self._disk.folder
        if size == 0:
            return f"the disk of {folder} is full, and the room that was kept for exits is in use; free some space"
        if size is None and self._disk.free_bytes() < _SMALL_COMMIT_BYTES:
            return f"{folder} cannot be written: its disk is full"
        return None

    def keep(self) -> None:
        """Make it, put it back or let it grow with the books, if there is ample room. The caller holds the lock."""
        disk = self._disk
        books = (disk.size(name) or 0 for name in disk.names() if name.startswith("book-") and name.endswith(".json"))
        size, wanted = disk.size(RESERVE), (1 + _BOOK_COPIES * max(books, default=0) // UNIT_BYTES) * UNIT_BYTES
        if size and size >= wanted:
            return
        try:
            if disk.has_room(_AMPLE * wanted):
                disk.fill(RESERVE, wanted)
            elif size is None:
                disk.fill(RESERVE, 0)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise

    def free(self) -> bool:
        """Returns whether there was any."""
        if not self._disk.size(RESERVE):
            return False
        self._disk.empty(RESERVE)
        return True

    def free_if_full(self) -> None:
        """For what exit work writes before its first commit, such as a broker's renewed login."""
        with suppress(OSError):
            if self._disk.size(RESERVE) and not self._disk.has_room(_SMALL_COMMIT_BYTES):
                self.free()

    def require_room(self, size: int) -> None:
        """Refuse a large commit that might stop half way: exit work would have to finish it, with too little room."""
        if size > _SMALL_COMMIT_BYTES and not self._disk.has_room(size):
            raise OSError(errno.ENOSPC, f"{os.strerror(errno.ENOSPC)} ({1 + (size >> 20)} MiB is needed)")
