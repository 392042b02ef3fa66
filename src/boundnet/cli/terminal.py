"""Print lines, tables, JSON and progress. Text is never interpreted as markup or as terminal codes."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from boundnet._common.formatting import convert_to_json_data
from boundnet._common.progress import ProgressCallback, show_progress_bar
from boundnet._common.text import escape_control_characters
from boundnet.cli.interrupts import raise_if_interrupted

_MAX_CELL_WIDTH = 48
_TABLE_BORDERS = "    \n" * 2 + " -  \n" + "    \n" * 5  # Only a rule below the header, in ASCII.
_CONSOLE_WIDTH = 10_000  # Wide enough that Rich never wraps or truncates a table.


def _write_line(line: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    encoded = escape_control_characters(line).encode(encoding, "backslashreplace")
    print(encoded.decode(encoding), file=stream, flush=True)


def print_error(message: str) -> None:
    """Print `message` as one line on standard error."""
    _write_line(" ".join(line.strip() for line in message.splitlines()), sys.stderr)


@dataclass(frozen=True)
class Terminal:
    """A command's output. With `as_json`, lines and tables go to standard error."""

    as_json: bool = False

    def print_lines(self, *lines: str) -> None:
        """Print each line."""
        for line in lines:
            _write_line(line, sys.stderr if self.as_json else sys.stdout)

    def print_warnings(self, warnings: Iterable[str]) -> None:
        """Print each warning on a line."""
        self.print_lines(*(f"Warning: {warning}" for warning in warnings))

    def print_table(self, header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
        """Print a table between blank lines. The first `left` columns are left-aligned, the others right."""
        from rich import box, console, table

        layout = table.Table(box=box.Box(_TABLE_BORDERS, ascii=True))
        for index, title in enumerate(header):
            title = escape_control_characters(title, _MAX_CELL_WIDTH)
            layout.add_column(title, justify="left" if index < left else "right")
        for row in rows:
            layout.add_row(*(escape_control_characters(value, _MAX_CELL_WIDTH) for value in row))
        renderer = console.Console(width=_CONSOLE_WIDTH, color_system=None, markup=False, emoji=False)
        with renderer.capture() as capture:
            renderer.print(layout)
        self.print_lines(*(line.rstrip() for line in capture.get().splitlines()))

    def print_json(self, data: Mapping[str, Any]) -> None:
        """Print `data` on standard output, if JSON was requested."""
        if self.as_json:
            print(json.dumps(convert_to_json_data(data), indent=2, allow_nan=False), flush=True)


@contextlib.contextmanager
def show_progress(title: str) -> Iterator[ProgressCallback]:
    """Show a bar on standard error, and yield its callback. Without a terminal, print only `title`."""
    if sys.stderr.isatty():
        with show_progress_bar(title) as update:
            yield lambda fraction, message: update(fraction, escape_control_characters(message))
    else:
        print_error(f"{title}...")
        yield lambda fraction, message: None


@contextlib.contextmanager
def show_compile_notice() -> Iterator[None]:
    """Print a notice if anything is compiled in this block, and let Ctrl-C abort that in any thread."""
    from boundnet._jit import notify_on_compile, on_compiler_pass

    message = "Compiling for this machine, on the first run only..."
    with on_compiler_pass(raise_if_interrupted), notify_on_compile(lambda: print_error(message)):
        yield
