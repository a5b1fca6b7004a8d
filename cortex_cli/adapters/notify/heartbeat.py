"""A ping in the style of healthchecks.io: the URL for success, and the URL with `/fail` for failure."""

from contextlib import closing
from urllib.parse import urlsplit

from cortex_cli.adapters.common.net.web import Web
from cortex_cli.domain.errors import ServiceError
from cortex_cli.domain.secrets import remember_secret

DEADLINE_SECONDS = 5.0
_REPLY_BYTES_MAX = 1 << 20


def ping(url: str, *, healthy: bool) -> str | None:
    """Send the ping, and return why it failed, or None. The reason never quotes the URL, which is a secret."""
    remember_secret(url)
    try:
        parts = urlsplit(url)
    except ValueError:
        return "is not a valid URL"
    if parts.scheme not in ("http", "https") or not parts.hostname:
        return "is not an http or https URL"
    target = url if healthy else parts._replace(path=parts.path.rstrip("/") + "/fail").geturl()
    try:
        with closing(Web(deadline_seconds=DEADLINE_SECONDS, bytes_max=_REPLY_BYTES_MAX)) as web:
            reply = web.request("GET", target)
    except ServiceError:
        return f"could not be reached, or gave no usable answer within {DEADLINE_SECONDS:g} s"
    return None if reply.ok else f"answered HTTP {reply.status}"
