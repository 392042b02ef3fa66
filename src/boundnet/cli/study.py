"""Options and progress that `compare` and `reproduce` share."""

import contextlib
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from boundnet._common.progress import ProgressCallback
from boundnet.cli.terminal import print_error, show_compile_notice, show_progress

RESULTS_FILE = "results.csv"
PAGE_FILE = "index.html"
_LINE_INTERVAL_SECONDS = 60

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler. It changes no result."),
]


@contextlib.contextmanager
def show_study_progress(title: str, store: Path | None) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar or, if standard error is no terminal, prints periodically.

    After Ctrl-C, print how to resume from the directory `store`.
    """
    next_line_time = -math.inf
    try:
        with show_compile_notice(), show_progress(title) as update_bar:

            def report_progress(fraction: float, message: str) -> None:
                nonlocal next_line_time
                update_bar(fraction, message)
                if not sys.stderr.isatty() and time.monotonic() > next_line_time:
                    next_line_time = time.monotonic() + _LINE_INTERVAL_SECONDS
                    if message:
                        print_error(message)

            yield report_progress
    except KeyboardInterrupt:
        if store is not None:
            print_error(f"The finished trials are stored in {store}. The same command resumes the study.")
        raise
