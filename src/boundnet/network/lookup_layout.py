"""The records and the padded weights that the lookup kernel reads."""

import math
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.network.layout import count_weights, split_layers
from boundnet.network.lookup_layers import COPY_BYTES, TILE_BYTES, TILE_HEIGHT
from boundnet.network.rows import PackedRows, allocate_aligned
from boundnet.network.simd import get_panel_row_count

_MISSING_ROW_COUNT = 2  # Every missing value reads these rows of zeros.
# The cost of one lookup, in dense inputs.
_BINNED_LOOKUP_COST = 8
_CATEGORICAL_LOOKUP_COST = 4


class LookupInputs(NamedTuple):
    """A first layer's inputs, grouped as dense inputs and tables. A table covers consecutive inputs."""

    dense: IndexArray  # Input indices.
    starts: IndexArray  # Each table's first input. The tables of bins come first.
    sizes: IndexArray  # Each table's number of inputs.
    binned_count: int
    gain: FloatArray  # For each input; it is `gain * h + offset`, with h between 0 and 1.
    offset: FloatArray

    @property
    def first_rows(self) -> IndexArray:
        """Each table's row 0, in the concatenation of all tables; and lastly the total number of rows."""
        return _MISSING_ROW_COUNT + np.append(0, np.cumsum(self.sizes + 1))

    @property
    def slot_count(self) -> int:
        """The numbers in one row's record: dense inputs, table indices, and a fraction for each bin."""
        return self.dense.size + self.starts.size + self.binned_count

    def is_faster_than_dense(self, layer_sizes: tuple[int, ...], dtype: DTypeLike) -> bool:
        """Estimate whether the lookup kernel beats the dense one on this network."""
        categorical_count = self.starts.size - self.binned_count
        cost = (
            self.dense.size
            + _BINNED_LOOKUP_COST * self.binned_count
            + _CATEGORICAL_LOOKUP_COST * categorical_count
        )
        return count_weights((cost, *_pad_hidden_sizes(layer_sizes, dtype), layer_sizes[-1])) < count_weights(
            layer_sizes
        )


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _pad_hidden_sizes(layer_sizes: tuple[int, ...], dtype: DTypeLike) -> list[int]:
    """A network with no hidden layer gets its outputs as one, followed by a constant identity matrix."""
    return [
        _round_up(size, TILE_BYTES // np.dtype(dtype).itemsize)
        for size in layer_sizes[1:-1] or layer_sizes[1:]
    ]


class LookupRows(PackedRows):
    """Packed rows in which each row is one contiguous record, so that a minibatch can gather it."""

    def __init__(self, row_count: int, lookups: LookupInputs, target_count: int, dtype: DTypeLike) -> None:
        self.row_count = row_count
        self.lookups = lookups
        self.input_count = lookups.gain.size
        self.target_count = target_count
        self.panel_row_count = get_panel_row_count(np.dtype(dtype))
        self.mean_weight = 1.0
        shape = (
            -(-row_count // self.panel_row_count),
            self.panel_row_count,
            lookups.slot_count + target_count + 1,
        )
        memory = allocate_aligned((math.prod(shape) + COPY_BYTES,), dtype)  # A copy may read beyond a record.
        self.panels = memory[: math.prod(shape)].reshape(shape).transpose(0, 2, 1)

    @property
    def inputs(self) -> np.ndarray:
        return self.panels[:, : self.lookups.slot_count]


class WeightBlock(NamedTuple):
    """A row-major matrix in the padded weights, in elements."""

    offset: int
    row_count: int
    width: int


class LookupLayout:
    """The layout of a network's weights, padded to whole tiles.

    The first layer is the matrix of the dense inputs followed by the tables. The last is stored transposed.
    """

    def __init__(self, lookups: LookupInputs, layer_sizes: tuple[int, ...], dtype: np.dtype) -> None:
        self.lookups = lookups
        self.layer_sizes = layer_sizes
        self.widths = _pad_hidden_sizes(layer_sizes, dtype)
        self.size = 0
        self.dense_row_count = _round_up(lookups.dense.size, TILE_HEIGHT)
        self.matrices = [self._reserve(self.dense_row_count + int(lookups.first_rows[-1]), self.widths[0])]
        self.matrices += [self._reserve(fan_in, fan_out) for fan_in, fan_out in pairwise(self.widths)]
        self.matrices.append(self._reserve(layer_sizes[-1], self.widths[-1]))
        output_width = _round_up(layer_sizes[-1], TILE_BYTES // dtype.itemsize)
        self.biases = [self._reserve(1, width) for width in (*self.widths, output_width)]

        # For each input, its row in the first matrix.
        self.input_rows = np.empty(layer_sizes[0], np.intp)
        self.input_rows[lookups.dense] = np.arange(lookups.dense.size)
        self.table_rows = self.dense_row_count + lookups.first_rows[:-1]
        for start, size, row in zip(lookups.starts, lookups.sizes, self.table_rows, strict=True):
            self.input_rows[start : start + size] = np.arange(row + 1, row + 1 + size)
        # (gain, offset) for each row of the first matrix, as `build_table` reads them.
        self.coefficients = np.zeros((self.matrices[0].row_count, 2), dtype)
        self.coefficients[self.input_rows] = np.column_stack([lookups.gain, lookups.offset])
        self.coefficients[self.table_rows[: lookups.binned_count], 0] = 1.0

    def _reserve(self, row_count: int, width: int) -> WeightBlock:
        block = WeightBlock(self.size, row_count, width)
        self.size += _round_up(row_count, TILE_HEIGHT) * width
        return block

    @property
    def has_hidden_layer(self) -> bool:
        return len(self.layer_sizes) > 2

    @cached_property
    def indices(self) -> IndexArray:
        """For each weight in the layout of `split_layers`, its index in the padded weights."""
        indices = np.empty(count_weights(self.layer_sizes), np.intp)
        for depth, layer in enumerate(split_layers(indices, self.layer_sizes)):
            offset, _, width = self.matrices[depth]
            rows = np.arange(len(layer) - 1) if depth else self.input_rows
            columns = np.arange(layer.shape[1])
            is_transposed = depth == len(self.widths)
            layer[:-1] = offset + (
                rows[:, None] + columns * width if is_transposed else rows[:, None] * width + columns
            )
            layer[-1] = self.biases[depth].offset + columns
        return indices
