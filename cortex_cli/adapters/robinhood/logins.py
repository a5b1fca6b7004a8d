"""The saved OAuth login: one owner-only file, changed only under a lock that all processes share."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.domain.errors import Busy, LoginLost, ServiceError
from cortex_cli.domain.secrets import remember_secret
from cortex_cli.store.disk import hold_lock, replace_file, sync_folder

VERSION = 1
RECONNECT = "run `cortex connect robinhood`"
_LOCK_WAIT_SECONDS = 45


@dataclass(frozen=True, slots=True)
class Login:
    """`expires_at` is in Unix seconds. `refresh_token` is None once Robinhood has refused it."""

    client_id: str
    token_url: str
    access_token: str = field(repr=False)
    refresh_token: str | None = field(repr=False)
    expires_at: int | None

    def __post_init__(self) -> None:
        texts = (self.client_id, self.token_url, self.access_token, self.refresh_token or "none")
        if not all(map(is_token, texts)) or not isinstance(self.expires_at, int | None):
            raise ValueError("not a login")
        remember_secret(self.access_token, self.refresh_token or "")


def is_token(value: object) -> bool:
    """Whether it can go in a header."""
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()


class LoginStore:
    def __init__(self, credentials: Credentials) -> None:
        moved = credentials.env.get("ROBINHOOD_OAUTH_PATH", "").strip()
        self._named = Path(os.path.expanduser(moved)) if moved else credentials.folder / "robinhood-oauth.json"

    @property
    def path(self) -> Path:
        """Links are followed, so that homes which share a login share its lock, and a refresh does not fork it."""
        return Path(os.path.realpath(self._named))

    def read(self) -> Login | None:
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] != VERSION:
                raise LoginLost(f"{self.path} was written by another release of Cortex; upgrade, or {RECONNECT}")
            return Login(**stored["login"])
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise LoginLost(f"{self.path} cannot be read; {RECONNECT}") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        path = self.path
        try:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            busy = "another process is taking too long to renew the Robinhood login"
            with hold_lock(path.with_name(f".{path.name}.lock"), _LOCK_WAIT_SECONDS, busy):
                yield
        except Busy as error:
            raise ServiceError(error.message) from None
        except OSError as error:
            raise ServiceError(f"{path} cannot be written: {error.strerror}") from None

    def write(self, login: Login) -> None:
        """Inside `locked`."""
        replace_file(self.path, json.dumps({"version": VERSION, "login": asdict(login)}).encode())
        sync_folder(self.path.parent)

    def remove(self) -> None:
        if self.path.exists():
            with self.locked():
                self.path.unlink(missing_ok=True)
