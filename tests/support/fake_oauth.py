"""Robinhood's OAuth server: a public client, PKCE, and refresh tokens that work once."""

import json
from base64 import urlsafe_b64encode
from hashlib import sha256
from threading import Lock
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.fake_mcp import Reply

CLIENT_ID = "shared-client-id"


class FakeOAuth:
    def __init__(self, origin, path):
        self.path = path
        self.metadata = {
            "issuer": origin + path,
            "authorization_endpoint": f"{origin}/oauth",
            "token_endpoint": f"{origin}/oauth2/token/",
            "registration_endpoint": f"{origin}/oauth/trading/register",
            "code_challenge_methods_supported": ["S256"],
        }
        self.access_tokens, self.refresh_tokens = set(), set()
        self.issued = []  # Every code and token, to look for in output.
        self.refreshes = 0  # Attempts, refused ones included.
        self.outage = None  # A reply that the token endpoint gives instead.
        self._redirects, self._codes, self._lock = [], {}, Lock()

    def _secret(self, kind):
        self.issued.append(f"{kind}-{len(self.issued)}-s3cr3t")
        return self.issued[-1]

    def issue(self):
        access, refresh = self._secret("access"), self._secret("refresh")
        self.access_tokens.add(access)
        self.refresh_tokens.add(refresh)
        return {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 665712}

    def saved_login(self, *, expired=False):
        """A login file in version 1, the format that release 0.1 writes."""
        tokens = self.issue()
        if expired:
            self.access_tokens.remove(tokens["access_token"])
        login = {name: tokens[name] for name in ("access_token", "refresh_token")}
        login |= {"client_id": CLIENT_ID, "token_url": self.metadata["token_endpoint"]}
        return json.dumps({"version": 1, "login": {**login, "expires_at": 1 if expired else 4_000_000_000}})

    def consent(self, url):
        """Play the person who approves. Returns the URL that their browser is sent to."""
        query = dict(parse_qsl(urlsplit(url).query))
        assert query["client_id"] == CLIENT_ID and query["redirect_uri"] in self._redirects
        assert (query["response_type"], query["scope"], query["code_challenge_method"]) == ("code", "internal", "S256")
        code = self._secret("code")
        self._codes[code] = (query["code_challenge"], query["redirect_uri"])
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def handle(self, request):
        if request.path == f"/.well-known/oauth-authorization-server{self.path}":
            return Reply(200, self.metadata)
        if request.path == "/oauth/trading/register":
            self._redirects += json.loads(request.body)["redirect_uris"]
            return Reply(201, {"client_id": CLIENT_ID, "token_endpoint_auth_method": "none"})
        if request.path != "/oauth2/token/":
            return Reply(404)
        if self.outage:
            return self.outage
        with self._lock:
            form = dict(parse_qsl(request.body.decode()))
            is_good = form.get("client_id") == CLIENT_ID and self._redeem(form)
            return Reply(200, self.issue()) if is_good else Reply(400, {"error": "invalid_grant"})

    def _redeem(self, form):
        if form["grant_type"] == "authorization_code":
            challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
            return self._codes.pop(form["code"], None) == (challenge, form["redirect_uri"])
        assert set(form) == {"grant_type", "refresh_token", "client_id"}
        self.refreshes += 1
        is_good = form["refresh_token"] in self.refresh_tokens
        # Rotation ends the old access token, and reuse ends the whole grant.
        self.access_tokens.clear()
        self.refresh_tokens.clear()
        return is_good
