"""Making untrusted text safe to send to a chat service."""

import re

from cortex_cli.domain.secrets import scrub

_LENGTH_MAX = 400
_LOOKALIKES = str.maketrans("@<*~|`[]\\", "\uff20\u2039\u2217\u223c\u00a6'()\u2216")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def plain_text(text: str) -> str:
    """One short line, with lookalikes for markup and @, which some services act on even in plain text."""
    text = scrub(text)
    shown = "".join(each if each.isprintable() else " " for each in text[:_LENGTH_MAX])
    shown = _EMPHASIS.sub("\u02cd", shown.replace("<=", "\u2264").replace(">=", "\u2265").translate(_LOOKALIKES))
    return " ".join(shown.split()) + ("..." if len(text) > _LENGTH_MAX else "")
