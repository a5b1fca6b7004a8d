"""Reading, checking and saving the profile as data, for agents."""

import json
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, JsonValue

from cortex_cli.app.home import Home, read_profile_text
from cortex_cli.app.settings import NO_BEARING_ON_LIVE_TRADING, SETTINGS, active_profile, digest_of, record_settings
from cortex_cli.app.valid_profile import parse_valid_profile, standard_checks
from cortex_cli.capabilities.base import Input, Output
from cortex_cli.capabilities.strategy.reference import FieldView, field_views
from cortex_cli.capabilities.strategy.validate import ValidationView, summarize, validate_in_home
from cortex_cli.domain.errors import BadInput, CortexError, Refused
from cortex_cli.profile.edit import protected_changes, rewritten, turns_auto_on, with_changes
from cortex_cli.profile.embedded import unscrubbed
from cortex_cli.profile.english import describe
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.syntax import parse
from cortex_cli.profile.validation import Validation, validate_text
from cortex_cli.store.disk import replace_file, sync_folder

JsonObject = Annotated[
    dict[str, JsonValue], BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
]


class ProfileFile(NamedTuple):
    path: Path
    is_json: bool
    text: str
    data: dict[str, Any]
    profile: Profile


def _revision(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def _read_file(home: Home) -> ProfileFile:
    """The profile file. Raises if it is invalid, since an edit's protected keys could not be compared with it."""
    path = home.profile_file()
    text, is_json = read_profile_text(path), path.suffix.lower() == ".json"
    profile = parse_valid_profile(text, path)
    return ProfileFile(path, is_json, text, parse(text, as_json=is_json).data, profile)


class ProfileView(Output):
    revision: str
    profile: dict[str, Any] = Field(description="The keys that the file sets.")
    effective: dict[str, Any] = Field(description="Every key, with the defaults filled in.")
    english: dict[str, list[str]]
    fields: list[FieldView]
    warnings: list[str]


def get(home: Home, args: Input) -> ProfileView:
    """Read the strategy: the profile as data and in English, the fields that rule cards can test, and the revision that
    saving needs."""
    file = _read_file(home)
    return ProfileView(
        revision=_revision(file.text),
        profile=file.data,
        effective=file.profile.as_data(),
        english=describe(file.profile),
        fields=field_views(file.profile),
        warnings=active_profile(home).warnings,
    )


class Draft(Input):
    changes: JsonObject = Field({}, description='Values by path, such as {"exit.trailingStopPct": 5}.')
    profile: JsonObject | None = Field(None, description="A whole profile to start from instead of the saved one.")


def _validate_draft(home: Home, file: ProfileFile, draft: Draft) -> tuple[str, Validation]:
    """The new text and its validation. Protected keys are checked first, since validating reads the sources."""
    data = with_changes(file.data if draft.profile is None else draft.profile, draft.changes)
    data = unscrubbed(data, file.data)

    def checks(profile: Profile) -> list[Any]:
        return [*standard_checks(profile), *protected_changes(file.profile, profile)]

    validation = validate_text(json.dumps(data), "the draft.json", checks)
    if validation.profile is None:
        return "", Validation("the draft", findings=[replace(each, line=None) for each in validation.findings])
    text = file.text if data == file.data else rewritten(file.text, file.data, data, as_json=file.is_json)
    final = validate_in_home(home, text, str(file.path), offline=True)
    if final.profile is not None and final.profile != validation.profile:
        message = "this edit cannot be written into the file faithfully, perhaps for a YAML alias; edit it by hand"
        raise BadInput(message)
    return text, final


def check(home: Home, args: Draft) -> ValidationView:
    """Validate an edit of the strategy without saving it: every error, and the changes that loosen risk."""
    file = _read_file(home)
    return summarize(_validate_draft(home, file, args)[1], file.profile)


class SaveInput(Draft):
    revision: str = Field(description="The revision that was read, so that an edit made since is not overwritten.")
    confirm_auto: bool = Field(False, description="Needed to turn `auto` on. Give it only if the user asked for that.")


class Saved(ValidationView):
    revision: str
    notes: list[str]


def save(home: Home, args: SaveInput) -> Saved:
    """Validate and save an edit of the strategy, keeping a YAML file's comments. It applies at the next tick; a live
    book buys nothing until a person arms it again."""
    _read_file(home)
    with home.store.exclusive("profile save"):
        file = _read_file(home)
        _require_revision(args, file.text)
        text, validation = _validate_draft(home, file, args)
        old, new = file.profile, validation.require_valid()
        if turns_auto_on(old, new) and not args.confirm_auto:
            message = "this edit lets orders go without asking; pass confirmAuto if the user wants that"
            raise Refused(message, code="confirm_auto")
        _refuse_resuming_buys(home, old, new)
        result = summarize(validation, old)
        record_settings(home, home.store, active_profile(home))
        _commit(home, file, text, args)
    return Saved(**dict(result), revision=_revision(text), notes=active_profile(home).warnings)


def _refuse_resuming_buys(home: Home, old: Profile, new: Profile) -> None:
    """Refuse to restore the armed profile after an edit, as that would restart live buys without `arm`."""
    if (armed := active_profile(home).armed_as) is None:
        return
    ignored = dict.fromkeys(NO_BEARING_ON_LIVE_TRADING)
    accepted, before, after = (each.as_data() | ignored for each in (Profile.model_validate(armed.profile), old, new))
    if before != accepted == after:
        message = "this edit restores the armed profile, so live buys would start again; a person must edit the file"
        raise Refused(message, code="would_resume_buys")


def _require_revision(args: SaveInput, text: str) -> None:
    if args.revision != _revision(text):
        raise Refused("the profile has changed since that revision; read it again", code="stale_revision")


def _commit(home: Home, file: ProfileFile, text: str, args: SaveInput) -> None:
    """Write the file and log the edit. The author is stored first, so that they are still named after a kill."""
    path = file.path.resolve()
    with home.store.transaction() as transaction:
        transaction.edit(SETTINGS).author_of = (digest_of(file.path, text), home.actor)
    _require_revision(args, read_profile_text(path))
    _replace_keeping_mode(path, text)
    try:
        record_settings(home, home.store, active_profile(home))
    except CortexError:
        _replace_keeping_mode(path, file.text)
        raise


def _replace_keeping_mode(path: Path, text: str) -> None:
    mode = path.stat().st_mode
    replace_file(path, text.encode())
    path.chmod(mode)
    sync_folder(path.parent)
