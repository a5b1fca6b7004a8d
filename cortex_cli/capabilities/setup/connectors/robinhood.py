"""Logging in to Robinhood. Listing connections imports this module, so the clients are imported late."""

from contextlib import closing
from typing import TYPE_CHECKING

from cortex_cli.adapters.robinhood.logins import Login, LoginStore
from cortex_cli.app.home import Home
from cortex_cli.domain.secrets import mask
from cortex_cli.profile.schema import Profile

if TYPE_CHECKING:
    from cortex_cli.capabilities.setup.connect import ConnectInput

_PASTE_REDIRECT = "http://127.0.0.1:47823/callback"


def connect(home: Home, profile: Profile, args: "ConnectInput") -> str:
    from cortex_cli.adapters.robinhood.api import RobinhoodApi

    with closing(RobinhoodApi(profile.robinhood, home.credentials, home.clock)) as api:
        if home.credentials.find("robinhood"):
            return (
                f"ROBINHOOD_MCP_TOKEN reaches agentic account {mask(api.account_number)}. "
                "Nothing was saved; unset it to log in with a login that renews itself."
            )
        login = (_log_in_by_paste if args.paste else _log_in_by_browser)(home, profile.robinhood.url)
        number = api.account_reached_by(login.access_token)
    store = LoginStore(home.credentials)
    with store.locked():
        store.write(login)
    return f"Connected to Robinhood agentic account {mask(number)}. The login is saved in {store.path}."


def _log_in_by_browser(home: Home, url: str) -> Login:
    from cortex_cli.adapters.robinhood.callback import WAIT_SECONDS, Callback
    from cortex_cli.adapters.robinhood.oauth import begin

    with Callback() as callback:
        attempt = begin(url, callback.url)
        home.console.tell("Open this address in a browser on this machine, then approve in the Robinhood app:")
        home.console.tell(attempt.consent_url)
        home.console.tell(f"Waiting up to {WAIT_SECONDS // 60} minutes. With no browser here, use --paste.")
        answer = callback.wait(attempt.is_answered_by)
    return attempt.finish(answer)


def _log_in_by_paste(home: Home, url: str) -> Login:
    from cortex_cli.adapters.robinhood.oauth import begin

    attempt = begin(url, _PASTE_REDIRECT)
    home.console.tell("Open this address in any browser, then approve in the Robinhood app:")
    home.console.tell(attempt.consent_url)
    home.console.tell("The browser then fails to load a page at 127.0.0.1. Copy that page's whole address.")
    return attempt.finish(home.console.ask("Callback URL"))


def disconnect(home: Home) -> None:
    LoginStore(home.credentials).remove()


def origin(home: Home) -> str | None:
    """A login whose renewal was refused is no connection."""
    login = LoginStore(home.credentials).read()
    return "saved" if login and login.refresh_token else None
