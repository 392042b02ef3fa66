"""The command table, and the entry point that turns errors and Ctrl-C into a message and an exit status."""

import atexit
import gc
import os
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

import boundnet
from boundnet._common.formatting import use_flag_syntax
from boundnet.cli.compare import compare
from boundnet.cli.evaluate import evaluate
from boundnet.cli.export import export
from boundnet.cli.inspect import inspect
from boundnet.cli.interrupts import enforce_interrupts
from boundnet.cli.options import expand_option_groups
from boundnet.cli.outputs import track_outputs
from boundnet.cli.predict import predict
from boundnet.cli.reproduce import reproduce
from boundnet.cli.terminal import print_error
from boundnet.cli.train import train

_INTERRUPTED_STATUS = 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich's help pages take longer to import than all the rest.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


class _Command(TyperCommand):
    """A command that rejects a repeated single-valued option, and records the outputs that it writes."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        for option, use_count in Counter(parameters).items():
            if use_count > 1 and isinstance(option, TyperOption) and _is_single_valued(option):
                names = "/".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} takes one value, but was given {use_count} times.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with track_outputs(str(self.name)):
            return super().invoke(ctx)


def _is_single_valued(option: TyperOption) -> bool:
    """Return whether a second use of `option` could discard the first. A plain flag has no value."""
    return not option.multiple and (not option.is_flag or bool(option.secondary_opts))


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"boundnet {boundnet.__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train neural networks on tables, with every weight inside bounds.

    \b
    boundnet train --example breast-cancer
    boundnet train sales.xlsx --target price --out price.model --report price.html
    boundnet predict price.model new.csv --out predictions.csv
    """


for _command in (train, predict, evaluate, inspect, export, compare, reproduce):
    app.command(cls=_Command)(expand_option_groups(_command))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, 1 for an error, 2 for bad usage or 130 for Ctrl-C.

    A command reports bad input by raising ValueError or OSError with a message for the user.
    """
    atexit.register(gc.freeze)  # Collecting the libraries' objects would only delay the exit.
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with enforce_interrupts(), use_flag_syntax(), warnings.catch_warnings():
            complain_once = cache(print_error)  # Each fold may issue the same warning.
            warnings.showwarning = lambda message, *_, **__: complain_once(f"Warning: {message}")
            status = typer.main.get_command(app).main(arguments, "boundnet", standalone_mode=False) or 0
    except KeyboardInterrupt:
        status = _INTERRUPTED_STATUS
    except Exception as error:
        if os.environ.get("BOUNDNET_TRACEBACK"):
            raise
        print_error(f"Error: {_format_error(error)}")
        return getattr(error, "exit_code", 1)
    if status == _INTERRUPTED_STATUS:
        print_error("Interrupted.")
    return status


def _format_error(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "boundnet")
        return f"{error.format_message()} (see {command} --help)"
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a smaller network."
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a bug in boundnet; BOUNDNET_TRACEBACK=1 shows where."
