"""`cortex connect robinhood`. The clients are imported late, since `--disconnect` needs none."""

from contextlib import closing
from typing import TYPE_CHECKING

from cortex_cli.adapters.robinhood.logins import LoginFile
from cortex_cli.app.home import Home
from cortex_cli.domain.secrets import mask
from cortex_cli.profile.schema import Profile

if TYPE_CHECKING:
    from cortex_cli.capabilities.setup.connect import ConnectInput


def connect(home: Home, profile: Profile, args: "ConnectInput") -> str:
    from cortex_cli.adapters.robinhood.api import RobinhoodApi
    from cortex_cli.adapters.robinhood.oauth import BROWSER_WAIT_SECONDS, log_in

    def show(consent_url: str) -> None:
        where = "any browser" if args.paste else "a browser on this machine"
        home.console.tell(f"Open this address in {where}, then approve in the Robinhood app:")
        home.console.tell(consent_url)
        if args.paste:
            home.console.tell("The browser then fails to load a page at 127.0.0.1. Copy that page's whole address.")
        else:
            home.console.tell(f"Waiting up to {BROWSER_WAIT_SECONDS // 60} minutes. With no browser here, use --paste.")

    with closing(RobinhoodApi(profile.robinhood, home.credentials, home.clock)) as api:
        if home.credentials.find("robinhood"):
            return (
                f"ROBINHOOD_MCP_TOKEN reaches agentic account {mask(api.account_number)}. "
                "Nothing was saved; unset it to log in with a login that renews itself."
            )
        ask_callback = (lambda: home.console.ask("Callback URL")) if args.paste else None
        token, login = log_in(profile.robinhood.url, show, ask_callback)
        number = api.account_reached_by(token)
    file = LoginFile(home.credentials)
    file.save(login)
    return f"Connected to Robinhood agentic account {mask(number)}. The login is saved in {file.path}."


def disconnect(home: Home) -> None:
    LoginFile(home.credentials).remove()
