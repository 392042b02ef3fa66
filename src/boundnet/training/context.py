"""The threads, the deadline and the progress callback of one fit."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from boundnet._common.progress import ProgressCallback


class Deadline:
    """The time at which all the threads of a fit stop."""

    def __init__(self, seconds: float | None = None) -> None:
        self._time = time.perf_counter() + (math.inf if seconds is None else seconds)

    def cancel(self) -> None:
        self._time = -math.inf

    @property
    def has_expired(self) -> bool:
        return time.perf_counter() >= self._time


@dataclass(frozen=True)
class FitContext:
    thread_count: int = 1
    deadline: Deadline = field(default_factory=Deadline)
    report_progress: ProgressCallback = field(default=lambda fraction, message: None)

    @contextlib.contextmanager
    def open_map(self, job_count: int) -> Iterator[Callable[..., Iterable]]:
        """Yield a parallel `map` for `job_count` jobs, which an exception or Ctrl-C stops promptly."""
        if min(self.thread_count, job_count) == 1:
            yield map
            return
        with ThreadPoolExecutor(min(self.thread_count, job_count)) as pool:
            try:
                yield pool.map
            except BaseException:
                self.deadline.cancel()
                pool.shutdown(wait=False, cancel_futures=True)
                raise
