"""Propagate a KeyboardInterrupt that an estimator catches, so that an interrupted fit is never stored."""

import contextlib
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any


@contextlib.contextmanager
def propagate_interrupts() -> Iterator[None]:
    """Raise KeyboardInterrupt if one occurs in this block, even if it is caught there. Ignore warnings.

    scikit-learn's MLPs catch it and warn, so their warning reraises it immediately, also from inside a
    grid search. For any other estimator it is raised at the end of the block.
    """
    with warnings.catch_warnings(action="ignore"), _record_interrupts():
        warnings.filterwarnings("always", "Training interrupted")
        warnings.showwarning = _reraise_interrupt
        yield


def _reraise_interrupt(*args: Any, **kwargs: Any) -> None:
    if isinstance(error := sys.exception(), KeyboardInterrupt):
        raise error


@contextlib.contextmanager
def _record_interrupts() -> Iterator[None]:
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    was_interrupted = False

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if was_interrupted:
            raise KeyboardInterrupt
