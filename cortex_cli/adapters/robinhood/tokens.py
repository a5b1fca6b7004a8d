"""The bearer token for each call. Nothing here prompts."""

import time
from dataclasses import replace
from threading import Lock

from cortex_cli.adapters.common.net.credentials import Credentials, check_destination
from cortex_cli.adapters.robinhood.logins import RECONNECT, Login, LoginStore, is_token
from cortex_cli.domain.errors import LoginLost

_EXPIRY_MARGIN_SECONDS = 60


def _is_fresh(login: Login) -> bool:
    return login.expires_at is None or time.time() < login.expires_at - _EXPIRY_MARGIN_SECONDS


class Tokens:
    """A refresh token works once, and a second use can end the whole login. So the file is re-read under its lock."""

    def __init__(self, credentials: Credentials, url: str) -> None:
        self._credentials, self._url, self._store = credentials, url, LoginStore(credentials)
        self._lock = Lock()
        self._login: Login | None = None
        self._minted: str | None = None

    def current(self) -> str:
        check_destination("robinhood", self._url)
        if bearer := self._credentials.find("robinhood"):
            if not is_token(bearer.values[0]):
                raise LoginLost("ROBINHOOD_MCP_TOKEN must be one line of plain text")
            return bearer.values[0]
        with self._lock:
            self._login = self._login or self._saved()
            if not _is_fresh(self._login):
                self._login = self._renewed(self._login.access_token)
            return self._login.access_token

    def after_refusal(self, refused: str) -> str:
        """Another token to try after a 401."""
        if self._credentials.find("robinhood"):
            raise LoginLost(f"Robinhood refused ROBINHOOD_MCP_TOKEN; replace it, or unset it and {RECONNECT}")
        with self._lock:
            self._login = self._renewed(refused, may_refresh=refused != self._minted)
            return self._login.access_token

    def _saved(self) -> Login:
        login = self._store.read()
        if login is None:
            raise LoginLost(f"no Robinhood login: {RECONNECT}, or set ROBINHOOD_MCP_TOKEN")
        return login

    def _renewed(self, spent: str, *, may_refresh: bool = True) -> Login:
        from cortex_cli.adapters.robinhood.oauth import refresh

        with self._store.locked():
            login = self._saved()
            if login.access_token != spent and _is_fresh(login):
                return login
            if login.refresh_token is None or not may_refresh:
                raise LoginLost(f"the Robinhood login has ended; {RECONNECT}")
            # A disk that cannot take the new token must fail now, while the old one is still unspent.
            self._store.write(login)
            try:
                login = refresh(login, login.refresh_token)
            except LoginLost:
                self._store.write(replace(login, refresh_token=None))
                raise
            self._store.write(login)
            self._minted = login.access_token
            return login
