import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.desk import Desk

pytest_plugins = ["tests.support.approvals", "tests.support.live", "tests.support.price_services"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_CREDENTIAL_PREFIXES = ("CORTEX_", "APCA_", "ROBINHOOD_", "SHADOWALPHA_", "ANTHROPIC_")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test may see the developer's own home or credentials."""
    for name in [name for name in os.environ if name.startswith(_CREDENTIAL_PREFIXES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CORTEX_DEBUG", "1")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """In-process tests cannot lose power. Spawned processes still sync, and the crash simulator has its own disk."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "home")
