"""Prints results and errors. Control codes and markup in outside text are escaped."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import NamedTuple

from cortex_cli.capabilities.base import Output
from cortex_cli.capabilities.catalog import Command
from cortex_cli.domain.errors import Busy, CortexError
from cortex_cli.domain.secrets import scrub

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_UNLIMITED_WIDTH = 10_000


class Attention(str):
    """A line that is printed even under --quiet."""


class Problem(Attention):
    """A line for stderr."""


class Verbatim(str):
    """A whole document that Cortex generated, such as a unit file or CSV. It is printed as it is."""


class TextTable(NamedTuple):
    """Rows of text. A column whose heading starts with `>` is aligned to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | TextTable


def printable(text: str) -> str:
    """The text with its control codes escaped."""
    return text if text.isprintable() else re.sub(_CONTROL, lambda hit: hit[0].encode("unicode_escape").decode(), text)


def _write(text: str, *, problem: bool = False) -> None:
    stream = sys.stderr if problem else sys.stdout
    encoding = stream.encoding or "utf-8"
    stream.write(scrub(text).encode(encoding, "backslashreplace").decode(encoding))


def _json(result: Output) -> str:
    try:
        return result.model_dump_json(ensure_ascii=True)
    except ValueError:  # A file name that is not UTF-8, which only the slower writer can escape.
        return json.dumps(result.model_dump(mode="json"))


def renderer_for(command: Command) -> Callable[[Output], Iterable[Block]]:
    """The function in `cli/render/` that turns this command's result into text."""
    module = import_module(f"cortex_cli.cli.render.{command.target.partition('.')[0]}")
    renderer: Callable[[Output], Iterable[Block]] = getattr(module, command.id.replace(".", "_"))
    return renderer


def print_result(command: Command, result: Output, *, as_json: bool, quiet: bool) -> None:
    if as_json:
        _write(_json(result) + "\n")
    else:
        _print_blocks(renderer_for(command)(result), quiet=quiet)


def _print_blocks(blocks: Iterable[Block], *, quiet: bool) -> None:
    for block in blocks:
        if isinstance(block, Verbatim):
            _write(block)
        elif quiet and not isinstance(block, Attention):
            continue
        elif isinstance(block, TextTable):
            _print_table(block)
        else:
            _write(printable(block) + "\n", problem=isinstance(block, Problem))
    sys.stdout.flush()


def _print_table(table: TextTable) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in table.headings:
        grid.add_column(
            Text(printable(heading.lstrip(">"))),
            justify="right" if heading.startswith(">") else "left",
            overflow="fold",
        )
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH, highlight=False)
    with console.capture() as captured:
        console.print(grid)
    _write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def print_error(error: CortexError, *, as_json: bool, quiet: bool) -> None:
    try:
        if as_json:
            _write(json.dumps({"error": {"code": error.code, "message": error.message}}) + "\n")
    finally:
        if not (quiet and isinstance(error, Busy)):
            _write("".join(f"error: {printable(line)}\n" for line in error.message.split("\n")), problem=True)
