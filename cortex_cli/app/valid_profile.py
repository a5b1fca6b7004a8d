"""The checks that a profile must pass before anything runs under it. They depend on its text alone."""

from collections.abc import Iterable
from pathlib import Path

from cortex_cli.adapters.common.net.credentials import secret_problem
from cortex_cli.app.fields import field_catalog
from cortex_cli.domain.errors import BadInput
from cortex_cli.profile.checks import check
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import RemoteSource
from cortex_cli.profile.validation import Finding, validate_text


def standard_checks(profile: Profile) -> Iterable[Finding]:
    yield from check(profile, field_catalog(profile))
    for index, source in enumerate(profile.sources):
        if isinstance(source, RemoteSource) and (problem := secret_problem(source)):
            yield Finding(("sources", index, "secret"), problem)


def parse_valid_profile(text: str, path: Path) -> Profile:
    validation = validate_text(text, str(path), standard_checks)
    if validation.profile is None:
        raise BadInput(validation.explain(), code="invalid_profile")
    return validation.profile
