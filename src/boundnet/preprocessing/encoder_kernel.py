"""Apply an `Encoder`: as dense inputs, or as the table indices that the lookup kernel reads."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet import _jit
from boundnet._common.arrays import FloatArray, IndexArray
from boundnet.network.lookup_layout import LookupInputs
from boundnet.preprocessing.encoder import CLIP_LIMIT, Encoder, TransformType

_CHUNK_ELEMENT_COUNT = 2**15
_MIN_LOOP_LENGTH = 64  # A loop over one narrow panel would be too short to vectorize.
_MAX_CATEGORY_CODE = 2**24

_SOFT_CLIP, _PIECEWISE_LINEAR, _ONE_HOT, _MISSING_INDICATOR = map(int, list(TransformType)[1:])
# The slots of a lookup. For these, `center` and `scale` are the start and the length of an array in
# `constants`, and `offset` is the table's first row. A missing value reads row 0.
_BIN_INDEX, _BIN_FRACTION, _CATEGORY_INDEX = range(len(TransformType), len(TransformType) + 3)


def find_lookups(encoder: Encoder) -> LookupInputs:
    """Group a column's consecutive bins or one-hot inputs into a table, where a lookup is exact."""
    is_bin = encoder.transform_type == TransformType.PIECEWISE_LINEAR
    is_one_hot = (encoder.transform_type == TransformType.ONE_HOT) & (
        encoder.center == np.floor(encoder.center)
    )
    is_one_hot &= (encoder.center >= 0) & (encoder.center < _MAX_CATEGORY_CODE)
    is_lookup = (is_one_hot | (is_bin & (encoder.scale > 0))) & (encoder.imputed_value == 0)
    with np.errstate(over="ignore", invalid="ignore"):
        is_disjoint = np.diff(encoder.center) * np.where(is_bin, encoder.scale, 1.0)[:-1] > 1 - 1e-12
    is_same_type = (np.diff(encoder.column) == 0) & (np.diff(encoder.transform_type) == 0)
    continues = np.append(False, is_lookup[1:] & is_lookup[:-1] & is_same_type & is_disjoint)
    starts = np.flatnonzero(~continues)
    sizes = np.diff(starts, append=continues.size)
    tables = np.flatnonzero(is_lookup[starts])
    tables = tables[np.argsort(~is_bin[starts[tables]], kind="stable")]
    binned_count = int(is_bin[starts[tables]].sum())
    dense = np.flatnonzero(~is_lookup)
    return LookupInputs(dense, starts[tables], sizes[tables], binned_count, encoder.gain, encoder.offset)


def _make_parameters(encoder: Encoder, lookups: LookupInputs | None) -> tuple[FloatArray, FloatArray]:
    """Return a row of parameters for each output of `_encode_rows`, and the constants that they refer to."""
    fields = (encoder.column, encoder.transform_type, encoder.center, encoder.scale, encoder.gain)
    parameters = np.column_stack([*fields, encoder.offset, encoder.imputed_value]).astype(np.float64)
    if lookups is None:
        return parameters, np.zeros(1)
    slots = []
    constants = [np.zeros(1)]
    first = 1
    for index, (start, size, row) in enumerate(
        zip(lookups.starts, lookups.sizes, lookups.first_rows, strict=False)
    ):
        centers = encoder.center[start : start + size]
        if index < lookups.binned_count:
            constants.append(np.append(centers, encoder.scale[start : start + size]))
            slots += [
                (encoder.column[start], slot_type, first, size, 0, row, 0)
                for slot_type in (_BIN_INDEX, _BIN_FRACTION)
            ]
        else:
            constants.append(np.zeros(int(centers[-1]) + 1))
            constants[-1][centers.astype(np.intp)] = np.arange(1, size + 1)
            slots.append((encoder.column[start], _CATEGORY_INDEX, first, constants[-1].size, 0, row, 0))
        first += constants[-1].size
    return np.vstack([parameters[lookups.dense], np.reshape(slots, (-1, 7))]), np.concatenate(constants)


@_jit.jit_inline
def _clip(value: float, lower: float, upper: float) -> float:
    value = lower if value < lower else value
    return upper if value > upper else value


@_jit.jit_inline
def _get_row(matrix: Any, k: int) -> tuple[float, ...]:
    return matrix[k, 0], matrix[k, 1], matrix[k, 2], matrix[k, 3], matrix[k, 4], matrix[k, 5], matrix[k, 6]


@_jit.jit_inline
def _encode_lookups(
    slot_type: float, first: int, size: int, row: float, constants: Any, values: Any, outputs: Any, count: int
) -> None:
    if slot_type == _BIN_INDEX:
        for i in range(count):
            outputs[i] = 0.0 if np.isnan(values[i]) else row
        for edge in range(first + 1, first + size):
            for i in range(count):
                outputs[i] += 1.0 if values[i] >= constants[np.uint64(edge)] else 0.0
    elif slot_type == _BIN_FRACTION:  # `outputs` still holds the indices.
        for i in range(count):
            index = np.uint64(first + max(int(outputs[i] - row), 0))
            t = _clip((values[i] - constants[index]) * constants[index + np.uint64(size)], 0.0, 1.0)
            outputs[i] = 0.0 if np.isnan(t) else t
    else:
        for i in range(count):
            index = np.uint64(first + int(values[i]) if 0 <= values[i] < size else 0)
            outputs[i] = 0.0 if np.isnan(values[i]) else row + constants[index]


