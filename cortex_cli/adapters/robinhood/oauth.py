"""The OAuth requests: discovery, registration, the code grant with PKCE, and refresh."""

import secrets
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from cortex_cli.adapters.common.net.credentials import check_destination
from cortex_cli.adapters.common.net.web import BadReply, Web
from cortex_cli.adapters.robinhood.logins import RECONNECT, Login, is_token
from cortex_cli.domain.errors import BadInput, LoginLost, ServiceError, excerpt
from cortex_cli.domain.money import to_decimal
from cortex_cli.domain.secrets import remember_secret

_REPLY_BYTES_MAX = 2**20
_SCOPE = "internal"
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_CONSENT_HOSTS = ("robinhood.com",)


def _request(what: str, method: str, url: str, **content: Any) -> tuple[int, dict[str, Any]]:
    check_destination("robinhood", url)
    try:
        with closing(Web(bytes_max=_REPLY_BYTES_MAX)) as web:
            reply = web.request(method, url, **content)
    except ServiceError as error:
        raise ServiceError(f"Robinhood {what} failed: {error.message}") from None
    try:
        body = reply.json()
    except BadReply:
        body = None
    return reply.status, body if isinstance(body, dict) else {}


def _texts(what: str, reply: tuple[int, dict[str, Any]], *names: str) -> list[str]:
    status, body = reply
    if status not in (200, 201):
        raise ServiceError(f"Robinhood {what} failed: HTTP {status}")
    if missing := [name for name in names if not is_token(body.get(name))]:
        raise ServiceError(f"Robinhood {what} failed: the reply has no readable {missing[0]}")
    return [body[name] for name in names]


def _grant(what: str, client_id: str, token_url: str, **form: str) -> Login:
    """Raises LoginLost if the grant is refused, and ServiceError if it may work another time."""
    content = urlencode({**form, "client_id": client_id}).encode()
    status, body = _request(what, "POST", token_url, content=content, headers=_FORM)
    if status in (400, 401) and body:  # An error page is from something in between, and the token is still unspent.
        raise LoginLost(f"Robinhood refused the {what} ({excerpt(body.get('error', status))}); {RECONNECT}")
    (access_token,) = _texts(what, (status, body), "access_token")
    refresh_token = body["refresh_token"] if is_token(body.get("refresh_token")) else form.get("refresh_token")
    life = to_decimal(body.get("expires_in"))
    # Real time, even under --now: it is Robinhood's clock that ends a token.
    return Login(client_id, token_url, access_token, refresh_token, int(time.time()) + int(life) if life else None)


def refresh(login: Login, refresh_token: str) -> Login:
    return _grant(
        "login renewal", login.client_id, login.token_url, grant_type="refresh_token", refresh_token=refresh_token
    )


@dataclass(frozen=True, slots=True)
class Authorization:
    """One attempt to log in."""

    resource: str
    redirect_uri: str
    client_id: str
    consent_endpoint: str
    token_url: str
    state: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48), repr=False)

    @property
    def consent_url(self) -> str:
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": _SCOPE,
            "state": self.state,
            "code_challenge": urlsafe_b64encode(sha256(self.verifier.encode()).digest()).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
            "resource": self.resource,
        }
        return f"{self.consent_endpoint}{'&' if '?' in self.consent_endpoint else '?'}{urlencode(query)}"

    def is_answered_by(self, callback_url: str) -> bool:
        return secrets.compare_digest(_query(callback_url).get("state", "").encode(), self.state.encode())

    def finish(self, callback_url: str) -> Login:
        if not self.is_answered_by(callback_url):
            raise BadInput(f"that is not the callback URL of this login (its `state` differs); {RECONNECT} again")
        query = _query(callback_url)
        if "code" not in query:
            raise LoginLost(f"Robinhood did not grant access: {excerpt(query.get('error', 'no code was given'))}")
        remember_secret(query["code"], self.verifier)
        return _grant(
            "login",
            self.client_id,
            self.token_url,
            grant_type="authorization_code",
            code=query["code"],
            redirect_uri=self.redirect_uri,
            code_verifier=self.verifier,
            resource=self.resource,
        )


def _query(url: str) -> dict[str, str]:
    return dict(parse_qsl(url.strip().partition("?")[2].partition("#")[0]))


def begin(url: str, redirect_uri: str) -> Authorization:
    """The MCP URL is its own issuer, so its metadata is at the well-known path before its own."""
    check_destination("robinhood", url)
    parts = urlsplit(url)
    metadata_url = f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path.rstrip('/')}"
    consent_endpoint, token_url, registration_url = _texts(
        "login discovery",
        _request("login discovery", "GET", metadata_url),
        "authorization_endpoint",
        "token_endpoint",
        "registration_endpoint",
    )
    check_destination("robinhood", consent_endpoint, _CONSENT_HOSTS)
    check_destination("robinhood", token_url)
    client = {
        "client_name": "Cortex",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
        "scope": _SCOPE,
    }
    (client_id,) = _texts("registration", _request("registration", "POST", registration_url, json=client), "client_id")
    return Authorization(url, redirect_uri, client_id, consent_endpoint, token_url)
