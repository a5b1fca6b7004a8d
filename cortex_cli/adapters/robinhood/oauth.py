"""Logging in to Robinhood and renewing the login, with the MCP SDK's `OAuthApp`."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from threading import Lock
from typing import Any, TypeVar

import httpx2
from mcp.client import oauth

from cortex_cli.adapters.common.deadline import start
from cortex_cli.adapters.common.net.credentials import Credentials, check_destination
from cortex_cli.adapters.common.net.web import DEADLINE_SECONDS, NEVER_PROXIED
from cortex_cli.adapters.robinhood.logins import RECONNECT, LoginFile
from cortex_cli.domain.errors import BadInput, CortexError, LoginLost, ServiceError
from cortex_cli.domain.secrets import remember_secret

T = TypeVar("T")

BROWSER_WAIT_SECONDS = 300
_USER = "owner"


class _Steps(oauth.OAuthSteps):
    """Where Cortex differs from the SDK. `show` is given the address of the consent page."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self._show = show

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        if ctx.failure:  # After a long outage the SDK would discover again first, which could hold up a tick.
            raise oauth.OAuthUnavailableError
        return await super().discover(ctx)

    async def start_authorization(self, *args: Any, **params: str | None) -> oauth.PendingAuthorization:
        pending = await super().start_authorization(*args, **params)
        check_destination("robinhood", pending.url, ("robinhood.com",))
        check_destination("robinhood", pending.discovery.authorization_server.token_endpoint)
        assert self._show
        self._show(pending.url)
        return pending

    async def refresh(self, ctx: oauth.StepContext, tokens: oauth.Tokens, /, **params: str | None) -> oauth.Tokens:
        """Only Robinhood's own refusal ends the login. After an outage or an error page, the next call tries again."""
        try:
            renewed = await super().refresh(ctx, tokens, resource=None)
        except oauth.OAuthError as error:
            if error.error_code and error.response is not None and error.response.status_code in (400, 401):
                raise oauth.AuthorizationRequiredError(str(error), error_code="invalid_grant") from None
            raise oauth.OAuthUnavailableError(str(error), retry_after=0) from None
        except CortexError as error:  # The SDK releases its lock only for its own errors.
            raise oauth.OAuthUnavailableError(retry_after=0) from error
        remember_secret(renewed.access_token, renewed.refresh_token or "")
        return renewed


def _http_client() -> httpx2.AsyncClient:
    async def check_host(request: httpx2.Request) -> None:
        check_destination("robinhood", str(request.url))

    try:
        return httpx2.AsyncClient(event_hooks={"request": [check_host]}, mounts=dict.fromkeys(NEVER_PROXIED))
    except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
        raise ServiceError(f"Robinhood login failed: check the proxy settings ({type(error).__name__})") from None


def _auth(
    url: str, store: oauth.OAuthStore, show: Callable[[str], None] | None = None, **settings: Any
) -> oauth.UserAuth:
    """The SDK's client. It has no `authorization_handler`, so it never prompts."""
    servers = {url: oauth.ServerSettings(token_timeout=DEADLINE_SECONDS, **settings)}
    app = oauth.OAuthApp(
        "Cortex", store=store, server_settings=servers, steps=_Steps(show), http_client_factory=_http_client
    )
    return app.auth(url, user_id=_USER)


def _run(work: Coroutine[Any, Any, T]) -> T:
    """Wait for a call of the SDK, and raise Cortex's errors in place of its own."""
    try:
        return asyncio.run(work)
    except oauth.OAuthError as error:
        if isinstance(error.__cause__, CortexError):
            raise error.__cause__ from None
        if error.reason == "no_tokens":
            raise LoginLost(f"no Robinhood login: {RECONNECT}, or set ROBINHOOD_MCP_TOKEN") from None
        if error.reason == "unknown_state":
            raise BadInput(f"that is not the callback URL of this login (its `state` differs); {RECONNECT}") from None
        if isinstance(error, oauth.AuthorizationRequiredError):
            raise LoginLost(f"the Robinhood login has ended ({error}); {RECONNECT}") from None
        if isinstance(error, oauth.AuthorizationFailedError):
            raise LoginLost(f"Robinhood did not grant access: {error}") from None
        raise ServiceError(f"Robinhood login failed: {error}") from None


