"""Make Ctrl-C end a command even where Python or a library discards or wraps the KeyboardInterrupt."""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

_RETRY_DELAY_SECONDS = 0.02
_received_signals: list[int] = []


def raise_if_interrupted() -> None:
    """Raise KeyboardInterrupt, in any thread, if `enforce_interrupts` has received a SIGINT."""
    if _received_signals:
        raise KeyboardInterrupt


def _handle_sigint(signal_number: int, frame: FrameType | None) -> None:
    _received_signals.append(signal_number)
    raise KeyboardInterrupt


@contextlib.contextmanager
def enforce_interrupts() -> Iterator[None]:
    """Exit the block with KeyboardInterrupt if a SIGINT arrives in it, whatever the block does with it.

    An interrupt that a finalizer or a ctypes callback discards is raised again after a short delay.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    previous_hook = sys.unraisablehook
    timers: list[threading.Timer] = []

    def retry_interrupt(unraisable: Any) -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            timers.append(threading.Timer(_RETRY_DELAY_SECONDS, _thread.interrupt_main))
            timers[-1].start()
        else:
            previous_hook(unraisable)

    sys.unraisablehook = retry_interrupt
    signal.signal(signal.SIGINT, _handle_sigint)
    try:
        yield
    finally:
        for timer in timers:
            timer.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = previous_hook
        try:
            raise_if_interrupted()
        finally:
            _received_signals.clear()
