"""`cortex connect alpaca`."""

from contextlib import closing

from cortex_cli.app.home import Home
from cortex_cli.capabilities.setup.connect import ConnectInput, ask_credential
from cortex_cli.domain.secrets import mask
from cortex_cli.profile.schema import Profile


def connect(home: Home, profile: Profile, args: ConnectInput) -> str:
    """Show both hosts and test the keys at each before saving, since saved keys are sent to both from then on."""
    from cortex_cli.adapters.alpaca.api import AlpacaApi, unreadable
    from cortex_cli.adapters.alpaca.rows import AlpacaAccount
    from cortex_cli.adapters.common.net.web import host_of

    url, data_url = profile.alpaca.url, profile.alpaca.data_url
    home.console.tell(f"The keys are for {host_of(url)} (trading) and {host_of(data_url)} (market data).")
    keys = ask_credential(home, "alpaca", url, data_url)
    with closing(AlpacaApi(profile.alpaca, home.credentials, home.clock, keys=keys)) as api:
        account = AlpacaAccount.read(api.trading("/v2/account"))
        if account.id is None:
            raise unreadable("an account")
        api.data("/v2/stocks/snapshots", {"symbols": "SPY"})
    home.credentials.save("alpaca", keys, url, data_url)
    return f"Connected to Alpaca account {mask(account.account_number or account.id)} at {host_of(url)}."
