"""A disk in memory that can die at any write, lose what was not synced, and fill up."""

import errno
from contextlib import contextmanager

from cortex_cli.domain.errors import Busy


class Killed(BaseException):
    """Not an Exception, so that nothing in the engine can handle it."""


class Platter:
    """What all processes share. A name points to a one-item list, which stands for an inode."""

    def __init__(self):
        self.files = {}
        self.unsynced = []  # The folder as it was before each change that has not been synced.
        self.locks = {}

    def change(self, name, inode, old_name=None):
        self.unsynced.append(self.files)
        self.files = {key: value for key, value in self.files.items() if key not in (name, old_name)}
        if inode is not None:
            self.files[name] = inode

    def lose_power(self, rng):
        self.files = rng.choice([*self.unsynced, self.files])
        self.unsynced.clear()


class SimDisk:
    """One process's view. `step(kind)` is called at each write, and may return "kill" or "full"."""

    folder = type("Folder", (), {"__truediv__": lambda self, name: name})()

    def __init__(self, platter, step):
        self._platter, self._step = platter, step
        self.dead = False

    def _write(self):
        fate = "kill" if self.dead else self._step("write")
        if fate == "kill":
            self.dead = True
            raise Killed
        if fate == "full":
            raise OSError(errno.ENOSPC, "No space left on device")

    def is_writable(self):
        return True

    def free_bytes(self):
        return 1 << 40

    def has_room(self, size):
        return True

    def names(self):
        return sorted([*self._platter.files, *self._platter.locks])

    def size(self, name):
        inode = self._platter.files.get(name)
        return len(inode[0]) if inode else 0 if name in self._platter.locks else None

    def read(self, name, start=0, length=-1):
        inode = self._platter.files.get(name)
        return inode and inode[0][start : None if length < 0 else start + length]

    def replace(self, name, content, *, durable=True):
        self._write()
        self._platter.change(name, [content])

    def write_from(self, name, start, content):
        self._write()
        if name not in self._platter.files:
            self._platter.change(name, [b""])
        inode = self._platter.files[name]
        kept = inode[0][:start]
        inode[0] = kept + content[: len(content) * 2 // 3]
        self._write()
        inode[0] = kept + content

    def fill(self, name, size):
        self.replace(name, bytes(size))

    def empty(self, name):
        self._platter.files[name][0] = b""

    def stamp(self, name):
        """No run lasts long enough to be overtaken."""

    def seconds_since_stamp(self, name):
        return 0

    def rename(self, name, new_name):
        self._write()
        self._platter.change(new_name, self._platter.files[name], name)

    def remove(self, name):
        if name in self._platter.files:
            self._platter.change(name, None)

    def sync(self):
        self._write()
        self._platter.unsynced.clear()

    @contextmanager
    def lock(self, name, wait_seconds, busy_message):
        if name in self._platter.locks:
            raise Busy(busy_message)
        self._platter.locks[name] = self
        try:
            yield
        finally:
            del self._platter.locks[name]
