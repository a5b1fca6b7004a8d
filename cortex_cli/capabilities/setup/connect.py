"""Connecting to outside services."""

from importlib import import_module
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from cortex_cli.adapters.common.net.credentials import SERVICES, check_destination
from cortex_cli.app.credentials import origin_of
from cortex_cli.app.home import Home
from cortex_cli.app.settings import profile_or_defaults
from cortex_cli.capabilities.base import Data, Input, Output, Positional
from cortex_cli.domain.errors import BadInput, excerpt
from cortex_cli.domain.secrets import remember_secret


class ConnectInput(Input):
    name: Annotated[str | None, Positional("NAME")] = Field(
        None, description=f"One of {', '.join(SERVICES)}. Without it, list what is connected."
    )
    disconnect: bool = Field(False, description="Remove the saved credential.")
    paste: bool = Field(False, description="Robinhood on a host with no browser: paste the callback URL back here.")


class Connection(Data):
    name: str
    connected: bool
    origin: str | None


class Connections(Output):
    connections: list[Connection]
    message: str | None = None


def connections(home: Home, args: Input) -> Connections:
    """List the services and whether each has a credential. No credential is shown."""
    origins = {name: origin_of(home, name) for name in SERVICES}
    return Connections(
        connections=[Connection(name=name, connected=bool(at), origin=at) for name, at in origins.items()]
    )


def connect(home: Home, args: ConnectInput) -> Connections:
    """Verify a service's credential and save it for this home, readable only by you. The environment wins over it."""
    message = None
    if args.name is not None:
        if args.name not in SERVICES:
            raise BadInput(f"{excerpt(args.name)} is not one of {', '.join(SERVICES)}", code="usage")
        connector = import_module(f"{__package__}.connectors.{args.name}")
        if args.disconnect:
            home.credentials.remove(args.name)
            getattr(connector, "disconnect", lambda home: None)(home)
            message = f"Removed any saved {args.name} credential."
        else:
            message = connector.connect(home, profile_or_defaults(home), args)
    return connections(home, args).model_copy(update={"message": message})


def ask_credential(home: Home, service: str, *urls: str, chosen: bool = False) -> tuple[str, ...]:
    """The credential from the environment, else typed in. Typing it also marks the hosts of `urls` as trusted.

    `chosen` means that the urls came from the environment rather than the profile, so they are trusted already.
    """
    found = home.credentials.find(service) if origin_of(home, service) == "environment" else None
    for url in urls:
        check_destination(service, url, () if found and not chosen else (urlsplit(url).hostname or "",))
    if found:
        return found.values
    destination = f" (for {urlsplit(urls[0]).hostname})" if urls else ""
    values = tuple(
        home.console.ask(f"{name}{destination}", secret=True).strip() for name in SERVICES[service].variables
    )
    remember_secret(*values)
    if not all(value and value.isascii() and value.isprintable() for value in values):
        raise BadInput("a credential is one line of plain text, and cannot be empty")
    return values
