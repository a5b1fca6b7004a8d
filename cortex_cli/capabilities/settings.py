"""Which profile is in force: the file if it is valid, else the last one that was."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cortex_cli.adapters.fields import field_catalog
from cortex_cli.capabilities.home import Home
from cortex_cli.domain.errors import BadInput
from cortex_cli.domain.events import Event, Record
from cortex_cli.domain.text import decode_text
from cortex_cli.engine.context import Posture, Refusal
from cortex_cli.engine.documents import PAPER
from cortex_cli.engine.ports import Document, Store
from cortex_cli.profile.checks import check
from cortex_cli.profile.findings import Finding
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.validation import Verdict, validate_text

PROFILE_BYTES_MAX = 4 << 20


@dataclass(slots=True)
class Settings:
    profile: dict[str, Any] | None = None
    """The last valid profile that a command ran under."""
    invalid: str | None = None
    """What is wrong with the profile file, as last recorded."""


SETTINGS = Document("settings", Settings, resilient=True)


@dataclass(frozen=True, slots=True)
class InForce:
    profile: Profile
    written: Profile | None
    """What the file says, unless it is invalid."""
    invalid: str | None = None
    book: str = PAPER
    posture: Posture = field(default_factory=Posture)

    @property
    def warnings(self) -> list[str]:
        return [hold.message for hold in (self.posture.on_buys, self.posture.on_all) if hold]

    def require_valid(self) -> None:
        if self.invalid:
            raise BadInput(self.invalid, code="invalid_profile")


def standard_checks(profile: Profile) -> Iterable[Finding]:
    return check(profile, field_catalog(profile))


def read_profile_text(path: Path) -> str:
    try:
        if path.stat().st_size > PROFILE_BYTES_MAX:
            raise ValueError(f"a profile may be at most {PROFILE_BYTES_MAX >> 20} MiB")
        return decode_text(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', error)}", code="invalid_profile") from None


def read_profile(path: Path) -> Verdict:
    return validate_text(read_profile_text(path), str(path), standard_checks)


def valid_profile(path: Path) -> Profile:
    verdict = read_profile(path)
    if verdict.profile is None:
        raise BadInput(verdict.explain(), code="invalid_profile")
    return verdict.profile


def in_force(home: Home) -> InForce:
    """Reads only. Raises BadInput if no profile has ever been valid here."""
    try:
        profile = valid_profile(home.profile_file())
        chosen = InForce(profile, profile)
    except BadInput as error:
        last_valid = home.store.read(SETTINGS).profile
        if last_valid is None:
            raise
        hold = Refusal(
            "invalid_profile", f"the profile is invalid, so exits run on the last valid one: {error.message}"
        )
        chosen = InForce(Profile.model_validate(last_valid), None, error.message, posture=Posture(on_buys=hold))
    if home.simulated_now and chosen.profile.mode == "live":
        raise BadInput("--now and CORTEX_NOW are refused in live mode", code="now_in_live_mode")
    return chosen


def record_settings(home: Home, store: Store, chosen: InForce, *, author: str = "unknown") -> None:
    """Put an edit, or the fact that the profile has become invalid, on record once."""
    data = chosen.written.as_data() if chosen.written else None
    stored = store.read(SETTINGS)
    if stored.invalid == chosen.invalid and data in (None, stored.profile):
        return
    with store.transaction() as transaction:
        settings, now = transaction.edit(SETTINGS), home.clock.now()
        if settings.invalid != chosen.invalid:
            event = Event.ALERT_RAISED if chosen.invalid else Event.ALERT_CLEARED
            alert = {"kind": "invalid_profile", "symbol": None, "message": chosen.invalid}
            transaction.record(Record(now, event, home.actor, alert))
            settings.invalid = chosen.invalid
        if data is not None and data != settings.profile:
            from cortex_cli.profile.diff import diff

            # Validating again fills in keys that are newer than the stored copy, which are no edit.
            changes = diff(Profile.model_validate(settings.profile or {}).as_data(), data)
            if changes or settings.profile is None:
                edit = {"changes": [asdict(each) for each in changes], "by": author, "first": settings.profile is None}
                transaction.record(Record(now, Event.SETTINGS_CHANGED, home.actor, edit))
            settings.profile = data
