"""Client ids that can be told, in a broker's order list, as Cortex's and as one book's. Robinhood takes only UUIDs."""

from hashlib import sha256
from uuid import UUID

_PREFIX = "c07ec5"


def _books_prefix(salt: str) -> str:
    tag = sha256(salt.encode()).hexdigest()
    return f"{_PREFIX}{tag[:2]}-{tag[2:6]}"


def client_id(salt: str, unique: str) -> str:
    """The same for the same arguments, so that a proposal in a restored backup cannot become a second order."""
    start = _books_prefix(salt).replace("-", "")
    return str(UUID(start + sha256(f"{salt}{unique}".encode()).hexdigest()[: 32 - len(start)], version=4))


def is_cortexs(client_id: str) -> bool:
    return client_id.startswith(_PREFIX)


def is_books(client_id: str, salt: str) -> bool:
    return client_id.startswith(_books_prefix(salt))
