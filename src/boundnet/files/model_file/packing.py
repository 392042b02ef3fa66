"""Lossless packing of large arrays: run-length encoding, and narrower types that hold the same values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundnet.files.model_file.container import require_valid

_MIN_PACKED_SIZE = 64  # In elements. Packing a smaller array would save less than its header entry costs.
_MIN_MEAN_RUN_LENGTH = 4
_NARROW_DTYPES = {"float64": (np.float32,), "int64": (np.int8, np.int16, np.int32)}


def is_packable(array: NDArray[Any]) -> bool:
    return array.size >= _MIN_PACKED_SIZE and array.dtype.name in _NARROW_DTYPES and array.dtype.isnative


def find_runs(array: NDArray[Any]) -> list[NDArray[Any]] | None:
    """Return the values and lengths of a packable vector's runs of identical bits; None if they are short."""
    if array.ndim != 1:
        return None
    bits = array.view(np.int64)
    is_start = np.append(True, bits[1:] != bits[:-1])
    if np.count_nonzero(is_start) * _MIN_MEAN_RUN_LENGTH > array.size:
        return None
    starts = np.flatnonzero(is_start)
    return [array[starts], np.diff(starts, append=array.size)]


def count_run_bytes(values: Any, lengths: Any) -> float:
    """Validate the output of `find_runs`, and return the size of the vector that it describes."""
    are_vectors = all(isinstance(array, np.ndarray) and array.ndim == 1 for array in (values, lengths))
    is_valid = are_vectors and values.size == lengths.size and values.dtype.name in _NARROW_DTYPES
    require_valid(is_valid and lengths.dtype == np.int64 and np.all(lengths > 0), "an array has invalid runs")
    return float(lengths.sum(dtype=np.float64)) * values.itemsize


def narrow_array(array: NDArray[Any]) -> NDArray[Any] | None:
    """Return a packable array in the narrowest type from which `widen_array` restores its bits, or None."""
    for dtype in _NARROW_DTYPES[array.dtype.name]:
        with np.errstate(all="ignore"):
            narrow = array.astype(dtype)
        if np.array_equal(widen_array(narrow).view(np.int64), array.view(np.int64)):
            return narrow
    return None


def widen_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return the output of `narrow_array` as float64 or int64."""
    require_valid(array.dtype.kind in "fi" and array.itemsize < 8, f"{array.dtype} is not a narrowed type")
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
