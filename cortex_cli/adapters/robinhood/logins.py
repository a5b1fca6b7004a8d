"""The file that holds the OAuth login. Listing connections reads it, so this module does not import the MCP SDK."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cortex_cli.adapters.common.net.credentials import Credentials
from cortex_cli.domain.errors import Busy, LoginLost, ServiceError
from cortex_cli.domain.secrets import remember_secret
from cortex_cli.store.disk import replace_file, sync_folder
from cortex_cli.store.locks import hold_lock

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

VERSION = 2
RECONNECT = "run `cortex connect robinhood`"
_LOCK_WAIT_SECONDS = 45


class LoginFile:
    """The SDK's `OAuthStore`, for one login. Version 2 holds the SDK's `StoredTokens`, and version 1 bare tokens."""

    def __init__(self, credentials: Credentials) -> None:
        moved = credentials.env.get("ROBINHOOD_OAUTH_PATH", "").strip()
        self._named = Path(os.path.expanduser(moved)) if moved else credentials.folder / "robinhood-oauth.json"

    @property
    def path(self) -> Path:
        """The file with links resolved, so that homes which share a login also share its lock."""
        return Path(os.path.realpath(self._named))

    def read(self, version: int = VERSION) -> dict[str, Any] | None:
        """The login, or None if there is none in that version's format."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] not in (1, VERSION):
                raise LoginLost(f"{self.path} was written by another release of Cortex; upgrade, or {RECONNECT}")
            tokens = stored["login"]["tokens"] if stored["version"] == VERSION else stored["login"]
            remember_secret(tokens["access_token"], tokens["refresh_token"] or "")
            return stored["login"] if stored["version"] == version else None
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise LoginLost(f"{self.path} cannot be read; {RECONNECT}") from None

    def is_renewable(self) -> bool:
        """Whether there is a refresh token that Robinhood has not refused."""
        if login := self.read():
            refused = (login.get("failure") or {}).get("error_code") == "invalid_grant"
            return bool(login["tokens"]["refresh_token"]) and not refused
        return bool((self.read(version=1) or {}).get("refresh_token"))

    def save(self, login: str) -> None:
        with self._locked():
            self._write(login)

    def remove(self) -> None:
        if self.path.exists():
            with self._locked():
                self.path.unlink(missing_ok=True)

    async def get(self, key: "StoreKey") -> str | None:
        """The SDK ties a login to one URL. Here it serves any `robinhood.url` that passes the host check."""
        login = self.read()
        return json.dumps(login | {"context": asdict(key.context)}) if login and key.context else None

    async def compare_and_set(self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None) -> bool:
        assert key.kind == "tokens" and value is not None
        with self._locked():
            if is_unchanged := await self.get(key) == expected:
                self._write(value)
            return is_unchanged

    def _write(self, login: str) -> None:
        replace_file(self.path, json.dumps({"version": VERSION, "login": json.loads(login)}).encode())
        sync_folder(self.path.parent)

    @contextmanager
    def _locked(self) -> Iterator[None]:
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
