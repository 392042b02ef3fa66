"""Copy between a list of parameters and one float64 vector on the CPU."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from boundnet.optimize.objective import Vector

# From this mean element count per tensor, creating views costs less than copying through a buffer.
_MIN_DIRECT_COPY_NUMEL = 20_000


class _Bucket:
    """Consecutive parameters with one dtype and device, which are copied in one transfer.

    On the CPU the buffer and the host buffer are the same tensor, so a copy between them is a no-op.
    For CUDA the host buffer is in pinned memory, which makes large transfers faster.

    `start_index` is the index of the first parameter, and `offset` that of its first element in the vector.
    """

    def __init__(self, parameters: list[Tensor], start_index: int, offset: int) -> None:
        self.parameters = parameters
        self._numels = [parameter.numel() for parameter in parameters]
        first = parameters[0]
        self._buffer = torch.zeros(sum(self._numels), dtype=first.dtype, device=first.device)
        is_large = len(self._buffer) >= _MIN_DIRECT_COPY_NUMEL * len(parameters)
        self._copies_directly = is_large and first.is_cpu and not first.is_complex()
        self._host_buffer = self._buffer.cpu().pin_memory() if first.is_cuda else self._buffer.cpu()
        # For a complex dtype, real and imaginary parts alternate.
        self._host_array = self._host_buffer.view(first.dtype.to_real()).numpy()
        self._views = self._split_vector(self._buffer)
        self.parameter_slice = slice(start_index, start_index + len(parameters))
        self.vector_slice = slice(offset, offset + self._host_array.size)

    def _split_vector(self, vector: Tensor) -> list[Tensor]:
        chunks = zip(vector.split(self._numels), self.parameters, strict=True)
        return [chunk.view(parameter.shape) for chunk, parameter in chunks]

    def gather(self, tensors: list[Tensor], out: Vector) -> None:
        if self._copies_directly:
            torch._foreach_copy_(self._split_vector(torch.from_numpy(out)), tensors)
        else:
            torch._foreach_copy_(self._views, tensors)
            self._host_buffer.copy_(self._buffer)
            out[:] = self._host_array

    def scatter(self, x: Vector) -> None:
        sources = self._split_vector(torch.from_numpy(x)) if self._copies_directly else self.stage_vector(x)
        torch._foreach_copy_(self.parameters, sources)

    def stage_vector(self, x: Vector) -> list[Tensor]:
        """Return `x` as views with the parameters' shapes, dtype and device."""
        # A trial point that overflows gives a non-finite loss, which the line search rejects.
        with np.errstate(over="ignore", under="ignore"):
            self._host_array[:] = x
        self._buffer.copy_(self._host_buffer)
        return self._views


class FlatParameters:
    """Copies between `parameters` and a vector, of shape (size,), of their elements in row-major order.

    The parameters keep their storage and strides. Call the methods under `torch.no_grad`.
    """

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self.size = 0
        self._signature = _get_signature(parameters)
        self._buckets: list[_Bucket] = []
        for _, members in itertools.groupby(parameters, lambda p: (p.device, p.dtype)):
            start_index = self._buckets[-1].parameter_slice.stop if self._buckets else 0
            self._buckets.append(_Bucket(list(members), start_index, self.size))
            self.size = self._buckets[-1].vector_slice.stop

    def is_compatible(self, parameters: list[Tensor]) -> bool:
        """Return whether `parameters` are the same objects, with the same shapes, dtypes and devices."""
        return _get_signature(parameters) == self._signature

    def gather(self, tensors: Sequence[Tensor], out: Vector | None = None) -> Vector:
        """Concatenate dense `tensors`, which broadcast to the parameters' shapes, into `out`."""
        out = np.empty(self.size) if out is None else out
        for bucket in self._buckets:
            bucket.gather(list(tensors[bucket.parameter_slice]), out[bucket.vector_slice])
        return out

    def scatter(self, x: Vector) -> None:
        """Set the parameters to `x`, rounded to their dtypes."""
        for bucket in self._buckets:
            bucket.scatter(x[bucket.vector_slice])

    def equals_vector(self, x: Vector) -> bool:
        """Return whether the parameters equal `x`, rounded to their dtypes."""
        pairs = ((bucket.parameters, bucket.stage_vector(x[bucket.vector_slice])) for bucket in self._buckets)
        return all(all(map(torch.equal, *pair, strict=True)) for pair in pairs)


def _get_signature(parameters: list[Tensor]) -> list[tuple[Any, ...]]:
    return [(id(p), p.shape, p.dtype, p.device) for p in parameters]
