"""Progress reports: a record on the logger "boundnet", a callback, and the bar of `verbose=True`."""

import contextlib
import logging
from collections.abc import Callable, Iterator

type ProgressCallback = Callable[[float, str], None]  # Takes the fraction completed and a message.

_logger = logging.getLogger("boundnet")


@contextlib.contextmanager
def open_progress(title: str, verbose: bool | int | ProgressCallback) -> Iterator[ProgressCallback]:
    """Yield a callback that logs at level INFO, and also calls `verbose` or, if that is true, shows a bar."""
    with contextlib.ExitStack() as stack:
        callback = verbose if callable(verbose) else verbose and stack.enter_context(show_progress_bar(title))

        def report_progress(fraction: float, message: str) -> None:
            _logger.info("%s: %.0f%%, %s", title, 100 * fraction, message)
            if callable(callback):
                callback(fraction, message)

        yield report_progress


@contextlib.contextmanager
def show_progress_bar(title: str) -> Iterator[ProgressCallback]:
    """Show a bar on standard error, and yield the callback that updates it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn(title, markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=console, transient=console.is_terminal) as progress:
        bar = progress.add_task("", total=1.0)
        yield lambda fraction, message: progress.update(
            bar, completed=min(fraction, 0.99), description=message
        )
        progress.update(bar, completed=1.0)
