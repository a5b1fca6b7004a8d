"""The manual as data: its pages, code blocks and commands."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "AGENTS.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    return [textwrap.dedent(text) for language, text in _BLOCK.findall(PAGES[page]) if language in languages]


def prose(page):
    return _BLOCK.sub("", PAGES[page])


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def commands(page):
    """What follows `cortex` in each code span and each line of a code block."""
    lines = [line for block in blocks(page, "sh", "text") for line in block.splitlines()]
    pattern = r"(?:^|&& |bin/|\$ )cortex ((?:(?!&&|\s#|\s\||\s>|\s{3}).)+)"
    return [found.strip() for text in [*lines, *spans(page)] for found in re.findall(pattern, text)]
