"""Rows packed for the kernel: panels of consecutive rows, each stored column by column, as in GEMM."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from boundnet._common.arrays import FloatArray
from boundnet.network.simd import get_panel_row_count

_CACHE_LINE_BYTES = 64
_FIRST_TOUCH_BYTES = 2**24  # Mapping fresh memory is slow, and Ctrl-C is only handled between chunks.


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no SIMD vector straddles two."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + byte_count].view(dtype).reshape(shape)


def write_panels(panels: NDArray[Any], matrix: NDArray[Any]) -> None:
    """Copy (rows, columns) into (panels, columns, panel rows), and pad with copies of the last row."""
    height = panels.shape[2]
    full_count, remainder = divmod(len(matrix), height)
    full_rows = matrix[: full_count * height]
    panels[:full_count] = full_rows.reshape(full_count, height, matrix.shape[1]).transpose(0, 2, 1)
    if remainder:
        panels[full_count] = matrix[-1][:, None]
        panels[full_count, :, :remainder] = matrix[-remainder:].T


def read_panels(panels: NDArray[Any], row_count: int) -> FloatArray:
    """Return the first `row_count` rows of (panels, columns, panel rows), as float64 (columns, rows)."""
    columns = np.ascontiguousarray(panels.transpose(1, 0, 2), np.float64)
    return columns.reshape(panels.shape[1], -1)[:, :row_count]


class PackedRows:
    """Storage for the inputs, targets and sample weights of `row_count` rows, which the caller fills.

    The padding rows of the last panel have zero weight.
    """

    def __init__(self, row_count: int, input_count: int, target_count: int, dtype: DTypeLike) -> None:
        self.row_count = row_count
        self.input_count = input_count
        self.target_count = target_count
        self.panel_row_count = get_panel_row_count(np.dtype(dtype))
        self.mean_weight = 1.0
        shape = (-(-row_count // self.panel_row_count), input_count + target_count + 2, self.panel_row_count)
        self.panels = allocate_aligned(shape, dtype)
        step = max(1, _FIRST_TOUCH_BYTES // self.panels.strides[0])
        for start in range(0, len(self.panels), step):
            self.panels[start : start + step, input_count] = 1.0  # The input of the biases.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.panels = allocate_aligned(state["panels"].shape, state["panels"].dtype)
        self.panels[...] = state["panels"]

    def take_first(self, row_count: float) -> Self:
        """Return a view of the first `row_count` rows, rounded up to whole panels."""
        if row_count > self.row_count - self.panel_row_count:
            return self
        view = object.__new__(type(self))
        panels = self.panels[: math.ceil(row_count / self.panel_row_count)]
        view.__dict__.update(self.__dict__, panels=panels, row_count=len(panels) * self.panel_row_count)
        return view

    @property
    def inputs(self) -> NDArray[Any]:
        return self.panels[:, : self.input_count]

    @property
    def targets(self) -> NDArray[Any]:
        return self.panels[:, -1 - self.target_count : -1]

    @property
    def weights(self) -> NDArray[Any]:
        """The sample weights over their mean, which keeps them within the range of float32."""
        return self.panels[:, -1:]

    def read_targets(self) -> FloatArray:
        """Return the targets, of shape (outputs, rows)."""
        return read_panels(self.targets, self.row_count)

    def read_weights(self) -> FloatArray:
        """Return `weights`, of shape (rows,)."""
        return read_panels(self.weights, self.row_count)[0]

    def compute_input_range(self) -> tuple[FloatArray, FloatArray]:
        """Return the minimum and the maximum of each input."""
        last = read_panels(self.inputs[-1:], (self.row_count - 1) % self.panel_row_count + 1)
        minimum = np.minimum(last.min(axis=1), self.inputs[:-1].min(axis=(0, 2), initial=np.inf))
        maximum = np.maximum(last.max(axis=1), self.inputs[:-1].max(axis=(0, 2), initial=-np.inf))
        return minimum, maximum

    def set_sample_weight(self, sample_weight: FloatArray | None) -> None:
        """Set the weights, of shape (rows,); None makes them equal."""
        if sample_weight is None:
            self.weights[...] = 1.0
        else:
            self.mean_weight = float(sample_weight.mean())
            write_panels(self.weights, sample_weight[:, None] / self.mean_weight)
        self.weights[-1, 0, (self.row_count - 1) % self.panel_row_count + 1 :] = 0.0
