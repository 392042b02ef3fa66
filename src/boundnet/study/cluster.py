"""A joblib backend that submits tasks to a Dask cluster.

joblib's own Dask backend blocks indefinitely on a task that the scheduler has aborted, and runs tasks locally
if the cluster has one thread. This backend submits each task through the client and propagates its errors.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from joblib import ParallelBackendBase, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

try:
    import distributed
except ImportError as error:
    raise ImportError("A scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from error

CONNECT_TIMEOUT_SECONDS = 30.0


class _DaskBackend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, client: distributed.Client) -> None:
        super().__init__(nesting_level=0)
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, sum(self._client.nthreads().values()))  # With 1, joblib would not call this backend.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> distributed.Future:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: distributed.Future) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker as error:  # The scheduler has already retried on other workers.
            raise TerminatedWorkerError(str(error)) from error
        except distributed.client.CancelledError as error:
            raise ConnectionError(
                "Lost the connection to the Dask scheduler. Restart it; a stored study then resumes."
            ) from error


@contextlib.contextmanager
def use_cluster(address: str) -> Iterator[None]:
    """Run joblib's tasks in this context on the cluster whose scheduler is at `address`."""
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"Cannot connect to a Dask scheduler at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise ConnectionError(
                f"The cluster has no workers. Start one with `dask worker {address}`."
            ) from None
        with parallel_config(backend=_DaskBackend(client)):
            yield
