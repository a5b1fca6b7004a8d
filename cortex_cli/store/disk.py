"""The few file operations that the store is built on. The crash simulator swaps this class for one that fails."""

import errno
import os
import sys
import time
from contextlib import AbstractContextManager
from pathlib import Path

from cortex_cli.store.locks import hold_lock

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OWNER_ONLY = 0o600


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)


def replace_file(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Readers see the old content or the new. The caller holds a lock, and syncs the folder afterwards."""
    temporary = path.with_name(f".{path.name}.tmp")
    try:
        with open(temporary, "wb", opener=_open_private) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Disk:
    """Files by name within one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def is_writable(self) -> bool:
        return not self.folder.exists() or os.access(self.folder, os.W_OK)

    def free_bytes(self) -> int:
        if not self.folder.exists():
            return sys.maxsize
        usage = os.statvfs(self.folder)
        blocks = usage.f_bavail if os.geteuid() else usage.f_bfree
        return blocks * usage.f_frsize if usage.f_blocks else sys.maxsize  # Some file systems give no figures.

    def has_room(self, size: int) -> bool:
        """It claims the room for an instant where it can, since the free figure knows nothing of quotas."""
        from tempfile import TemporaryFile

        if self.free_bytes() < size:
            return False
        if sys.platform == "linux":
            try:
                with TemporaryFile(dir=self.folder) as file:
                    os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                return error.errno not in NO_ROOM
        return True

    def names(self, subfolder: str = "") -> list[str]:
        try:
            return sorted(os.listdir(self.folder / subfolder))
        except FileNotFoundError:
            return []

    def size(self, name: str) -> int | None:
        try:
            return (self.folder / name).stat().st_size
        except FileNotFoundError:
            return None

    def read(self, name: str, start: int = 0, length: int = -1) -> bytes | None:
        try:
            with open(self.folder / name, "rb") as file:
                file.seek(start)
                return file.read(length)
        except FileNotFoundError:
            return None

    def replace(self, name: str, content: bytes, *, durable: bool = True) -> None:
        path, is_nested = self.folder / name, "/" in name
        if is_nested:
            path.parent.mkdir(mode=0o700, exist_ok=True)
        replace_file(path, content, durable=durable)
        if durable and is_nested:  # `sync` covers only the top folder.
            sync_folder(path.parent)

    def write_from(self, name: str, start: int, content: bytes) -> None:
        """Make `content` the end of the file from `start` on, durably."""
        with open(self.folder / name, "ab", opener=_open_private) as file:
            file.truncate(start)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def fill(self, name: str, size: int) -> None:
        """With bytes that no file system can compress."""
        self.replace(name, os.urandom(size), durable=False)

    def empty(self, name: str) -> None:
        os.truncate(self.folder / name, 0)

    def stamp(self, name: str) -> None:
        os.utime(self.folder / name, (time.time(),) * 2)

    def seconds_since_stamp(self, name: str) -> float:
        """In either direction, since the clock may have been set back."""
        return abs(time.time() - (self.folder / name).stat().st_mtime)

    def rename(self, name: str, new_name: str) -> None:
        os.replace(self.folder / name, self.folder / new_name)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def sync(self) -> None:
        sync_folder(self.folder)

    def lock(self, name: str, wait_seconds: float, busy_message: str) -> AbstractContextManager[None]:
        self.create()
        return hold_lock(self.folder / name, wait_seconds, busy_message)
