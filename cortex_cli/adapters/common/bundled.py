"""The profiles, fixtures and units that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]


def bundled(relative: str) -> Path:
    """A wheel carries them in `_data`; a checkout has them at its root."""
    packaged = _PACKAGE / "_data"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / relative