def log_in(url: str, show: Callable[[str], None], ask_callback: Callable[[], str] | None) -> tuple[str, str]:
    """Return an access token, and the login to save once it is verified.

    The browser returns to a loopback port. With `ask_callback`, nothing listens and the person pastes that address.
    """
    check_destination("robinhood", url)
    store = oauth.InMemoryOAuthStore()
    redirect_uri = f"http://127.0.0.1:{47823 if ask_callback else 0}/callback"
    auth = _auth(
        url,
        store,
        show,
        issuer=url,
        resource=url,
        scopes=["internal"],
        redirect_uri=redirect_uri,
        allow_fixed_redirect_uri=True,
        registration_params={"token_endpoint_auth_method": "none"},
        # Robinhood is the only issuer, and every endpoint's host is checked, so its metadata need not prove either.
        skip_issuer_metadata_validation=True,
        assume_pkce_support=True,
    )
    if ask_callback:
        _run(auth.start_authorization(session_id=_USER))
        query = ask_callback().strip().partition("?")[2]
        _run(auth.finish_authorization(f"{redirect_uri}?{query}", session_id=_USER))
    else:
        _run(oauth.authorize_in_browser(auth, open_url=lambda _: asyncio.sleep(0), timeout=BROWSER_WAIT_SECONDS))
    token = _run(auth.get_access_token())
    remember_secret(token)
    login = _run(store.get(oauth.StoreKey(kind="tokens", context=oauth.AuthContext(server_url=url, user_id=_USER))))
    assert login
    return token, login


class BearerTokens:
    """The token for each call: ROBINHOOD_MCP_TOKEN, or else the saved login's."""

    def __init__(self, credentials: Credentials, url: str) -> None:
        self._credentials, self._url, self._file = credentials, url, LoginFile(credentials)
        self._lock = Lock()
        self._lookups: dict[str | None, Future[str]] = {}

    def get(self, rejected: str | None = None) -> str:
        """A token other than `rejected`. Threads share a lookup, so they wait for a slow renewal only once."""
        check_destination("robinhood", self._url)
        if bearer := self._credentials.find("robinhood"):
            if rejected:
                raise LoginLost(f"Robinhood refused ROBINHOOD_MCP_TOKEN; replace it, or unset it and {RECONNECT}")
            if not (bearer.values[0].isascii() and bearer.values[0].isprintable()):
                raise LoginLost("ROBINHOOD_MCP_TOKEN must be one line of plain text")
            return bearer.values[0]
        with self._lock:
            lookup = self._lookups.get(rejected)
            if lookup is None or lookup.done():
                lookup = self._lookups[rejected] = start(lambda: _run(self._saved_token(rejected)))
        return lookup.result()

    async def _saved_token(self, rejected: str | None) -> str:
        if old := self._file.read(version=1):
            await self._upgrade(old)
        return await _auth(self._url, self._file).get_access_token(rejected_token=rejected)

    async def _upgrade(self, old: dict[str, Any]) -> None:
        """Rewrite a version 1 login as version 2. Given the client's metadata, the SDK makes no request for this."""
        try:
            server = oauth.AuthorizationServerMetadata(issuer=old["token_url"], token_endpoint=old["token_url"])
            client = oauth.RegisteredClient(issuer=server.issuer, client_id=old["client_id"], metadata=server)
            kept = {name: old[name] for name in ("access_token", "refresh_token", "expires_at")}
            tokens = oauth.Tokens(**kept, issued_at=0, authorization_server=server)
        except (KeyError, ValueError):
            raise LoginLost(f"{self._file.path} cannot be read; {RECONNECT}") from None
        check_destination("robinhood", server.token_endpoint)
        await _auth(self._url, self._file, client=client).set_tokens(tokens, overwrite=False)