@_jit.jit_entry_point
def _encode_rows(
    matrix: Any, parameters: Any, constants: Any, values: Any, outputs: Any, panels: Any
) -> None:
    height = panels.shape[2]
    for start in range(0, len(matrix), len(values)):
        count = min(len(values), len(matrix) - start)
        loaded_column = -1.0
        for k in range(len(parameters)):
            column, transform_type, center, scale, gain, offset, imputed = _get_row(parameters, k)
            if column != loaded_column:
                loaded_column = column
                for i in range(count):
                    values[i] = matrix[np.uint64(start) + np.uint64(i), np.uint64(column)]
            # Each branch is its own loop, so that it vectorizes.
            if transform_type >= _BIN_INDEX:
                _encode_lookups(
                    transform_type, int(center), int(scale), offset, constants, values, outputs, count
                )
            elif transform_type == _SOFT_CLIP:
                for i in range(count):
                    t = _clip((values[i] - center) * scale, -CLIP_LIMIT, CLIP_LIMIT)
                    outputs[i] = imputed if np.isnan(t) else gain * (t / np.sqrt(1.0 + t * t)) + offset
            elif transform_type >= _ONE_HOT:
                matched = gain + offset if transform_type == _ONE_HOT else offset
                for i in range(count):
                    outputs[i] = (
                        imputed if np.isnan(values[i]) else matched if values[i] == center else offset
                    )
            else:
                lower, upper = (
                    (0.0, 1.0) if transform_type == _PIECEWISE_LINEAR else (-CLIP_LIMIT, CLIP_LIMIT)
                )
                for i in range(count):
                    t = _clip((values[i] - center) * scale, lower, upper)
                    outputs[i] = imputed if np.isnan(t) else gain * t + offset
            panel = start // height
            for first in range(0, count, height):
                for i in range(min(height, count - first)):
                    panels[np.uint64(panel), k, i] = outputs[np.uint64(first + i)]
                panel += 1


class EncoderKernel:
    """One thread's working memory for an encoder. It writes arrays of shape (panels, slots, panel rows).

    A slot is an input or, with `lookups`, an element of the lookup kernel's record. `column_count` includes
    the derived columns.
    """

    def __init__(
        self, encoder: Encoder, column_count: int, panel_row_count: int, lookups: LookupInputs | None = None
    ) -> None:
        if not np.all((encoder.column >= 0) & (encoder.column < column_count)):
            raise ValueError(f"The encoder does not match a matrix of {column_count} columns.")
        self._parameters, self._constants = _make_parameters(encoder, lookups)
        self._values, self._outputs = np.empty((2, math.lcm(panel_row_count, _MIN_LOOP_LENGTH)))
        self._column_count = column_count
        self._panel_row_count = panel_row_count
        self.slot_count = len(self._parameters)
        panel_size = panel_row_count * max(self.slot_count, column_count)
        self.chunk_row_count = max(_CHUNK_ELEMENT_COUNT // panel_size, 1) * panel_row_count

    def encode_rows(self, matrix: NDArray[Any], panels: FloatArray) -> None:
        """Encode all the rows of `matrix` into the first slots of the contiguous array `panels`."""
        if type(matrix) is not np.ndarray or matrix.dtype != np.float64 or not matrix.flags.carray:
            matrix = np.array(matrix, np.float64, order="C")
        panel_count, slot_count, height = panels.shape
        if matrix.shape[1] != self._column_count or height != self._panel_row_count:
            raise ValueError(
                f"Expected {self._column_count} columns and panels of {self._panel_row_count} rows."
            )
        if panel_count * height < len(matrix) or slot_count < self.slot_count:
            raise ValueError(f"panels, of shape {panels.shape}, is too small for {len(matrix)} encoded rows.")
        _encode_rows(matrix, self._parameters, self._constants, self._values, self._outputs, panels)

    def iterate_chunks(
        self, read_rows: Callable[[IndexArray], NDArray[Any]], row_indices: IndexArray
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Encode `row_indices` a few panels at a time; yield their slice and a buffer that is reused."""
        height = self._panel_row_count
        max_panel_count = -(-min(self.chunk_row_count, len(row_indices)) // height)
        buffer = np.zeros((max_panel_count, self.slot_count, height))
        for start in range(0, len(row_indices), self.chunk_row_count):
            chunk = read_rows(row_indices[start : start + self.chunk_row_count])
            self.encode_rows(chunk, buffer)
            panel_count = -(-len(chunk) // height)
            yield slice(start // height, start // height + panel_count), buffer[:panel_count]
