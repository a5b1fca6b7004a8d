"""Installing and removing systemd user units."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from cortex_cli.domain.errors import BadInput, CortexError

_TIMEOUT_SECONDS = 30


def write_units(folder: Path, units: Mapping[str, str]) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in units.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"{error.filename or folder} cannot be written: {error.strerror}") from None
    return [folder / name for name in units]


class UserSystemd:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._folder = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"

    def install(self, prefix: str, units: Mapping[str, str]) -> list[Path]:
        """Install and start the units, replacing any under `prefix`. Returns the files written."""
        self._run("daemon-reload")  # Fails before anything is written where there is no user manager.
        self._discard([path for path in self._installed(prefix) if path.name not in units])
        written = write_units(self._folder, units)
        self._run("daemon-reload")
        for verb in ("enable", "restart"):
            self._run(verb, *(name for name in units if name.endswith(".timer")))
        return written

    def remove(self, prefix: str) -> list[Path]:
        """Remove the units under `prefix`, and return their files. A running tick is left to finish."""
        if found := self._installed(prefix):
            self._discard(found)
            self._run("daemon-reload")
        return found

    def _installed(self, prefix: str) -> list[Path]:
        return sorted(path for path in self._folder.glob(f"{prefix}-*") if path.suffix in (".service", ".timer"))

    def _discard(self, paths: list[Path]) -> None:
        if timers := [path.name for path in paths if path.suffix == ".timer"]:
            self._run("disable", "--now", *timers)
        for path in paths:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise CortexError(f"{path} cannot be removed: {error.strerror}") from None

    def _run(self, *words: str) -> None:
        command = ["systemctl", "--user", *words]
        try:
            subprocess.run(command, env=self._env, capture_output=True, timeout=_TIMEOUT_SECONDS, check=True)
        except subprocess.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip() or f"exit {error.returncode}"
        except subprocess.TimeoutExpired:
            cause = f"no answer within {_TIMEOUT_SECONDS} s"
        except OSError as error:
            cause = error.strerror
        else:
            return
        advice = "Log in as this user directly (not through su or sudo), or use `cortex schedule --cron`"
        raise CortexError(f"`systemctl --user {words[0]}` failed: {cause}\n{advice}", code="systemctl_failed")
