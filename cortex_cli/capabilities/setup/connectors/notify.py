"""`cortex connect notify`."""

from cortex_cli.adapters.notify.sender import Message, send, split_urls
from cortex_cli.app.home import Home
from cortex_cli.app.notices.delivery import start_from_now, title
from cortex_cli.capabilities.setup.connect import ConnectInput, ask_credential
from cortex_cli.domain.errors import BadInput, ServiceError
from cortex_cli.profile.schema import Profile


def connect(home: Home, profile: Profile, args: ConnectInput) -> str:
    """Nothing is saved unless every URL takes the test."""
    home.console.tell("Notifications go to apprise URLs, separated by spaces, such as ntfys://ntfy.sh/YOUR-TOPIC.")
    values = ask_credential(home, "notify")
    urls = split_urls(values[0])
    if not urls:
        raise BadInput("no notification URL was given")
    deliveries = send({url: [Message(title(home), "This is a test. Notifications will arrive here.")] for url in urls})
    faults = [f"URL {place} {each.fault}" for place, each in enumerate(deliveries.values(), 1) if each.fault]
    if faults:
        raise ServiceError(f"nothing was saved: {'; '.join(faults)}", code="notify_failed")
    home.credentials.save("notify", values)
    start_from_now(home)
    return f"Sent a test to {len(urls)} URL(s), and saved them."
