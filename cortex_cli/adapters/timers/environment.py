"""Reading the file of environment variables that scheduled commands run with."""

import re
from pathlib import Path

from cortex_cli.domain.errors import BadInput

_ASSIGNMENT = re.compile(r"""([A-Za-z_]\w*)=(?:'([^']*)'|"([^"$`\\]*)"|([\w@%+=:,./?-]*))[ \t]*""", re.ASCII)


def read_env_file(path: Path) -> dict[str, str]:
    """The file's variables. A line that systemd and sh could read differently is an error, which never quotes it."""
    try:
        lines = path.read_bytes().decode(errors="replace").split("\n")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    variables = {}
    for number, line in enumerate(lines, 1):
        if found := _ASSIGNMENT.fullmatch(line.lstrip()):
            variables[found[1]] = found[2] or found[3] or found[4] or ""
        elif line.strip() and not line.lstrip().startswith("#"):
            raise BadInput(f"{path}:{number}: systemd and cron may not both read this line as you mean it")
    return variables
