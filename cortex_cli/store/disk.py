"""The few file operations that the store is built on. The crash simulator swaps this class for one that fails."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from cortex_cli.domain.errors import Busy

_OWNER_ONLY = 0o600
_POLL_SECONDS = 0.01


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


@contextmanager
def hold_lock(path: Path, wait_seconds: float, busy_message: str) -> Iterator[None]:
    """The kernel releases the lock when its process dies, so a kill leaves nothing to clean up."""
    from filelock import FileLock, Timeout  # Slow to load, and commands that only read take no lock.

    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout=wait_seconds, poll_interval=_POLL_SECONDS)
    except Timeout:
        raise Busy(busy_message) from None
    try:
        yield
    finally:
        lock.release()


class Disk:
    """Files by name within one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def is_writable(self) -> bool:
        return not self.folder.exists() or os.access(self.folder, os.W_OK)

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

    def rename(self, name: str, new_name: str) -> None:
        os.replace(self.folder / name, self.folder / new_name)

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)

    def sync(self) -> None:
        sync_folder(self.folder)

    def lock(self, name: str, wait_seconds: float, busy_message: str) -> AbstractContextManager[None]:
        self.create()
        return hold_lock(self.folder / name, wait_seconds, busy_message)
