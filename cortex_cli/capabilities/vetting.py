"""The checks that a profile must pass before anything runs under it. They depend on its text alone."""

from collections.abc import Iterable
from pathlib import Path

from cortex_cli.adapters.credentials import secret_problem
from cortex_cli.adapters.fields import field_catalog
from cortex_cli.domain.errors import BadInput
from cortex_cli.profile.checks import check
from cortex_cli.profile.findings import Finding
from cortex_cli.profile.schema import Profile
from cortex_cli.profile.sources import RemoteSource
from cortex_cli.profile.validation import validate_text


def standard_checks(profile: Profile) -> Iterable[Finding]:
    yield from check(profile, field_catalog(profile))
    for index, source in enumerate(profile.sources):
        if isinstance(source, RemoteSource) and (problem := secret_problem(source)):
            yield Finding(("sources", index, "secret"), problem)


def accept(text: str, path: Path) -> Profile:
    verdict = validate_text(text, str(path), standard_checks)
    if verdict.profile is None:
        raise BadInput(verdict.explain(), code="invalid_profile")
    return verdict.profile
