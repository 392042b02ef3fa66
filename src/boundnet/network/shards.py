"""Evaluate a large network in fixed shards of panels, with the same result on any number of threads."""

import contextlib
import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

import numpy as np

from boundnet._common.arrays import FloatArray
from boundnet.network.kernel import Kernel
from boundnet.network.layout import count_weights
from boundnet.network.rows import PackedRows
from boundnet.optimize.objective import PythonCallback

# Work is counted in float32 operations, of which a core does some 1e8 in a millisecond.
_MIN_SHARDED_FLOPS = 1.2e8
_MIN_SHARD_FLOPS = 3e7
_MAX_SHARD_FLOPS = 4e9  # Bounds the latency of Ctrl-C.
_MIN_SHARD_ROW_COUNT = 1024  # Each shard costs a few passes over the weights.
_MAX_BATCH_SIZE = 32
_MAX_BATCH_BYTES = 64 * 2**20


def make_shards(rows: PackedRows, layer_sizes: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return each shard's range of panels. They depend on the problem's size and nothing else."""
    panel_count = len(rows.panels)
    row_flops = 6 * count_weights((rows.inputs.shape[1], *layer_sizes[1:])) + 30 * sum(layer_sizes[1:])
    flops = rows.row_count * row_flops * rows.panels.itemsize / 4
    useful_count = 1.0
    if flops > _MIN_SHARDED_FLOPS:
        useful_count = min(flops / _MIN_SHARD_FLOPS, rows.row_count / _MIN_SHARD_ROW_COUNT, _MAX_BATCH_SIZE)
    shard_count = min(max(2 * int(useful_count / 2), math.ceil(flops / _MAX_SHARD_FLOPS), 1), panel_count)
    return list(pairwise(shard * panel_count // shard_count for shard in range(shard_count + 1)))


@contextlib.contextmanager
def open_sharded_callback(
    kernels: list[Kernel], shards: list[tuple[int, int]], weight_count: int
) -> Iterator[PythonCallback]:
    """Yield a callback that evaluates `shards` on one thread for each kernel, the caller's included."""
    batch_size = min(_MAX_BATCH_SIZE, _MAX_BATCH_BYTES // (8 * weight_count))
    batch_size = min(max(batch_size, len(kernels)), len(shards))
    values = np.empty(batch_size)
    gradients = np.empty((batch_size, weight_count))

    def drain_queue(kernel: Kernel, queue: deque, point: FloatArray, with_gradient: bool) -> None:
        with contextlib.suppress(IndexError):  # The queue is empty.
            while True:
                slot, shard = queue.popleft()
                values[slot] = kernel.evaluate_shard(
                    point, gradients[slot] if with_gradient else None, *shard
                )

    def evaluate(point: FloatArray, gradient: FloatArray | None) -> float:
        value = 0.0
        if gradient is not None:
            gradient[:] = 0.0
        for start in range(0, len(shards), batch_size):
            queue = deque(enumerate(shards[start : start + batch_size]))
            shard_count = len(queue)
            arguments = (queue, point, gradient is not None)
            futures = [pool.submit(drain_queue, kernel, *arguments) for kernel in kernels[1:]]
            try:
                drain_queue(kernels[0], *arguments)
            finally:
                queue.clear()
                wait(futures)
            for future in futures:
                future.result()
            for slot in range(shard_count):
                value += values[slot]
                if gradient is not None:
                    gradient += gradients[slot]
        return float(value)

    with ThreadPoolExecutor(max(len(kernels) - 1, 1)) as pool:
        yield evaluate
